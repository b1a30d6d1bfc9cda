# Runs at the end of a wheel's installation. Copies the libraries that its binaries need to
# bandloom.libs, under names that no other package's copy of them can have, and their notices to
# `notices`. Only conda's packages say what their licence is, so every other library stays where it
# is. That matters: a system's libtiff may bring libjbig, which is under the GPL.
#
# `built` lists the binaries in the build tree, and `installed` the same ones in the wheel.
# `compiled_in` has a file of each package whose code is inside those binaries.

cmake_policy(VERSION 3.25)

# What every system has, and a process must have only once.
set(of_the_system "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so)")
set(folder "${CMAKE_INSTALL_PREFIX}/bandloom.libs")
file(MAKE_DIRECTORY "${folder}")

# Sets `is_noted`, which is false unless a package of conda's under another licence than the GPL
# has installed `path`.
function(take_notices path)
  set(is_noted FALSE PARENT_SCOPE)
  file(REAL_PATH "${path}" path)
  set(prefix "${path}")
  while(NOT IS_DIRECTORY "${prefix}/conda-meta")
    if(prefix STREQUAL "/")
      return()
    endif()
    cmake_path(GET prefix PARENT_PATH prefix)
  endwhile()
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY "${prefix}")
  file(GLOB records "${prefix}/conda-meta/*.json")
  foreach(record IN LISTS records)
    file(READ "${record}" package)
    string(FIND "${package}" "\"${path}\"" place)
    if(place GREATER_EQUAL 0)
      string(JSON name GET "${package}" name)
      string(JSON licence GET "${package}" license)
      string(JSON unpacked GET "${package}" extracted_package_dir)
      if(NOT licence MATCHES GPL AND IS_DIRECTORY "${unpacked}/info/licenses")
        file(COPY "${unpacked}/info/licenses/" DESTINATION "${notices}/${name}")
        set(is_noted TRUE PARENT_SCOPE)
      endif()
      return()
    endif()
  endforeach()
endfunction()

foreach(path IN LISTS compiled_in)
  take_notices("${path}")
endforeach()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${built} RESOLVED_DEPENDENCIES_VAR libraries
  CONFLICTING_DEPENDENCIES_PREFIX twice PRE_EXCLUDE_REGEXES "${of_the_system}")
foreach(name ${twice_FILENAMES})
  list(GET twice_${name} 0 first)
  list(APPEND libraries "${first}")
endforeach()

set(renamings "")
set(outside "")
foreach(library ${libraries})
  take_notices("${library}")
  cmake_path(GET library FILENAME name)
  cmake_path(GET library PARENT_PATH parent)
  if(is_noted)
    file(COPY_FILE "${library}" "${folder}/bandloom-${name}")
    list(APPEND renamings --replace-needed ${name} bandloom-${name})
  elseif(is_portable)
    message(FATAL_ERROR "${library} is under the GPL, or conda's cache no longer has its licence")
  else()
    message(STATUS "The wheel will need ${library}")
    list(APPEND outside ":${parent}")
  endif()
endforeach()
list(REMOVE_DUPLICATES outside)
list(JOIN outside "" outside)

function(patch binary)
  execute_process(COMMAND "${patchelf}" ${ARGN} "${binary}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(GLOB copies "${folder}/*")
foreach(binary ${copies} ${installed})
  file(CHMOD "${binary}" PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  cmake_path(GET binary FILENAME name)
  cmake_path(GET binary PARENT_PATH parent)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${parent}" OUTPUT_VARIABLE way)
  if(binary IN_LIST copies)
    patch("${binary}" --set-soname ${name})
  endif()
  if(renamings)
    patch("${binary}" ${renamings})
  endif()
  patch("${binary}" --force-rpath --set-rpath "$ORIGIN/${way}${outside}")
endforeach()
