# Each fuzz/NAME.c is a libFuzzer program, fuzz_NAME. fuzz/run.sh seeds and runs them.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
add_custom_target(fuzzers)
foreach(source ${programs})
  string(REGEX REPLACE "(.*)\\.c" "fuzz_\\1" target ${source})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE stridewise_expression)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${target})
endforeach()
target_link_libraries(fuzz_operations PRIVATE naive_model)

# Counting the branches of the kernels, or of the model, would only slow the search.
set(patterns src/io src/layout src/history src/watch src/loop src/tensor src/ops src/catalog cli)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.c")
file(GLOB guides CONFIGURE_DEPENDS ${patterns})
set_property(SOURCE ${guides} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND
             PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
