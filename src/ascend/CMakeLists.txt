# The planners here are plain C++, and part of `bandloom`. They load the kernels on first use.
set(ASCEND_HOME_PATH $ENV{ASCEND_HOME_PATH} CACHE PATH "Where CANN is installed")
find_program(BISHENG bisheng HINTS ${ASCEND_HOME_PATH}/bin ${ASCEND_HOME_PATH}/compiler/ccec_compiler/bin REQUIRED)
find_path(PTO_INCLUDE pto/pto-inst.hpp HINTS ${ASCEND_HOME_PATH}/include REQUIRED)

set(library ${CMAKE_CURRENT_BINARY_DIR}/libbandloom_ascend.so)
set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*)
add_custom_command(OUTPUT ${library} DEPENDS ${kernel_files} VERBATIM
  COMMAND ${BISHENG} -fPIC -shared -xcce --npu-arch=dav-2201 -O2 -std=c++17
    -I${kernels} -I${kernels}/device -I${PTO_INCLUDE} -I${ASCEND_HOME_PATH}/include
    ${kernels}/device/launcher.cc -o ${library} -Wl,-soname,libbandloom_ascend.so
    -L${ASCEND_HOME_PATH}/lib64 -lascendcl -lruntime -lstdc++)
add_custom_target(bandloom_ascend_kernels ALL DEPENDS ${library})

add_library(bandloom_ascend INTERFACE)
add_library(bandloom::ascend ALIAS bandloom_ascend)
set_target_properties(bandloom_ascend PROPERTIES EXPORT_NAME ascend)
add_dependencies(bandloom_ascend bandloom_ascend_kernels)
target_link_libraries(bandloom_ascend INTERFACE bandloom $<BUILD_INTERFACE:${library}>
  $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libbandloom_ascend.so>)
# The program names none of the kernels' symbols, but must know where they lie.
target_link_options(bandloom_ascend INTERFACE LINKER:--no-as-needed)
if(BANDLOOM_INSTALL)
  install(TARGETS bandloom_ascend EXPORT bandloom_targets)
  install(PROGRAMS ${library} TYPE LIB)
endif()
