# If the system lacks anything, a wheel takes everything from conda-forge, the compiler too, since
# its libraries need its C++ runtime. A project cannot change its compiler, so another one looks.

option(BANDLOOM_PORTABLE "Take nothing from the system, for a wheel that can be passed on" OFF)
set(fetched "${PROJECT_BINARY_DIR}/dependencies")

if(NOT EXISTS "${fetched}/.ready")
  if(NOT BANDLOOM_PORTABLE)
    set(inherited "")
    foreach(name CMAKE_CXX_COMPILER CMAKE_MAKE_PROGRAM CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE)
      if(${name})
        string(REPLACE ";" "\\;" value "${${name}}")
        list(APPEND inherited "-D${name}=${value}")
      endif()
    endforeach()
    execute_process(
      COMMAND "${CMAKE_COMMAND}" --fresh -G "${CMAKE_GENERATOR}" ${inherited}
        -S "${CMAKE_CURRENT_LIST_DIR}/probe" -B "${PROJECT_BINARY_DIR}/probe"
      RESULT_VARIABLE lacks_something OUTPUT_QUIET ERROR_VARIABLE what_it_lacks)
    if(NOT lacks_something)
      return()
    endif()
  endif()

  message(STATUS "The compiler and the libraries are taken from conda-forge")
  set(files "${PROJECT_SOURCE_DIR}/environment.yml")
  if(CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND files "${CMAKE_CURRENT_LIST_DIR}/portable.yml")
  endif()
  execute_process(
    COMMAND sh "${PROJECT_SOURCE_DIR}/scripts/create-environment" dependencies ${files}
    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}" RESULT_VARIABLE failed ERROR_VARIABLE why)
  if(failed)
    string(REPLACE "\n" "\n " report " ${what_it_lacks}\nOr let this build install them:\n${why}")
    message(FATAL_ERROR "${report}")
  endif()

  # auditwheel takes zlib-ng's symbol versions for those of a system's zlib, and refuses them. The
  # result replaces the library as a new file, since the old one is linked with conda's cache.
  file(REAL_PATH "${fetched}/lib/libz-ng.so" zlib_ng)
  file(STRINGS "${zlib_ng}" clearings REGEX "^zng_[A-Za-z0-9_]+$")
  list(TRANSFORM clearings PREPEND "--clear-symbol-version;")
  execute_process(
    COMMAND "${fetched}/bin/patchelf" ${clearings} --output "${zlib_ng}.new" "${zlib_ng}"
    COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${zlib_ng}.new" "${zlib_ng}")
  file(TOUCH "${fetched}/.ready")
endif()

set(CMAKE_CXX_COMPILER "${fetched}/bin/c++" CACHE FILEPATH "" FORCE)
list(PREPEND CMAKE_PREFIX_PATH "${fetched}")
set(bandloom_has_fetched ON)
