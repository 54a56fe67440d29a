cmake_minimum_required(VERSION 3.18)

file(STRINGS include/stridewise/base.h version_line REGEX "define SW_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(stridewise VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(STRIDEWISE_TESTS "Build the tests, which need cmocka" OFF)
option(STRIDEWISE_BENCH "Build the benchmarks" OFF)
option(STRIDEWISE_WERROR "Treat warnings as errors" OFF)
set(STRIDEWISE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/flags.cmake)
include(cmake/library.cmake)
include(cmake/kernels.cmake)

if(STRIDEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STRIDEWISE_BENCH)
  add_subdirectory(bench)
endif()
