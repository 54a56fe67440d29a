#include <immintrin.h>

#include "kernels/instruction_sets.h"
#include "kernels/portable/conversions.h"

static void narrow_to_float16(void *restrict out, const void *restrict in, int64_t count) {
    uint16_t *to = out;
    const float *from = in;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128((__m128i *)(to + i), halves);
    }
    FLOAT16_from_FLOAT32(to + i, from + i, count - i);
}

static void widen_from_float16(void *restrict out, const void *restrict in, int64_t count) {
    float *to = out;
    const uint16_t *from = in;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + i))));
    FLOAT32_from_FLOAT16(to + i, from + i, count - i);
}

void swi_avx2_install_conversions(swi_kernels *kernels) {
    install_plain_conversions(kernels);
    kernels->convert[SW_FLOAT16][SW_FLOAT32] = narrow_to_float16;
    kernels->convert[SW_FLOAT32][SW_FLOAT16] = widen_from_float16;
}
