#include <immintrin.h>

#include "kernels/avx2/avx2.h"

#define VECTOR_BYTES 32
#define MULTIPLY_ADD_FLOATS _mm256_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm256_fmadd_pd
#include "kernels/portable/products.h"

void swi_avx2_install_products(swi_kernels *kernels) {
    kernels->products = &blocked_products;
}
