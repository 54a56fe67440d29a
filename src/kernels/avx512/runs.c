/* These kernels copy adjacent items, or spread them out with masked stores. The rest go to AVX2. */
#include <immintrin.h>

#include "kernels/instruction_sets.h"

enum {
    VECTOR = 64,
    LONGEST_LOOP = 8192, /* Past so many bytes, memcpy's string instructions repay their start. */
    WIDEST_STEP = 16,
    FEWEST_SPREAD = 16
};

/* The stores between the first and the last are aligned. */
static void copy_bytes(char *to, const char *from, int64_t nbytes) {
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
    for (int64_t at = VECTOR - (int64_t)((uintptr_t)to % VECTOR); at < nbytes - VECTOR;
         at += VECTOR)
        _mm512_store_si512(to + at, _mm512_loadu_si512(from + at));
    _mm512_storeu_si512(to + nbytes - VECTOR, _mm512_loadu_si512(from + nbytes - VECTOR));
}

/* Spreads adjacent items of 1 or 2 bytes to be `step` apart. Byte b of the output is byte b % step
 * of item b / step, if that is less than the size. The division is a multiplication, done on the
 * even bytes and on the odd. */
__attribute__((target("avx512vbmi"))) static void spread(char *to, int64_t step, const char *from,
                                                         int64_t count, int64_t size) {
    const __m512i places = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    const __m512i fraction = _mm512_set1_epi16((short)(65535 / (unsigned)step + 1));
    const __m512i low = _mm512_set1_epi16(0xff), steps = _mm512_set1_epi16((short)step);
    __m512i items = _mm512_or_si512(
        _mm512_mulhi_epu16(_mm512_and_si512(places, low), fraction),
        _mm512_slli_epi16(_mm512_mulhi_epu16(_mm512_srli_epi16(places, 8), fraction), 8));
    __m512i within = _mm512_sub_epi8(places, _mm512_mullo_epi16(items, steps));
    __m512i indices = _mm512_add_epi8(within, size == 1 ? items : _mm512_add_epi8(items, items));
    uint64_t owned = _mm512_cmplt_epu8_mask(within, _mm512_set1_epi8((char)size));
    for (int64_t most = VECTOR / (unsigned)step, length; count > 0; count -= length) {
        length = count < most ? count : most;
        __m512i input = _mm512_maskz_loadu_epi8(UINT64_MAX >> (VECTOR - length * size), from);
        _mm512_mask_storeu_epi8(to, owned & UINT64_MAX >> (VECTOR - length * step),
                                _mm512_permutexvar_epi8(indices, input));
        to += count > most ? most * step : 0;
        from += length * size;
    }
}

static void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size) {
    if (from_step == size && to_step == size && count * size >= VECTOR &&
        count * size <= LONGEST_LOOP)
        copy_bytes(to, from, count * size);
    else
        swi_avx2_copy_run(to, to_step, from, from_step, count, size);
}

static void copy_or_spread_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                               int64_t count, int64_t size) {
    if (size <= 2 && from_step == size && to_step > size && to_step <= WIDEST_STEP &&
        count >= FEWEST_SPREAD)
        spread(to, to_step, from, count, size);
    else
        copy_run(to, to_step, from, from_step, count, size);
}

void swi_avx512_install_runs(swi_kernels *kernels) {
    kernels->copy_run = swi_cpu_has_vbmi() ? copy_or_spread_run : copy_run;
}
