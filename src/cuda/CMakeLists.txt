# The planners here are plain C++, and part of `bandloom`. They load the kernels on first use.
add_library(bandloom_cuda INTERFACE)
add_library(bandloom::cuda ALIAS bandloom_cuda)
set_target_properties(bandloom_cuda PROPERTIES EXPORT_NAME cuda)
add_subdirectory(kernels)
target_link_libraries(bandloom_cuda INTERFACE bandloom bandloom_cuda_kernels)
# The program names none of the kernels' symbols, but must know where they lie.
target_link_options(bandloom_cuda INTERFACE LINKER:--no-as-needed)
