find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB module_sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(_native NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${module_sources})
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_native PRIVATE bandloom_formats Python::NumPy)
target_compile_options(nanobind-static PRIVATE -w)

file(RELATIVE_PATH site_packages ${CMAKE_INSTALL_PREFIX} ${Python_SITEARCH})
# A module that was since deleted must not stay importable.
install(CODE "file(REMOVE_RECURSE \"\${CMAKE_INSTALL_PREFIX}/${site_packages}/bandloom\")")
install(DIRECTORY bandloom DESTINATION ${site_packages} PATTERN __pycache__ EXCLUDE)
install(TARGETS _native DESTINATION ${site_packages}/bandloom)
