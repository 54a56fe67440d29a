#include <immintrin.h>
#include <stdint.h>

static inline __mmask16 first_bytes(int64_t nbytes) {
    return (__mmask16)((1U << (uint64_t)nbytes / 4) - 1);
}

#define VECTOR_BYTES 64
#define TILE_CHANNELS 6
#define TILE_VECTORS 4
#define MULTIPLY_ADD_FLOAT32 _mm512_fmadd_ps
#define MULTIPLY_ADD_FLOAT64 _mm512_fmadd_pd
#define GREATER_FLOAT32 _mm512_max_ps
#define GREATER_FLOAT64 _mm512_max_pd
#define LESSER_FLOAT32 _mm512_min_ps
#define LESSER_FLOAT64 _mm512_min_pd
#define SCALE_OR_ZERO_FLOAT32(x, n, least)                                                         \
    _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(n, least, _CMP_NLT_UQ), x, n)
#define SCALE_OR_ZERO_FLOAT64(x, n, least)                                                         \
    _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(n, least, _CMP_NLT_UQ), x, n)
#define LOAD_PART(vector, from, nbytes)                                                            \
    ((vector) = (V)_mm512_maskz_loadu_ps(first_bytes(nbytes), from))
#define STORE_PART(to, vector, nbytes)                                                             \
    _mm512_mask_storeu_ps(to, first_bytes(nbytes), (__m512)(vector))
#include "kernels/portable/arithmetic.h"

void swi_avx512_install_arithmetic(swi_kernels *kernels) {
    install_arithmetic(kernels);
    install_exponentials(&kernels->maps);
}
