# OpenBLAS is opened at run time, so nothing is linked: the build needs only glibc's dlmopen.
include(CheckSymbolExists)
option(STRIDEWISE_BLAS "Multiply floating-point matrices with OpenBLAS, where it is installed" ON)

if(STRIDEWISE_BLAS)
  set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
  check_symbol_exists(dlmopen dlfcn.h STRIDEWISE_HAS_DLMOPEN)
  unset(CMAKE_REQUIRED_DEFINITIONS)
endif()
if(STRIDEWISE_BLAS AND STRIDEWISE_HAS_DLMOPEN)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/blas.c
               APPEND PROPERTY COMPILE_DEFINITIONS SWI_WITH_BLAS)
endif()
