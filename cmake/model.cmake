# The naive model in fuzz/model, which a fuzz target and a test both run.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fuzz/model/*.c)
add_library(naive_model STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(naive_model PUBLIC fuzz)
target_link_libraries(naive_model PUBLIC stridewise_static m)
