# The stridewise program. All of it but main() is a library, so that tests can link it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(stridewise_expression STATIC ${sources})
target_include_directories(stridewise_expression PUBLIC cli)
target_link_libraries(stridewise_expression PUBLIC stridewise_catalog)

add_executable(stridewise cli/main.c)
target_link_libraries(stridewise PRIVATE stridewise_expression)

# A project that includes this one gets the program only if it asks for it.
if(NOT top_level AND NOT STRIDEWISE_INSTALL)
  set_target_properties(stridewise stridewise_expression PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
