# Runs at the end of a wheel's installation. Copies the libraries that its binaries need to
# bandloom.libs, under names that no other package's copy of them can have.
#
# `built` lists the binaries in the build tree, and `installed` the same ones in the wheel.

cmake_policy(VERSION 3.25)

# What every system has, and a process must have only once.
set(of_the_system "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s)\\.so)")
set(folder "${CMAKE_INSTALL_PREFIX}/bandloom.libs")
file(MAKE_DIRECTORY "${folder}")

set(renamings "")
foreach(binary ${built})
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${binary}" RESOLVED_DEPENDENCIES_VAR libraries
    CONFLICTING_DEPENDENCIES_PREFIX twice PRE_EXCLUDE_REGEXES "${of_the_system}")
  foreach(name ${twice_FILENAMES})
    list(GET twice_${name} 0 first)
    list(APPEND libraries "${first}")
  endforeach()
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${folder}/bandloom-${name}")
    list(APPEND renamings --replace-needed ${name} bandloom-${name})
  endforeach()
endforeach()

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
  patch("${binary}" ${renamings})
  patch("${binary}" --force-rpath --set-rpath "$ORIGIN/${way}")
endforeach()
