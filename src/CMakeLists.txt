file(GLOB_RECURSE operator_sources CONFIGURE_DEPENDS core/*.cc ops/*.cc cpu/*.cc cuda/*.cc ascend/*.cc graph/*.cc)
list(FILTER operator_sources EXCLUDE REGEX /ascend/kernels/)
add_library(bandloom STATIC ${operator_sources})
bandloom_unite(bandloom)
add_library(bandloom::bandloom ALIAS bandloom)
target_include_directories(bandloom
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_compile_features(bandloom PUBLIC cxx_std_20)
target_compile_definitions(bandloom PRIVATE BANDLOOM_VERSION="${PROJECT_VERSION}")
# Matching a peer's numbers needs each multiply-add fused exactly where the source says so, and
# kernels read one buffer as several types.
target_compile_options(bandloom PRIVATE -ffp-contract=off -fno-strict-aliasing)
# GCC otherwise keeps each integer vector sum in two registers, and copies it in every iteration.
file(GLOB kernel_sources cpu/resize/kernels/*.cc)
set_source_files_properties(${kernel_sources} PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre>)
# And it multiplies after each short loop to find pointers that the loop has just reached.
set_source_files_properties(
  cpu/matmul/float_tiles.cc cpu/matmul/native_tiles.cc cpu/matmul/inner_kernels.cc
  cpu/sparse/register_kernels.cc cpu/sparse/picking_kernels.cc cpu/sparse/index_kernels.cc
  cpu/sparse/list_kernels.cc
  PROPERTIES COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre;-fno-tree-scev-cprop>")
target_link_libraries(bandloom PRIVATE hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
include(cuda/kernels/contract.cmake)
bandloom_tell_contract(cuda/gpu.cc)

if(BANDLOOM_CUDA)
  add_subdirectory(cuda)
endif()
if(BANDLOOM_ASCEND)
  add_subdirectory(ascend)
endif()
if(BANDLOOM_FORMATS)
  add_subdirectory(formats)
  add_subdirectory(tune)
  add_subdirectory(pipeline)
endif()
if(BANDLOOM_CLI OR BANDLOOM_PYTHON)
  add_subdirectory(image)
endif()
