# A user's project, built against an installed Stridewise, or with the sources in CHECKOUT.
cmake_minimum_required(VERSION 3.18)
project(client LANGUAGES C)

if(CHECKOUT)
  add_subdirectory(${CHECKOUT} stridewise)
else()
  find_package(stridewise 0.1 REQUIRED)
endif()

add_executable(shared client.c)
target_link_libraries(shared PRIVATE stridewise::stridewise)

add_executable(static client.c)
target_link_libraries(static PRIVATE stridewise::static)
