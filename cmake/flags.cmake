# Compiler settings for every target of the project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${top_level})

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wno-missing-field-initializers)

# Named constants are enumerators, which in C are plain ints. Newer clangs warn as if this were C++.
add_compile_options($<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-enum-float-conversion>)

# A project that includes this one and names no build type would get kernels ten times slower.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

# Results must not depend on whether the CPU can fuse a multiplication with an addition.
add_compile_options(-ffp-contract=off)

# Explanations name files relative to the project, wherever it was built.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

# Outside the kernels, loops run over a few dims, and vectorising them costs more than it saves.
function(keep_loops_simple)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS
               $<$<CONFIG:Release>:-O2$<SEMICOLON>-fno-tree-vectorize>)
  # With its generic tuning GCC clears a call's record with `rep stos`, which is slow to start.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -mtune=skylake)
  endif()
endfunction()

# With probes, a large frame cannot step over the guard page of a stack that is too small. Some
# compilers take the option and only warn that it does nothing for the target.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -fstack-clash-protection" STRIDEWISE_HAS_STACK_PROBES)
if(STRIDEWISE_HAS_STACK_PROBES)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fstack-clash-protection>)
endif()

# A caller's stack may have only 64 KiB: see src/base/workspace.h. Sanitizers and builds without
# optimisation make frames larger.
function(limit_frames target)
  if(NOT STRIDEWISE_SANITIZE)
    target_compile_options(${target} PRIVATE
                           $<$<CONFIG:Release,RelWithDebInfo>:-Wframe-larger-than=12288>)
  endif()
endfunction()

if(STRIDEWISE_WERROR)
  add_compile_options(-Werror)
endif()
if(STRIDEWISE_SANITIZE)
  add_compile_options(-fsanitize=${STRIDEWISE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STRIDEWISE_SANITIZE})
endif()
