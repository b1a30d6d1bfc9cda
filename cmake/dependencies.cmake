# Finds what the chosen parts need, and names all that is missing in one error.

set(missing_debian "")
set(missing_conda "")

macro(bandloom_need found debian conda)
  if(NOT ${found})
    list(APPEND missing_debian ${debian})
    list(APPEND missing_conda ${conda})
  endif()
endmacro()

# Not every distribution installs a CMake package for these.
macro(bandloom_need_library name header debian conda)
  find_path(BANDLOOM_${name}_INCLUDE_DIR ${header})
  find_library(BANDLOOM_${name}_LIBRARY ${name})
  if(BANDLOOM_${name}_INCLUDE_DIR AND BANDLOOM_${name}_LIBRARY)
    add_library(bandloom_found::${name} UNKNOWN IMPORTED)
    set_target_properties(bandloom_found::${name} PROPERTIES
      IMPORTED_LOCATION "${BANDLOOM_${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${BANDLOOM_${name}_INCLUDE_DIR}")
  else()
    bandloom_need(FALSE ${debian} ${conda})
  endif()
endmacro()

# Clang 17 crashes on the kernels of matmul/native_tiles.cc.
if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 18))
  bandloom_need(FALSE "g++ (12 or later) or clang (18 or later)" cxx-compiler)
endif()
find_package(Threads REQUIRED)
find_package(hwy 1.3 CONFIG QUIET)
bandloom_need(hwy_FOUND "libhwy-dev (1.3 or later)" libhwy)

if(BANDLOOM_FORMATS)
  find_package(nlohmann_json CONFIG QUIET)
  bandloom_need(nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json)
  find_package(ZLIB QUIET)
  bandloom_need(ZLIB_FOUND zlib1g-dev zlib)
endif()

if(BANDLOOM_FORMATS AND BANDLOOM_INSTALL)
  find_path(BANDLOOM_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
  bandloom_need(BANDLOOM_DLPACK_INCLUDE_DIR "libdlpack-dev (0.8 or later)" dlpack)
endif()

if(BANDLOOM_CLI)
  find_package(CLI11 2 CONFIG QUIET)
  bandloom_need(CLI11_FOUND libcli11-dev cli11)
endif()

if(BANDLOOM_CLI OR BANDLOOM_PYTHON OR BANDLOOM_FUZZ)
  bandloom_need_library(lcms2 lcms2.h liblcms2-dev lcms2)
  find_package(PNG 1.6 QUIET)
  bandloom_need(PNG_FOUND libpng-dev libpng)
  find_package(JPEG QUIET)
  bandloom_need(JPEG_FOUND "libjpeg-dev (of libjpeg-turbo)" libjpeg-turbo)
  find_package(TIFF 4.5 QUIET)
  bandloom_need(TIFF_FOUND "libtiff-dev (4.5 or later)" libtiff)
  bandloom_need_library(z-ng zlib-ng.h zlib-ng zlib-ng)
  foreach(name webp webpmux webpdemux)
    bandloom_need_library(${name} webp/mux.h libwebp-dev libwebp-base)
  endforeach()
  set(bandloom_codecs PNG::PNG JPEG::JPEG TIFF::TIFF bandloom_found::lcms2 bandloom_found::z-ng
    bandloom_found::webp bandloom_found::webpmux bandloom_found::webpdemux)
endif()

if(SKBUILD)
  find_program(BANDLOOM_PATCHELF patchelf)
  bandloom_need(BANDLOOM_PATCHELF patchelf patchelf)
endif()

if(missing_conda)
  list(REMOVE_DUPLICATES missing_debian)
  list(REMOVE_DUPLICATES missing_conda)
  list(JOIN missing_debian ", " missing_debian)
  list(JOIN missing_conda " " missing_conda)
  message(FATAL_ERROR
    " Bandloom needs these, which were not found:\n"
    "   ${missing_debian}\n"
    " Install them, or take them from conda-forge and add its folder to CMAKE_PREFIX_PATH:\n"
    "   micromamba create --prefix FOLDER --channel conda-forge ${missing_conda}")
endif()
