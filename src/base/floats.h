/* The floating-point formats that C lacks, as their bits. Narrowing rounds to the nearest value,
 * ties to even. Nothing here needs a branch, so loops over these functions vectorise. */
#ifndef SWI_BASE_FLOATS_H
#define SWI_BASE_FLOATS_H

#include <stdint.h>
#include <string.h>

static inline uint32_t swi_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float swi_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t swi_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double swi_double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t swi_power_of_two_bits(int exponent) {
    return (uint32_t)(127 + exponent) << 23;
}

/* The code of |value| in a format with `fraction` bits, this exponent bias and no upper limit.
 *
 * For a normal result, adding just under half of the last kept place, and one more if that place is
 * odd, carries exactly when rounding should. For a subnormal one, adding a float whose last place
 * is the format's smallest step lets the hardware round, and leaves the count of steps. */
static inline uint32_t swi_narrow_magnitude(float value, int fraction, int bias) {
    uint32_t bits = swi_float_bits(value) & 0x7fffffff;
    int dropped = 23 - fraction;
    uint32_t carry = (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
    uint32_t normal = (bits - swi_power_of_two_bits(-bias) + carry) >> dropped;
    uint32_t anchor = swi_power_of_two_bits(1 - bias + dropped);
    uint32_t steps = swi_float_bits(swi_float_from_bits(bits) + swi_float_from_bits(anchor));
    return bits < swi_power_of_two_bits(1 - bias) ? steps - anchor : normal;
}

/* The reverse: the bits of the float that `code` stands for, read as a finite number. */
static inline uint32_t swi_widen_magnitude(uint32_t code, int fraction, int bias) {
    float step = swi_float_from_bits(swi_power_of_two_bits(1 - bias - fraction));
    uint32_t subnormal = swi_float_bits((float)(int32_t)code * step);
    uint32_t normal = (code << (23 - fraction)) + swi_power_of_two_bits(-bias);
    return code >> fraction ? normal : subnormal;
}

/* A NaN becomes quiet and keeps the top of its payload, as it does in hardware. */
static inline uint16_t swi_float16_from_float(float value) {
    uint32_t bits = swi_float_bits(value), code = swi_narrow_magnitude(value, 10, 15);
    code = code < 0x7c00 ? code : 0x7c00;
    code = value != value ? 0x7e00 | ((bits >> 13) & 0x3ff) : code;
    return (uint16_t)(((bits >> 16) & 0x8000) | code);
}

static inline float swi_float16_to_float(uint16_t half) {
    uint32_t code = half & 0x7fffU, bits = swi_widen_magnitude(code, 10, 15);
    bits = code >= 0x7c00 ? 0x7f800000 | (code << 13) : bits;
    bits |= code > 0x7c00 ? 0x400000 : 0;
    return swi_float_from_bits(((half & 0x8000U) << 16) | bits);
}

/* Rounds once: the bits that a float cannot hold are folded into its last, so that a value near a
 * tie stays on its own side of it. */
static inline uint16_t swi_float16_from_double(double value) {
    const uint64_t lost = (1U << 29) - 1;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits | ((bits & lost) + lost)) & ~lost;
    memcpy(&value, &bits, sizeof value);
    return swi_float16_from_float((float)value);
}

static inline uint16_t swi_bfloat16_from_float(float value) {
    uint32_t bits = swi_float_bits(value);
    return (uint16_t)(value != value ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

static inline float swi_bfloat16_to_float(uint16_t half) {
    return swi_float_from_bits((uint32_t)half << 16);
}

/* This format has no infinity: anything too large becomes 448, as in PyTorch. */
static inline uint8_t swi_float8_e4m3fn_from_float(float value) {
    uint32_t code = swi_narrow_magnitude(value, 3, 7);
    code = code < 0x7e ? code : 0x7e;
    return (uint8_t)(((swi_float_bits(value) >> 24) & 0x80) | (value != value ? 0x7f : code));
}

static inline float swi_float8_e4m3fn_to_float(uint8_t byte) {
    uint32_t code = byte & 0x7fU, bits = swi_widen_magnitude(code, 3, 7);
    return swi_float_from_bits(((byte & 0x80U) << 24) | (code == 0x7f ? 0x7ff00000 : bits));
}

static inline uint8_t swi_float8_e5m2_from_float(float value) {
    uint32_t code = swi_narrow_magnitude(value, 2, 15);
    code = code < 0x7c ? code : 0x7c;
    return (uint8_t)(((swi_float_bits(value) >> 24) & 0x80) | (value != value ? 0x7f : code));
}

static inline float swi_float8_e5m2_to_float(uint8_t byte) {
    return swi_float16_to_float((uint16_t)(byte << 8));
}

#endif
