# Configures only if this system has all that a wheel needs.
cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES CXX)

set(SKBUILD ON)
set(BANDLOOM_FORMATS ON)
set(BANDLOOM_CLI ON)
include(../dependencies.cmake)
