# libbandloom_cuda.so: the kernels and CUDA's runtime. This folder also builds on its own, with
# nothing but the CUDA toolkit.
cmake_minimum_required(VERSION 3.25)
# Every other GPU after Hopper compiles the PTX of 90; that of 120 would leave out 100 and 110.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 120-real CACHE STRING "The GPUs to compile for")
project(bandloom_cuda LANGUAGES CUDA)
include(contract.cmake)

file(GLOB kernels CONFIGURE_DEPENDS *.cu)
add_library(bandloom_cuda_kernels SHARED ${kernels})
bandloom_tell_contract(driver.cu)
target_include_directories(bandloom_cuda_kernels PRIVATE nvidia ../../../include)
set_target_properties(bandloom_cuda_kernels PROPERTIES
  OUTPUT_NAME bandloom_cuda EXPORT_NAME cuda_kernels CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden)
# Only the source decides what is fused, and a kernel that leaves its registers does not build.
target_compile_options(bandloom_cuda_kernels PRIVATE
  -O2 -fmad=false --expt-relaxed-constexpr --compress-mode=size -Werror=all-warnings
  -Xptxas=-warn-spills,-warn-lmem-usage,-Werror)
target_link_options(bandloom_cuda_kernels PRIVATE -static-libstdc++ -static-libgcc -s
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

if(SKBUILD)
  install(TARGETS bandloom_cuda_kernels DESTINATION bandloom_cuda)
endif()
