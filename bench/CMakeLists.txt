# The baseline runs memcpy on the library's own pool, so this links the static library.
add_executable(bench_copy copy.c)
target_include_directories(bench_copy PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_copy PRIVATE stridewise_static m)
