# Apart from the codecs, so that upscaling arrays does not need them.
file(GLOB pipeline_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_upscale STATIC ${pipeline_sources})
bandloom_unite(bandloom_upscale)
add_library(bandloom::upscale ALIAS bandloom_upscale)
set_target_properties(bandloom_upscale PROPERTIES EXPORT_NAME upscale)
target_include_directories(bandloom_upscale PRIVATE ..)
target_link_libraries(bandloom_upscale PUBLIC bandloom_formats)

file(GLOB built_in_models ${PROJECT_SOURCE_DIR}/models/*.onnx)
set_source_files_properties(built_in.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  OBJECT_DEPENDS "${built_in_models}"
  COMPILE_DEFINITIONS "BANDLOOM_MODELS=\"${PROJECT_SOURCE_DIR}/models\"")
