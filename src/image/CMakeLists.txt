# Apart from the operators, so that an engine that embeds those does not get the codecs.
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)

file(GLOB image_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_image STATIC ${image_sources})
target_include_directories(bandloom_image PUBLIC ..)
target_link_libraries(bandloom_image PUBLIC bandloom_formats PRIVATE PNG::PNG JPEG::JPEG)
