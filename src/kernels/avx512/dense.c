#include <immintrin.h>
#include <stdint.h>

static inline __mmask16 first_bytes(int64_t nbytes) {
    return (__mmask16)((1U << (uint64_t)nbytes / 4) - 1);
}

#define VECTOR_BYTES 64
#define MULTIPLY_ADD_FLOATS _mm512_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm512_fmadd_pd
#define GREATER_FLOATS _mm512_max_ps
#define GREATER_DOUBLES _mm512_max_pd
#define LOAD_PART(vector, from, nbytes)                                                            \
    ((vector) = (V)_mm512_maskz_loadu_ps(first_bytes(nbytes), from))
#define STORE_PART(to, vector, nbytes)                                                             \
    _mm512_mask_storeu_ps(to, first_bytes(nbytes), (__m512)(vector))
#include "kernels/portable/dense.h"

void swi_avx512_install_dense(swi_kernels *kernels) {
    install_dense(kernels);
}
