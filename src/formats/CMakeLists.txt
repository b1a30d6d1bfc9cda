# Apart from the operators, which link only Highway and threads.
file(GLOB format_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_formats STATIC ${format_sources})
bandloom_unite(bandloom_formats)
add_library(bandloom::formats ALIAS bandloom_formats)
set_target_properties(bandloom_formats PROPERTIES EXPORT_NAME formats)
target_include_directories(bandloom_formats PRIVATE ..)
target_link_libraries(bandloom_formats
  PUBLIC bandloom PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB)
# Headers are small, and optimising the JSON parser takes longer than it could ever save.
set_source_files_properties(safetensors.cc PROPERTIES COMPILE_OPTIONS -O0)
