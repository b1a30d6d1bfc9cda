# A project that uses Bandloom: an installed one, or the source in BANDLOOM_SOURCE.
cmake_minimum_required(VERSION 3.25)
project(engine LANGUAGES CXX)

if(BANDLOOM_SOURCE)
  add_subdirectory(${BANDLOOM_SOURCE} bandloom)
elseif(NOT TARGET bandloom::bandloom)
  find_package(bandloom 0.1 REQUIRED)
endif()

add_executable(plan plan.cc)
target_link_libraries(plan PRIVATE bandloom::bandloom)

# With BANDLOOM_FORMATS.
if(TARGET bandloom::upscale)
  add_executable(upscale upscale.cc)
  target_link_libraries(upscale PRIVATE bandloom::upscale)
endif()

if(TARGET bandloom::shared AND TARGET bandloom::upscale)
  add_executable(upscale_shared upscale.cc)
  target_link_libraries(upscale_shared PRIVATE bandloom::shared)
endif()
