/* The math functions of float32, for a CPU that fuses multiplication with addition. They have no
 * branches and no tables, so loops over them vectorise, and give the same bits on every such CPU.
 *
 * Each polynomial has the least greatest error, relative to the function's result, on the interval
 * that its comment names. docs/reference/semantics.md has the resulting bounds. */
#ifndef SWI_KERNELS_SCALARS_POLYNOMIALS_H
#define SWI_KERNELS_SCALARS_POLYNOMIALS_H

#include <float.h>
#include <math.h>

#include "base/checked.h"
#include "base/floats.h"
#include "kernels/kernels.h"

/* Adding one of these rounds a small number to an integer, which is then the sum's lowest bits. */
#define ROUNDER 0x1.8p23F
#define DOUBLE_ROUNDER 0x1.8p52

#define SIGN_BIT 0x80000000U
#define SIGN_AND_EXPONENT 0xff800000
#define NAN_BITS 0x7fc00000
#define LN_2 0x1.62e430p-1F

/* The terms start with the constant one. */
#define HORNER(x, terms) horner(x, terms, SWI_COUNT(terms))
SWI_SPECIALISED float horner(float x, const float *terms, int count) {
    float sum = terms[count - 1];
#pragma GCC unroll 16
    for (int i = count - 2; i >= 0; i--)
        sum = fmaf(sum, x, terms[i]);
    return sum;
}

SWI_SPECIALISED double double_horner(double x, const double *terms, int count) {
    double sum = terms[count - 1];
#pragma GCC unroll 32
    for (int i = count - 2; i >= 0; i--)
        sum = fma(sum, x, terms[i]);
    return sum;
}

/* NaN stays NaN. */
SWI_SPECIALISED float at_most(float x, float limit) {
    return limit < x ? limit : x;
}

SWI_SPECIALISED float flip_sign(float x, uint32_t sign) {
    return swi_float_from_bits(swi_float_bits(x) ^ (sign & SIGN_BIT));
}

/* Returns 2^n, given n + ROUNDER + 127, for the n of a normal number. */
SWI_SPECIALISED float power_of_two(float rounded) {
    return swi_float_from_bits(swi_float_bits(rounded) << 23);
}

/* x = 2^n (1 + f), with |f| <= 1/3. The polynomial is (log(1 + f) - f) / f^2. */
SWI_SPECIALISED float quick_log_FLOAT32(float x) {
    static const float terms[] = {-0.5F,         0.333332151F,  -0.249998003F,
                                  0.20010446F,   -0.166803762F, 0.140053064F,
                                  -0.121857136F, 0.139868975F,  -0.12885657F};
    bool is_subnormal = x < FLT_MIN;
    uint32_t bits = swi_float_bits(x * (is_subnormal ? 0x1p23F : 1));
    uint32_t exponent = (bits - swi_float_bits(2.0F / 3)) & SIGN_AND_EXPONENT;
    float f = swi_float_from_bits(bits - exponent) - 1;
    float n = fmaf((float)(int32_t)exponent, 0x1p-23F, is_subnormal ? -23.0F : 0);
    float result = fmaf(n, LN_2, fmaf(HORNER(f, terms) * f, f, f));
    uint32_t edge = swi_float_bits(x == 0 ? -INFINITY : x) | (x < 0 ? NAN_BITS : 0);
    return ((x > 0) & (x < INFINITY)) ? result : swi_float_from_bits(edge);
}

/* Pi is taken to 72 bits, which is enough for the sine and cosine of these. */
SWI_SPECIALISED bool is_small_angle_FLOAT32(float x) {
    return fabsf(x) < 0x1p17F;
}

/* Returns sin(x - turns * pi), where that angle r is at most a little over pi / 2. The polynomial
 * in r^2 is (sin(r) - r) / r^3. Rounding must not take the result past 1. */
SWI_SPECIALISED float sine_after_turns(float x, float turns) {
    static const float terms[] = {-0.166666597F, 0.00833306648F, -0.000198094407F, 2.60514048e-06F};
    float r = fmaf(turns, -0x1.921fb6p1F, x);
    r = fmaf(turns, 0x1.ee59dap-49F, fmaf(turns, 0x1.777a5cp-24F, r));
    float sine = fmaf(HORNER(r * r, terms) * (r * r), r, r);
    return copysignf(at_most(fabsf(sine), 1), sine);
}

/* sin(x) = (-1)^n sin(x - n pi) */
SWI_SPECIALISED float quick_sin_FLOAT32(float x) {
    float rounded = fmaf(fabsf(x), (float)M_1_PI, ROUNDER);
    return flip_sign(sine_after_turns(fabsf(x), rounded - ROUNDER),
                     (swi_float_bits(rounded) << 31) ^ swi_float_bits(x));
}

/* cos(x) = (-1)^n sin(x - (n - 1/2) pi). */
SWI_SPECIALISED float quick_cos_FLOAT32(float x) {
    float rounded = fmaf(fabsf(x), (float)M_1_PI, 0.5F) + ROUNDER;
    return flip_sign(sine_after_turns(fabsf(x), rounded - ROUNDER - 0.5F), swi_float_bits(rounded)
                                                                               << 31);
}

/* Below 1, erf(x) / x - 1 is a polynomial in x^2. From 1 to 4, past which erf(x) rounds to 1,
 * log2(1 - erf(x)) is one in x - 1. Its constant term is kept apart, so that its integer part n can
 * be taken off before it is rounded. The last polynomial is 2^r, for |r| <= 1/2. */
SWI_SPECIALISED float quick_erf_FLOAT32(float x) {
    static const float near[] = {0.128379166F,  -0.37612626F,    0.112835787F,   -0.0268533472F,
                                 0.0051871622F, -0.00079978531F, 7.80690316e-05F};
    static const float at_one = -2.66841674F;
    static const float far[] = {-3.80722094F,    -1.21641719F,     -0.0595690161F, 0.0135177309F,
                                -0.00173765444F, -0.000233446466F, 0.000104398809F};
    static const float power[] = {1,
                                  0.693147182F,
                                  0.240226477F,
                                  0.0555035956F,
                                  0.00961849932F,
                                  0.00133909704F,
                                  0.000153293106F};
    float size = at_most(fabsf(x), 4), past = size - 1, slope = HORNER(past, far);
    float rounded = fmaf(slope, past, at_one) + (ROUNDER + 127);
    float r = fmaf(slope, past, at_one - (rounded - (ROUNDER + 127)));
    float large = fmaf(HORNER(r, power), -power_of_two(rounded), 1);
    float small = fmaf(HORNER(size * size, near), size, size);
    return flip_sign(size < 1 ? small : large, swi_float_bits(x));
}

/* Returns the logarithm of a finite x >= 0, to 37 bits. With x = 2^n m and m within a factor
 * sqrt(2) of 1, log2(m) / s is a polynomial in s^2, where s = (m - 1) / (m + 1). */
SWI_SPECIALISED double precise_log2(float x) {
    static const double terms[] = {2.8853900817902733, 0.9617966731043818, 0.5770836309964759,
                                   0.41166990742765097, 0.34078311163850206};
    bool is_subnormal = x < FLT_MIN;
    uint32_t bits = swi_float_bits(x * (is_subnormal ? 0x1p23F : 1));
    uint32_t exponent = (bits - swi_float_bits((float)M_SQRT1_2)) & SIGN_AND_EXPONENT;
    float n = fmaf((float)(int32_t)exponent, 0x1p-23F, is_subnormal ? -23.0F : 0);
    double m = swi_float_from_bits(bits - exponent), s = (m - 1) / (m + 1);
    return fma(double_horner(s * s, terms, SWI_COUNT(terms)), s, x == 0 ? -INFINITY : n);
}

/* Returns 2^x to 29 bits, for an x within the exponents of a float or not far outside. */
SWI_SPECIALISED double precise_exp2(double x) {
    static const double terms[] = {1,
                                   0.6931472028559694,
                                   0.2402264791349871,
                                   0.055503324696949755,
                                   0.009618437366460768,
                                   0.0013398874866185594,
                                   0.0001535336061491161};
    double rounded = x + (DOUBLE_ROUNDER + 1023);
    double scale = swi_double_from_bits(swi_double_bits(rounded) << 52);
    return double_horner(x - (rounded - (DOUBLE_ROUNDER + 1023)), terms, SWI_COUNT(terms)) * scale;
}

/* Returns 2^(y log2 |x|) in double precision, for finite x and y. A negative x needs a whole y, and
 * keeps its sign if y is odd. */
SWI_SPECIALISED float quick_pow_FLOAT32(float x, float y) {
    double exponent = y * precise_log2(y == 0 ? 1 : fabsf(x));
    exponent = 200 < exponent ? 200 : exponent;
    exponent = -200 > exponent ? -200 : exponent;
    uint32_t bits = swi_float_bits((float)precise_exp2(exponent));
    bool is_whole = truncf(y) == y, is_odd = is_whole & (truncf(y / 2) != y / 2);
    bits |= is_odd ? swi_float_bits(x) & SIGN_BIT : 0;
    return swi_float_from_bits(bits | (((x < 0) & !is_whole) ? NAN_BITS : 0));
}

#endif
