# Two more builds of the kernels, on the headers that `make test-ascend` fetches.
function(add_stand_in name)
  set(library bandloom_ascend_${name})
  add_library(${library} MODULE EXCLUDE_FROM_ALL host/${name}.cc)
  # Before C++23, PTO takes f16 for bf16.
  set_target_properties(${library} PROPERTIES CXX_STANDARD 23)
  target_include_directories(${library} PRIVATE host ${PROJECT_SOURCE_DIR}/src/ascend/kernels)
  target_include_directories(${library} SYSTEM PRIVATE ${BANDLOOM_PTO_INCLUDE})
  target_compile_options(${library} PRIVATE -fno-strict-aliasing -ffp-contract=off)
  target_compile_definitions(${library} PRIVATE ${ARGN})
endfunction()

add_stand_in(simulator __CPU_SIM PTO_CPU_SIM_ENABLE_BF16 TCOLREDUCEIDX_CPU_HPP)
add_stand_in(tracer __COSTMODEL __NPU_ARCH__=2201 PTO_COMM_NOT_SUPPORTED _DEBUG)
# Clang has no std::bfloat16_t, so the linter reads the kernels through the tracer.
set_target_properties(bandloom_ascend_simulator PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(ascend_tests plan_test.cc)
target_link_libraries(ascend_tests PRIVATE bandloom_test_suite)

if(BANDLOOM_PYTHON)
  install(TARGETS bandloom_ascend_simulator OPTIONAL
    DESTINATION ${bandloom_site_packages}/bandloom/testing)
endif()
