# The library: one set of objects, as stridewise::stridewise (shared) and stridewise::static.
include(GNUInstallDirs)
find_package(Threads REQUIRED)

# kernels.cmake adds the subfolders of src/kernels, each with its own flags.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(catalog|kernels/[^/]*)/[^/]*$")

# In src/ops, the files whose names begin with "loop" are those that go over elements.
set(bookkeeping ${sources})
list(FILTER bookkeeping EXCLUDE REGEX "/src/((base|kernels|loop)(/[^/]*)?/|ops/[^/]*/loop)[^/]*$")
keep_loops_simple(${bookkeeping})

add_library(stridewise_objects OBJECT ${sources})
limit_frames(stridewise_objects)
target_include_directories(stridewise_objects PRIVATE include src)
target_compile_definitions(stridewise_objects PRIVATE SW_BUILDING_SHARED)
if(NOT APPLE) # these are about ELF
  target_compile_options(stridewise_objects PRIVATE -fno-semantic-interposition -fno-plt)
endif()

add_library(stridewise_shared SHARED $<TARGET_OBJECTS:stridewise_objects>)
add_library(stridewise_static STATIC $<TARGET_OBJECTS:stridewise_objects>)
add_library(stridewise::stridewise ALIAS stridewise_shared)
add_library(stridewise::static ALIAS stridewise_static)
set_target_properties(stridewise_shared PROPERTIES EXPORT_NAME stridewise
                      VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(stridewise_static PROPERTIES EXPORT_NAME static)

# The pool's workers never end, so dlclose must leave their code in place. Apple's linker has no
# such option, and its loader keeps every library that has thread-local variables, as this one does.
if(NOT APPLE)
  target_link_options(stridewise_shared PRIVATE LINKER:-z,nodelete)
endif()

foreach(library stridewise_shared stridewise_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME stridewise)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# The list of operations, which only the program and the Python package link.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/catalog/*.c)
keep_loops_simple(${sources})
add_library(stridewise_catalog STATIC EXCLUDE_FROM_ALL ${sources})
limit_frames(stridewise_catalog)
target_include_directories(stridewise_catalog PUBLIC src)
target_link_libraries(stridewise_catalog PUBLIC stridewise_static)
