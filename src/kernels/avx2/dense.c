#include <immintrin.h>
#include <stdint.h>

static inline __m256i first_bytes(int64_t nbytes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)nbytes),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

#define VECTOR_BYTES 32
#define MULTIPLY_ADD_FLOATS _mm256_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm256_fmadd_pd
#define GREATER_FLOATS _mm256_max_ps
#define GREATER_DOUBLES _mm256_max_pd
#define LOAD_PART(vector, from, nbytes)                                                            \
    ((vector) = (V)_mm256_maskload_ps((const float *)(from), first_bytes(nbytes)))
#define STORE_PART(to, vector, nbytes)                                                             \
    _mm256_maskstore_ps((float *)(to), first_bytes(nbytes), (__m256)(vector))
#include "kernels/portable/dense.h"

void swi_avx2_install_dense(swi_kernels *kernels) {
    install_dense(kernels);
}
