# Apart from the operators, so that an engine that embeds those does not get the codecs.
file(GLOB_RECURSE image_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_image STATIC ${image_sources})
bandloom_unite(bandloom_image)
target_include_directories(bandloom_image PUBLIC ..)
target_link_libraries(bandloom_image
  PUBLIC bandloom_upscale
  PRIVATE ${bandloom_codecs} hwy::hwy Threads::Threads)
