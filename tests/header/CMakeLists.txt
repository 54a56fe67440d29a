# The public header as its users compile it, without the project's own settings.
set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "" COMPILE_OPTIONS "")

function(add_header_test language source)
  add_executable(test_header_${language} ${source})
  target_compile_options(test_header_${language} PRIVATE -Wall -Wextra -pedantic-errors -Werror)
  target_link_libraries(test_header_${language} PRIVATE stridewise_static)
  add_test(NAME header/${language} COMMAND test_header_${language})
endfunction()

add_header_test(c use_macros.c)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 17)
  set(CMAKE_CXX_EXTENSIONS OFF)
  configure_file(use_macros.c use_macros.cpp COPYONLY)
  add_header_test(cxx ${CMAKE_CURRENT_BINARY_DIR}/use_macros.cpp)
  # The C compiler links it, so that the sanitizers' runtime is the library's.
  target_compile_options(test_header_cxx PRIVATE -fno-exceptions)
  set_target_properties(test_header_cxx PROPERTIES LINKER_LANGUAGE C)
else()
  message(STATUS "There is no C++ compiler, so the header is tested only as C")
endif()
