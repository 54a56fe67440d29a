/* Conversions of the half types, which every computation on them goes through. */
#include <immintrin.h>

#include "kernels/instruction_sets.h"

enum {
    LANES = 16,
    ALL_LANES = 0xffff
};

/* Rounds each lane as swi_bfloat16_from_float does. */
static __m256i round_to_bfloat16(__m512 x) {
    __m512i bits = _mm512_castps_si512(x);
    __mmask16 is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    __m512i sum = _mm512_add_epi32(bits, _mm512_set1_epi32(0x7fff));
    sum = _mm512_mask_add_epi32(sum, is_odd, bits, _mm512_set1_epi32(0x8000));
    return _mm512_cvtepi32_epi16(_mm512_mask_srli_epi32(
        _mm512_set1_epi32(0x7fc0), _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q), sum, 16));
}

SWI_SPECIALISED void convert_vector(sw_dtype half, bool narrows, void *to, const void *from,
                                    int64_t at, __mmask16 lanes) {
    if (narrows) {
        __m512 x = _mm512_maskz_loadu_ps(lanes, (const float *)from + at);
        __m256i halves = half == SW_FLOAT16
                             ? _mm512_maskz_cvtps_ph(lanes, x, _MM_FROUND_TO_NEAREST_INT)
                             : round_to_bfloat16(x);
        _mm256_mask_storeu_epi16((uint16_t *)to + at, lanes, halves);
    } else {
        __m256i halves = _mm256_maskz_loadu_epi16(lanes, (const uint16_t *)from + at);
        __m512i widened = _mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16);
        __m512 x = half == SW_FLOAT16 ? _mm512_cvtph_ps(halves) : _mm512_castsi512_ps(widened);
        _mm512_mask_storeu_ps((float *)to + at, lanes, x);
    }
}

SWI_SPECIALISED void convert(sw_dtype half, bool narrows, void *to, const void *from,
                             int64_t count) {
    int64_t at = 0;
#pragma GCC unroll 2
    for (; at + LANES <= count; at += LANES)
        convert_vector(half, narrows, to, from, at, ALL_LANES);
    if (at < count)
        convert_vector(half, narrows, to, from, at, (__mmask16)((1U << (count - at)) - 1));
}

static void narrow_to_float16(void *restrict to, const void *restrict from, int64_t count) {
    convert(SW_FLOAT16, true, to, from, count);
}

static void widen_from_float16(void *restrict to, const void *restrict from, int64_t count) {
    convert(SW_FLOAT16, false, to, from, count);
}

static void narrow_to_bfloat16(void *restrict to, const void *restrict from, int64_t count) {
    convert(SW_BFLOAT16, true, to, from, count);
}

static void widen_from_bfloat16(void *restrict to, const void *restrict from, int64_t count) {
    convert(SW_BFLOAT16, false, to, from, count);
}

void swi_avx512_install_halves(swi_kernels *kernels) {
    kernels->convert[SW_FLOAT16][SW_FLOAT32] = narrow_to_float16;
    kernels->convert[SW_FLOAT32][SW_FLOAT16] = widen_from_float16;
    kernels->convert[SW_BFLOAT16][SW_FLOAT32] = narrow_to_bfloat16;
    kernels->convert[SW_FLOAT32][SW_BFLOAT16] = widen_from_bfloat16;
}
