foreach(name test_picture side_by_side)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE bandloom_image)
endforeach()

add_subdirectory(engine)
