find_package(GTest CONFIG REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(bandloom_tests ${test_sources})
target_include_directories(bandloom_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bandloom_tests PRIVATE -O1)
target_link_libraries(bandloom_tests PRIVATE bandloom GTest::gtest_main)
add_test(NAME bandloom_tests COMMAND bandloom_tests)
