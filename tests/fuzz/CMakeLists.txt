# The parsers are built here again, so that a quick run can take the operators from another build.
set(BANDLOOM_FUZZ_OPERATORS bandloom_upscale CACHE STRING
  "The target, or the paths of libbandloom_upscale.a and libbandloom.a")

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE parser_sources CONFIGURE_DEPENDS ${src}/formats/*.cc ${src}/image/*.cc)
add_library(bandloom_parsers STATIC ${parser_sources})
bandloom_unite(bandloom_parsers)
target_include_directories(bandloom_parsers PUBLIC ${src} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bandloom_parsers PUBLIC ${BANDLOOM_FUZZ_OPERATORS} ${bandloom_codecs}
  hwy::hwy Threads::Threads nlohmann_json::nlohmann_json ZLIB::ZLIB)

add_custom_target(fuzzers)
foreach(name exif matrix_market model_config onnx picture planners safetensors smtx xmp y4m)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE bandloom_parsers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

# The pipeline reads the built-in models, so the parsers both use it and serve it.
target_link_libraries(fuzz_picture PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,bandloom_parsers>")
set_target_properties(fuzz_picture PROPERTIES LINK_LIBRARY_OVERRIDE WHOLE_ARCHIVE,bandloom_parsers)
