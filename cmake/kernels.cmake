# The kernels: one folder of src/kernels for each instruction set, compiled with that set's flags.
include(CheckCSourceCompiles)

# Without -fno-trapping-math, gcc will not vectorise a loop that chooses between two floats, nor
# one that takes square roots without -fno-math-errno. They change no result.
function(add_instruction_set name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/${name}/*.c)
  target_sources(stridewise_objects PRIVATE ${sources})
  set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS -fno-trapping-math -fno-math-errno
               $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed> ${ARGN})
  if(STRIDEWISE_SANITIZE) # instrumented loops take minutes to optimise fully
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -O1)
    set(unrolled ${sources}) # and the unrolled copies take minutes to optimise at all
    list(FILTER unrolled INCLUDE REGEX "/(copy|runs|tiles)\\.c$")
    set_property(SOURCE ${unrolled} APPEND PROPERTY COMPILE_OPTIONS -O0)
  endif()
  string(TOUPPER ${name} upper)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/kernels.c APPEND
               PROPERTY COMPILE_DEFINITIONS SWI_WITH_${upper})
endfunction()

add_instruction_set(portable)

check_c_source_compiles("int main(void) { return __x86_64__; }" STRIDEWISE_X86_64)
if(STRIDEWISE_X86_64)
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  set_property(SOURCE src/kernels/avx2/complex_maps.c APPEND PROPERTY COMPILE_OPTIONS -mno-fma)
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
                      -mprefer-vector-width=512)
endif()

check_c_source_compiles("int main(void) { return __aarch64__ + __AARCH64EL__; }" STRIDEWISE_ARM64)
if(STRIDEWISE_ARM64)
  add_instruction_set(neon)
endif()
