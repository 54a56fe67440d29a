/* A CRC is the remainder of the message, as a polynomial over GF(2), modulo P. So 128 bits that
 * stand 512 bits before others can be replaced by adding their product with x^512 mod P to those.
 * Each 64-bit half has a factor of its own, x^(512 + 32) and x^(512 - 32) mod P, bit-reversed as
 * the message is and shifted by the one bit that a product of reversed numbers loses. */
#include "io/crc_folding.h"

#ifdef __x86_64__
#include <wmmintrin.h>

enum {
    LANES = SWI_FOLDED_SIZE / sizeof(__m128i)
};

__attribute__((target("pclmul"))) static void fold(uint32_t crc, const __m128i *blocks,
                                                   size_t count, __m128i *folded) {
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = _mm_loadu_si128(blocks + i);
    lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128((int)~crc));
    for (size_t at = LANES; at < count; at += LANES)
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++)
            lanes[i] = _mm_xor_si128(_mm_xor_si128(_mm_clmulepi64_si128(lanes[i], factors, 0x00),
                                                   _mm_clmulepi64_si128(lanes[i], factors, 0x11)),
                                     _mm_loadu_si128(blocks + at + i));
    for (int i = 0; i < LANES; i++)
        _mm_storeu_si128(folded + i, lanes[i]);
}

size_t swi_crc_fold(uint32_t crc, const unsigned char *bytes, size_t count,
                    unsigned char folded[SWI_FOLDED_SIZE]) {
    if (count < 4 * SWI_FOLDED_SIZE || !__builtin_cpu_supports("pclmul"))
        return 0;
    count -= count % SWI_FOLDED_SIZE;
    fold(crc, (const void *)bytes, count / sizeof(__m128i), (void *)folded);
    return count;
}

#else

size_t swi_crc_fold(uint32_t crc, const unsigned char *bytes, size_t count,
                    unsigned char folded[SWI_FOLDED_SIZE]) {
    (void)crc, (void)bytes, (void)count, (void)folded;
    return 0;
}

#endif
