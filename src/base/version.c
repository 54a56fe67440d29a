#include <stridewise/runtime.h>

#ifdef SWI_WITH_SLEEF
#define MATH "SLEEF for math functions, if it is installed"
#else
#define MATH "no SLEEF, so math functions are slow"
#endif

#ifdef SWI_WITH_BLAS
#define PRODUCTS "OpenBLAS for matrix products, if it is installed"
#else
#define PRODUCTS "no OpenBLAS, so matrix products are slow"
#endif

const char *sw_version(void) {
    return SW_VERSION;
}

const char *sw_libraries(void) {
    return MATH "; " PRODUCTS;
}
