# A toolchain file: builds with musl on a machine whose own C library is another. The programs run
# there as they are, but cannot use its other libraries, so this counts as a cross build.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_HOST_SYSTEM_PROCESSOR})
set(CMAKE_C_COMPILER musl-gcc)
