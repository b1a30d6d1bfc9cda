find_package(hwy 1.3 CONFIG REQUIRED)

# Loaded by the benchmarks through ctypes.
add_library(bandloom_bench MODULE floor.cc ladder.cc)
target_include_directories(bandloom_bench PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bandloom_bench PRIVATE bandloom hwy::hwy)
install(TARGETS bandloom_bench DESTINATION lib)
