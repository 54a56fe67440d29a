#include <pthread.h>
#include <stdio.h>

#include <stridewise/runtime.h>

#include "kernels/blas.h"
#include "kernels/sleef.h"

#ifdef SWI_WITH_ZLIB
#define ZIP "zlib for .npz and .pt"
#else
#define ZIP "no zlib, so .npz and .pt are refused"
#endif

#ifdef SWI_WITH_JANSSON
#define JSON "Jansson for .safetensors"
#else
#define JSON "no Jansson, so .safetensors cannot be read"
#endif

const char *sw_version(void) {
    return SW_VERSION;
}

static char libraries[256];

static void describe_libraries(void) {
    static swi_sleef_symbol any = {.name = "Sleef_exp_u10"};
    bool has_blas = swi_blas_begin(0);
    if (has_blas)
        swi_blas_end();
    snprintf(libraries, sizeof libraries, "%s; %s; " ZIP "; " JSON,
             swi_sleef_function(&any) ? "SLEEF for math functions of float64"
                                      : "no SLEEF, so math functions of float64 are slower",
             has_blas ? "OpenBLAS for matrix products"
                      : "no OpenBLAS, so some matrix products are slower");
}

const char *sw_libraries(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_libraries);
    return libraries;
}
