# The libraries behind the file formats. Each is used by one file of src/io, and may be absent.
option(STRIDEWISE_ZLIB "Read and write .npz and .pt files, with zlib" ON)
option(STRIDEWISE_JANSSON "Read .safetensors files, with Jansson" ON)

# What a user of the static library must link too, for stridewise.pc.
set(format_libraries "")

function(use_format_library option name header user)
  if(NOT STRIDEWISE_${option})
    return()
  endif()
  find_path(${option}_INCLUDE_DIR ${header})
  find_library(${option}_LIBRARY ${name})
  if(NOT ${option}_INCLUDE_DIR OR NOT ${option}_LIBRARY)
    message(WARNING "${header} or lib${name} is missing, so some file formats will be refused")
    return()
  endif()
  target_include_directories(stridewise_objects SYSTEM PRIVATE ${${option}_INCLUDE_DIR})
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/io/${user} ${PROJECT_SOURCE_DIR}/src/io/version.c
               APPEND PROPERTY COMPILE_DEFINITIONS SWI_WITH_${option})
  foreach(library stridewise_shared stridewise_static)
    target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${${option}_LIBRARY}>
                                             $<INSTALL_INTERFACE:-l${name}>)
  endforeach()
  set(format_libraries "${format_libraries} -l${name}" PARENT_SCOPE)
endfunction()

use_format_library(ZLIB z zlib.h zip/deflate.c)
use_format_library(JANSSON jansson jansson.h safetensors/json_reader.c)
