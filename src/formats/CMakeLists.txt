# Apart from the operators, which link only Highway and threads.
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB format_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_formats STATIC ${format_sources})
add_library(bandloom::formats ALIAS bandloom_formats)
target_include_directories(bandloom_formats PUBLIC ..)
target_link_libraries(bandloom_formats
  PUBLIC bandloom PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
# Headers are small, and optimising the JSON parser takes longer than it could ever save.
set_source_files_properties(safetensors.cc PROPERTIES COMPILE_OPTIONS -O0)
