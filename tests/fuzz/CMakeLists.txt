# The parsers are built here again, so that a quick run can take the operators from another build.
set(BANDLOOM_FUZZ_OPERATORS bandloom CACHE STRING "The target, or the path of a libbandloom.a")

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB parser_sources CONFIGURE_DEPENDS ${src}/formats/*.cc)
add_library(bandloom_parsers STATIC ${parser_sources}
  ${src}/image/exif.cc ${src}/image/format.cc ${src}/image/video/y4m.cc ${src}/image/xmp.cc)
bandloom_unite(bandloom_parsers)
target_include_directories(bandloom_parsers PUBLIC ${src} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bandloom_parsers PUBLIC
  ${BANDLOOM_FUZZ_OPERATORS} hwy::hwy Threads::Threads nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_custom_target(fuzzers)
foreach(name exif matrix_market onnx planners safetensors smtx xmp y4m)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE bandloom_parsers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
