/* The math functions of float64, made as those of polynomials.h are.
 *
 * There is no wider type to work in, so some steps carry a pair: a rounded value, and what its
 * rounding lost. A fused operation gives that loss exactly for a product, and (a - (a + b)) + b
 * gives it for a sum in which |a| >= |b|. */
#ifndef SWI_KERNELS_SCALARS_DOUBLE_POLYNOMIALS_H
#define SWI_KERNELS_SCALARS_DOUBLE_POLYNOMIALS_H

#include "kernels/scalars/polynomials.h"

#define DOUBLE_HORNER(x, terms) double_horner(x, terms, SWI_COUNT(terms))
#define DOUBLE_SIGN_BIT ((uint64_t)1 << 63)
#define DOUBLE_NAN_BITS ((uint64_t)0x7ff8 << 48)
#define LN_2_HEAD 0x1.62e42fefa39efp-1
#define LN_2_TAIL 0x1.abc9e3b39803fp-56

typedef struct pair {
    double head, tail;
} pair;

SWI_SPECIALISED pair exact_product(double a, double b) {
    return (pair){a * b, fma(a, b, -(a * b))};
}

/* `a` is 0, or at least as large as `b`. */
SWI_SPECIALISED pair add_pairs(pair a, pair b) {
    double head = a.head + b.head;
    return (pair){head, (a.head - head) + b.head + (a.tail + b.tail)};
}

/* a b + c, where a b is small beside c. */
SWI_SPECIALISED pair add_product(double a, double b, pair c) {
    double head = fma(a, b, c.head);
    return (pair){head, fma(a, b, c.head - head) + c.tail};
}

SWI_SPECIALISED double flip_double_sign(double x, uint64_t sign) {
    return swi_double_from_bits(swi_double_bits(x) ^ (sign & DOUBLE_SIGN_BIT));
}

/* A finite x > 0 as 2^n (1 + f), with 1 + f within a factor sqrt(2) of 1. */
typedef struct near_one {
    double n, f;
} near_one;

SWI_SPECIALISED near_one scale_near_one(double x) {
    const uint64_t one = swi_double_bits(1);
    bool is_subnormal = x < DBL_MIN;
    uint64_t bits = swi_double_bits(x * (is_subnormal ? 0x1p52 : 1));
    uint64_t exponent = (bits + one - swi_double_bits(M_SQRT1_2)) >> 52;
    return (near_one){.n = swi_double_from_bits(swi_double_bits(0x1p52) | exponent) -
                           (is_subnormal ? 0x1p52 + 1023 + 52 : 0x1p52 + 1023),
                      .f = swi_double_from_bits(bits + one - (exponent << 52)) - 1};
}

/* With s = f / (f + 2), log(1 + f) = 2 s + s^3 (2/3 + s^2 q), and q is this polynomial in s^2. */
static const double log_terms[] = {0.3999999999999998,  0.2857142857144379,  0.22222222217807155,
                                   0.18181818841584335, 0.15384558599059694, 0.13336257939596902,
                                   0.11675911343493092, 0.11980696992027018};

/* Returns the logarithm of a finite x > 0, to 65 bits. The rounding of s is made up for by the
 * derivative, 2 / (1 - s^2). */
SWI_SPECIALISED pair log_pair(double x) {
    const pair two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
    double n = scale_near_one(x).n, f = scale_near_one(x).f;
    double inverse = 1 / (f + 2), s = f * inverse, lost = fma(-s, f, fma(-2, s, f)) * inverse;
    pair square = exact_product(s, s), cube = exact_product(s, square.head);
    double q = DOUBLE_HORNER(square.head, log_terms);
    pair factor = add_product(square.head, q, two_thirds);
    pair rest = exact_product(cube.head, factor.head);
    rest.tail = fma(fma(s, square.tail, cube.tail), factor.head, rest.tail);
    rest.tail = fma(fma(square.tail, q, factor.tail), cube.head, rest.tail);
    double slope = fma(fma(square.head, square.head, square.head), 2, 2);
    pair whole = exact_product(n, LN_2_HEAD);
    whole.tail = fma(n, LN_2_TAIL, whole.tail);
    return add_pairs(whole, add_pairs((pair){2 * s, slope * lost}, rest));
}

/* Returns e^x, for an x within twice the range of exponents. With x = n ln 2 + r, the polynomial is
 * (e^r - 1 - r) / r^2 for |r| < 0.35. 2^n is applied in two halves, since it may be out of range
 * when the result is not. */
SWI_SPECIALISED double exp_of_pair(pair x) {
    static const double terms[] = {0.5000000000000011,     0.16666666666666433,
                                   0.04166666666652691,    0.008333333333482065,
                                   0.0013888888944372448,  0.00019841269532792688,
                                   2.480149240519393e-05,  2.7557563336110773e-06,
                                   2.7630476885149484e-07, 2.5007272157545207e-08};
    const double rounder = DOUBLE_ROUNDER + 2 * 1023;
    double rounded = fma(x.head, M_LOG2E, rounder), n = rounded - rounder;
    double r = fma(n, -LN_2_HEAD, x.head), lost = fma(n, -LN_2_TAIL, x.tail);
    double linear = 1 + r, curve = DOUBLE_HORNER(r, terms) * (r * r);
    double power = linear + (fma(lost, linear + curve, (1 - linear) + r) + curve);
    uint64_t both = swi_double_bits(rounded), half = both >> 1 << 52;
    return power * swi_double_from_bits(half) * swi_double_from_bits((both << 52) - half);
}

/* Since 2 s = f - (1 - s) f^2 / 2, the exact f can lead the sum, and the rounding of s touches only
 * a small term. */
SWI_SPECIALISED double quick_log_FLOAT64(double x) {
    double n = scale_near_one(x).n, f = scale_near_one(x).f, s = f / (f + 2), z = s * s;
    double curve = fma(fma(DOUBLE_HORNER(z, log_terms), z, 2.0 / 3), z, f / 2 * f);
    double rest = fma(-f / 2, f, fma(s, curve, n * LN_2_TAIL));
    double result = fma(n, LN_2_HEAD, f + rest);
    uint64_t edge = swi_double_bits(x == 0 ? -INFINITY : x) | (x < 0 ? DOUBLE_NAN_BITS : 0);
    return ((x > 0) & (x < INFINITY)) ? result : swi_double_from_bits(edge);
}

/* Pi is taken to 160 bits, which is enough for the sine and cosine of these. */
SWI_SPECIALISED bool is_small_angle_FLOAT64(double x) {
    return fabs(x) < 0x1p30;
}

SWI_SPECIALISED double double_sine_after_turns(double x, double turns) {
    static const double terms[] = {-0.16666666666666666,    0.008333333333333208,
                                   -0.00019841269841213362, 2.7557319211742336e-06,
                                   -2.5052106921323463e-08, 1.6058941883812302e-10,
                                   -7.643042832950954e-13,  2.721670162962438e-15};
    double r = fma(turns, -0x1.921fb54442d18p1, x);
    r = fma(turns, 0x1.f1976b7ed8fbcp-109, fma(turns, -0x1.1a62633145c07p-53, r));
    double sine = fma(DOUBLE_HORNER(r * r, terms) * (r * r), r, r);
    return copysign(1 < fabs(sine) ? 1 : fabs(sine), sine);
}

SWI_SPECIALISED double quick_sin_FLOAT64(double x) {
    double rounded = fma(fabs(x), M_1_PI, DOUBLE_ROUNDER);
    return flip_double_sign(double_sine_after_turns(fabs(x), rounded - DOUBLE_ROUNDER),
                            (swi_double_bits(rounded) << 63) ^ swi_double_bits(x));
}

SWI_SPECIALISED double quick_cos_FLOAT64(double x) {
    double rounded = fma(fabs(x), M_1_PI, 0.5) + DOUBLE_ROUNDER;
    return flip_double_sign(double_sine_after_turns(fabs(x), rounded - DOUBLE_ROUNDER - 0.5),
                            swi_double_bits(rounded) << 63);
}

/* Below 7/8, erf(x) / x - 1 is a polynomial in x^2. From there to 6, past which erf(x) rounds to 1,
 * log(1 - erf(x)) is one in x - 7/8. */
SWI_SPECIALISED double quick_erf_FLOAT64(double x) {
    static const double near[] = {
        0.1283791670955126,      -0.37612638903183887,    0.11283791670959356,
        -0.026866170645728327,   0.005223977629913511,    -0.0008548327210864769,
        0.0001205533705340851,   -1.4925667243656232e-05, 1.6460700102998262e-06,
        -1.6326790687968475e-07, 1.4319122628644237e-08,  -9.112639839374068e-10};
    static const double far[] = {
        -2.4302197229548343,     -0.826541693334144,      -0.04689605455279412,
        0.011323339591248763,    -0.002143997090807686,   0.00020078497346953515,
        5.9287060969561116e-05,  -3.937413584226384e-05,  1.2162237651845522e-05,
        -2.0367749178503682e-06, -1.394040086430631e-07,  2.388402895734553e-07,
        -9.652747739750772e-08,  2.4969403790614167e-08,  -4.5050972199523285e-09,
        5.524619335738638e-10,   -4.1542806751140875e-11, 1.4459878397745814e-12};
    const pair at_border = {-1.5328244365985517, 4.5022860398155465e-17};
    const double border = 0.875;
    double size = 6 < fabs(x) ? 6 : fabs(x), past = size - border;
    double large = 1 - exp_of_pair(add_product(DOUBLE_HORNER(past, far), past, at_border));
    double small = fma(DOUBLE_HORNER(size * size, near), size, size);
    return flip_double_sign(size < border ? small : large, swi_double_bits(x));
}

/* Returns e^(y log |x|), for finite x and y. A negative x needs a whole y, and keeps its sign if y
 * is odd. An exponent past the limit gives 0 or infinity, as that limit does. */
SWI_SPECIALISED double quick_pow_FLOAT64(double x, double y) {
    const double limit = 1000;
    pair logarithm = log_pair(y == 0 ? 1 : fabs(x));
    logarithm = add_pairs((pair){logarithm.head, 0}, (pair){logarithm.tail, 0});
    pair exponent = exact_product(y, ((x == 0) & (y != 0)) ? -INFINITY : logarithm.head);
    bool is_in_range = fabs(exponent.head) < limit;
    exponent.tail = is_in_range ? fma(y, logarithm.tail, exponent.tail) : 0;
    exponent.head = is_in_range ? exponent.head : copysign(limit, exponent.head);
    uint64_t bits = swi_double_bits(exp_of_pair(exponent));
    bool is_whole = trunc(y) == y, is_odd = is_whole & (trunc(y / 2) != y / 2);
    bits |= is_odd ? swi_double_bits(x) & DOUBLE_SIGN_BIT : 0;
    return swi_double_from_bits(bits | (((x < 0) & !is_whole) ? DOUBLE_NAN_BITS : 0));
}

#endif
