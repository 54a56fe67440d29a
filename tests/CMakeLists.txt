# Each tests/FOLDER/test_NAME.c is one cmocka program, which ctest knows as FOLDER/NAME.
if(CMAKE_CROSSCOMPILING)
  add_library(test_framework STATIC cross/cmocka.c)
  target_include_directories(test_framework PUBLIC cross)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
  add_library(test_framework INTERFACE)
  target_link_libraries(test_framework INTERFACE PkgConfig::cmocka)
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_support PUBLIC TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
if(STRIDEWISE_SANITIZE)
  target_compile_definitions(test_support PUBLIC SANITIZED)
endif()
target_link_libraries(test_support PUBLIC stridewise_static test_framework Threads::Threads m)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
if(APPLE) # its linker lacks --wrap
  list(REMOVE_ITEM programs faults/test_files.c faults/test_operations.c)
endif()
foreach(source ${programs})
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "\\1/\\2" name ${source})
  string(REPLACE "/" "_" target test_${name})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE test_support)
  if(name MATCHES "^(cli/|faults/(interruptions|operations|stack)|layout/recorded|watch/rules)")
    target_link_libraries(${target} PRIVATE stridewise_expression)
    target_compile_definitions(${target} PRIVATE PROGRAM_FOLDER="$<TARGET_FILE_DIR:stridewise>")
    add_dependencies(${target} stridewise)
  endif()
  add_test(NAME ${name} COMMAND ${target})
  # `ctest -C emulated` also runs it on an x86-64 without AVX.
  if(STRIDEWISE_X86_64)
    add_test(NAME old-x86/${name} CONFIGURATIONS emulated
             COMMAND qemu-x86_64 -cpu Nehalem $<TARGET_FILE:${target}>)
  endif()
endforeach()

target_sources(test_tensor_sequences PRIVATE ${PROJECT_SOURCE_DIR}/fuzz/operations.c)
target_link_libraries(test_tensor_sequences PRIVATE naive_model)

if(NOT APPLE)
  target_sources(test_faults_operations PRIVATE faults/calls.c faults/hooks.c)
  target_link_options(test_faults_operations PRIVATE -Wl,--wrap=swi_complete,--wrap=swi_commit_write)
  target_sources(test_faults_files PRIVATE faults/system.c)
  include(CheckSymbolExists)
  check_symbol_exists(__GLIBC__ stdio.h STRIDEWISE_GLIBC)
  set(large $<$<BOOL:${STRIDEWISE_GLIBC}>:64>) # as LARGE in faults/system.c
  foreach(call open${large} close read pread${large} write fsync rename
               mmap${large} munmap stat${large} fstat${large} readlink fstatvfs${large}
               fchmod fcntl${large} linkat pwrite${large})
    target_link_options(test_faults_files PRIVATE -Wl,--wrap=${call})
  endforeach()
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(header)
endif()
