# The Python extension, for the stable ABI from 3.11. A wheel holds it and the program.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(Python_SOABI MATCHES "^cpython-[0-9]+t")
  message(FATAL_ERROR "Stridewise needs the GIL, and this Python is free-threaded. "
                      "Use an ordinary build of Python.")
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/extension/*.c)
keep_loops_simple(${sources})
Python_add_library(stridewise_python MODULE ${sources})
limit_frames(stridewise_python)
set_target_properties(stridewise_python PROPERTIES OUTPUT_NAME _core SUFFIX .abi3.so)
target_compile_definitions(stridewise_python PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(stridewise_python PRIVATE stridewise_catalog)

# Python's type slots hold functions as void pointers, which POSIX allows and ISO C does not.
target_compile_options(stridewise_python PRIVATE -Wno-pedantic)

# The extension's copy of the library stays its own, whatever else the process loads. On macOS each
# call is bound to its library already.
if(NOT APPLE)
  target_compile_options(stridewise_python PRIVATE -fno-plt)
  target_link_options(stridewise_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS stridewise_python LIBRARY DESTINATION stridewise)
endif()
if(SKBUILD AND NOT STRIDEWISE_BUNDLE)
  install(TARGETS stridewise RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
