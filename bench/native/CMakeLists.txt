find_package(dnnl CONFIG REQUIRED)

# Loaded by the benchmarks through ctypes.
add_library(bandloom_bench MODULE floor.cc ladder.cc peak.cc)
target_include_directories(bandloom_bench PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bandloom_bench PRIVATE bandloom hwy::hwy)
add_library(bandloom_bench_onednn MODULE onednn.cc)
target_link_libraries(bandloom_bench_onednn PRIVATE DNNL::dnnl)
install(TARGETS bandloom_bench bandloom_bench_onednn DESTINATION lib)
