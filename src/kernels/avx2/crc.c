/* Shortens the input of a CRC-32 by carry-less multiplication, several times faster than tables.
 *
 * A CRC is the remainder of the message, as a polynomial over GF(2), modulo P. So 128 bits that
 * stand 512 bits before others can be replaced by adding their product with x^512 mod P to those.
 * Each 64-bit half has a factor of its own, x^(512 + 32) and x^(512 - 32) mod P, bit-reversed as
 * the message is and shifted by the one bit that a product of reversed numbers loses. */
#include <immintrin.h>

#include "kernels/instruction_sets.h"

enum {
    LANES = SWI_CRC_BLOCK / sizeof(__m128i)
};

__attribute__((target("pclmul"))) static void fold_crc(uint32_t crc, const void *blocks,
                                                       size_t count, void *folded) {
    const __m128i *from = blocks;
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = _mm_loadu_si128(from + i);
    lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128((int)~crc));
    for (size_t at = LANES; at < count * LANES; at += LANES)
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++)
            lanes[i] = _mm_xor_si128(_mm_xor_si128(_mm_clmulepi64_si128(lanes[i], factors, 0x00),
                                                   _mm_clmulepi64_si128(lanes[i], factors, 0x11)),
                                     _mm_loadu_si128(from + at + i));
    for (int i = 0; i < LANES; i++)
        _mm_storeu_si128((__m128i *)folded + i, lanes[i]);
}

void swi_avx2_install_crc(swi_kernels *kernels) {
    if (__builtin_cpu_supports("pclmul"))
        kernels->fold_crc = fold_crc;
}
