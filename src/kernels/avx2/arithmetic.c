#include <immintrin.h>
#include <stdint.h>

static inline __m256i first_bytes(int64_t nbytes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)nbytes),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

#define VECTOR_BYTES 32
#define TILE_CHANNELS 4
#define TILE_VECTORS 3
#define MULTIPLY_ADD_FLOAT32 _mm256_fmadd_ps
#define MULTIPLY_ADD_FLOAT64 _mm256_fmadd_pd
#define GREATER_FLOAT32 _mm256_max_ps
#define GREATER_FLOAT64 _mm256_max_pd
#define LESSER_FLOAT32 _mm256_min_ps
#define LESSER_FLOAT64 _mm256_min_pd
#define LOAD_PART(vector, from, nbytes)                                                            \
    ((vector) = (V)_mm256_maskload_ps((const float *)(from), first_bytes(nbytes)))
#define STORE_PART(to, vector, nbytes)                                                             \
    _mm256_maskstore_ps((float *)(to), first_bytes(nbytes), (__m256)(vector))
#include "kernels/portable/arithmetic.h"

void swi_avx2_install_arithmetic(swi_kernels *kernels) {
    install_arithmetic(kernels);
    install_exponentials(&kernels->maps);
}
