add_executable(test_picture test_picture.cc)
target_link_libraries(test_picture PRIVATE bandloom_image)

add_executable(plan plan.cc)
target_link_libraries(plan PRIVATE bandloom::bandloom)
