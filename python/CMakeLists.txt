find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  OPTIONAL_COMPONENTS Development.SABIModule)
if(Python_NumPy_VERSION VERSION_LESS 2)
  message(FATAL_ERROR "Building the package needs NumPy 2, though the result also runs with 1.26")
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
# An earlier one asks for DLPack without a version, which cannot mark an array as read-only.
if(nanobind_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "Building the package needs nanobind 2.10 or later")
endif()

file(GLOB module_sources CONFIGURE_DEPENDS native/*.cc)
# nanobind uses the stable ABI from Python 3.12 on.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${module_sources})
bandloom_unite(_native)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_native PRIVATE bandloom_image bandloom_tune Python::NumPy)
get_target_property(linked _native LINK_LIBRARIES)
list(FILTER linked INCLUDE REGEX ^nanobind)
target_compile_options(${linked} PRIVATE -w)

target_link_options(_native PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

if(SKBUILD)
  # Whichever package loads first decides which shared C++ runtime a process has, and a system's
  # may be too old. Highway's library serves only debug builds.
  foreach(target _native bandloom_cli)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -s LINKER:--as-needed)
  endforeach()
  set(notices ${SKBUILD_METADATA_DIR}/licenses)
  file(GLOB nanobind_licences ${NB_DIR}/LICENSE ${NB_DIR}/../nanobind-*.dist-info/licenses/*)
  install(FILES ${nanobind_licences} DESTINATION ${notices}/nanobind)
  # Its hash table's licence is shipped only as the start of this header.
  install(FILES ${NB_DIR}/ext/robin_map/include/tsl/robin_growth_policy.h DESTINATION ${notices}/robin_map OPTIONAL)
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/NOTICES.md DESTINATION ${notices})
  install(TARGETS _native DESTINATION bandloom)
  install(TARGETS bandloom_cli DESTINATION bandloom/bin)
  install(FILES _bandloom_program.py DESTINATION .)
  install(CODE "
    set(patchelf [[${BANDLOOM_PATCHELF}]])
    set(notices [[${notices}]])
    set(is_portable [[${bandloom_has_fetched}]])
    set(compiled_in [[${hwy_CONFIG};${nlohmann_json_CONFIG};${CLI11_CONFIG}]])
    set(built [[$<TARGET_FILE:_native>;$<TARGET_FILE:bandloom_cli>]])
    set(installed bandloom/$<TARGET_FILE_NAME:_native> bandloom/bin/bandloom)
    list(TRANSFORM installed PREPEND \"\${CMAKE_INSTALL_PREFIX}/\")
    include([[${PROJECT_SOURCE_DIR}/cmake/bundle_libraries.cmake]])")
else()
  file(RELATIVE_PATH site_packages ${CMAKE_INSTALL_PREFIX} ${Python_SITEARCH})
  set(bandloom_site_packages ${site_packages} PARENT_SCOPE)
  # A module that was since deleted must not stay importable.
  install(CODE "file(REMOVE_RECURSE \"\${CMAKE_INSTALL_PREFIX}/${site_packages}/bandloom\")")
  install(DIRECTORY bandloom DESTINATION ${site_packages} PATTERN __pycache__ EXCLUDE)
  install(TARGETS _native DESTINATION ${site_packages}/bandloom)
endif()
