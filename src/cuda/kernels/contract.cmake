# The planners and a library of kernels work together only if both were built from the same headers
# in contract/. This tells `source` their hash.
function(bandloom_tell_contract source)
  file(GLOB headers CONFIGURE_DEPENDS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/contract/*.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(hash "")
  foreach(header ${headers})
    file(SHA256 "${header}" own)
    string(SHA256 hash "${hash}${own}")
  endforeach()
  set_property(SOURCE "${source}" APPEND PROPERTY
    COMPILE_DEFINITIONS BANDLOOM_CUDA_CONTRACT="${hash}")
  set_property(SOURCE "${source}" PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
