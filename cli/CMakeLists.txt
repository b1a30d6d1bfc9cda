find_package(CLI11 CONFIG REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
add_executable(bandloom_cli ${cli_sources})
set_target_properties(bandloom_cli PROPERTIES OUTPUT_NAME bandloom)
target_link_libraries(bandloom_cli PRIVATE bandloom_image CLI11::CLI11)
# Parsing arguments takes no time, but optimising the parser takes most of a minute.
target_compile_options(bandloom_cli PRIVATE -O0)
install(TARGETS bandloom_cli)
