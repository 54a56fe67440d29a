#include <immintrin.h>

#include "kernels/kernels.h"

#define VECTOR_BYTES 64
#define MULTIPLY_ADD_FLOATS _mm512_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm512_fmadd_pd
#include "kernels/portable/products.h"

void swi_avx512_install_products(swi_kernels *kernels) {
    kernels->products = &blocked_products;
}
