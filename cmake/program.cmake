# The stridewise program. All of it but main() is a library, so that tests can link it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(stridewise_expression STATIC ${sources})
target_include_directories(stridewise_expression PUBLIC cli)
target_link_libraries(stridewise_expression PUBLIC stridewise_catalog)

add_executable(stridewise cli/main.c)
target_link_libraries(stridewise PRIVATE stridewise_expression)
if(NOT SKBUILD)
  install(TARGETS stridewise)
endif()
