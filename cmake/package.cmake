# What `find_package(bandloom)` finds.
include(CMakePackageConfigHelpers)

set(static_targets bandloom)
if(BANDLOOM_FORMATS)
  list(APPEND static_targets bandloom_formats bandloom_tune bandloom_upscale)
endif()

# All of those as one shared library.
add_library(bandloom_shared SHARED)
add_library(bandloom::shared ALIAS bandloom_shared)
foreach(target ${static_targets})
  target_sources(bandloom_shared PRIVATE $<TARGET_OBJECTS:${target}>)
endforeach()
target_link_libraries(bandloom_shared PRIVATE ${static_targets})
target_include_directories(bandloom_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(bandloom_shared INTERFACE cxx_std_20)
if(BANDLOOM_FORMATS)
  file(GLOB c_sources CONFIGURE_DEPENDS src/c/*.cc)
  target_sources(bandloom_shared PRIVATE ${c_sources})
  target_include_directories(bandloom_shared PRIVATE src)
  target_include_directories(bandloom_shared SYSTEM PUBLIC ${BANDLOOM_DLPACK_INCLUDE_DIR})
  target_compile_definitions(bandloom_shared PRIVATE BANDLOOM_VERSION="${PROJECT_VERSION}")
  file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/bandloom.pc.in bandloom.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/bandloom.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
# The pool's threads never end, so their code must never be unloaded.
target_link_options(bandloom_shared PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map" LINKER:-z,nodelete)
set_target_properties(bandloom_shared PROPERTIES
  EXPORT_NAME shared OUTPUT_NAME bandloom LINKER_LANGUAGE CXX
  LINK_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/exports.map" INSTALL_RPATH_USE_LINK_PATH ON
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/bandloom)
install(TARGETS ${static_targets} bandloom_shared EXPORT bandloom_targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(BANDLOOM_CUDA)
  install(TARGETS bandloom_cuda bandloom_cuda_kernels EXPORT bandloom_targets)
endif()
install(DIRECTORY include/bandloom TYPE INCLUDE)
install(EXPORT bandloom_targets NAMESPACE bandloom:: FILE bandloom-targets.cmake
  DESTINATION ${package_folder})
configure_package_config_file(cmake/bandloom-config.cmake.in bandloom-config.cmake
  INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(bandloom-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/bandloom-config.cmake ${PROJECT_BINARY_DIR}/bandloom-config-version.cmake
  DESTINATION ${package_folder})
