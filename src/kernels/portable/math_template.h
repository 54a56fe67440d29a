/* The template of the exponential, the functions that are built on it, and their map kernels. */

#define IS_SINGLE (sizeof(T) == sizeof(float))
#define FRACTION_BITS (IS_SINGLE ? 23 : 52)
#define EXPONENT_BIAS (IS_SINGLE ? 127 : 1023)
#define EXP_ROUNDER (IS_SINGLE ? 0x1.8p23 : 0x1.8p52)
#define EXP_OVERFLOW (IS_SINGLE ? 89 : 710) /* e^x is infinite from a little below this. */

SWI_SPECIALISED T OF(log)(T x) {
    return (T)(IS_SINGLE ? logf((float)x) : log((double)x));
}

SWI_SPECIALISED T OF(sqrt)(T x) {
    return (T)(IS_SINGLE ? sqrtf((float)x) : sqrt((double)x));
}

/* Splits x into n ln 2 + r, for the nearest integer n, so that e^x = 2^n e^r with |r| < 0.35.
 * Returns r, and leaves n + bias in the low bits of `exponent`.
 *
 * Adding 1.5 * 2^FRACTION_BITS rounds n and puts it in those bits. ln 2 is taken in two parts, the
 * first so short that its product with n is exact. */
SWI_SPECIALISED V OF(reduce_exp)(V x, int bias, OF(bits) * exponent) {
    const double ln2_head = 0x1.62e4p-1, ln2_tail = 1.4286068203094172321e-6;
    const V rounder = SPLAT(EXP_ROUNDER + bias);
    V rounded = MULTIPLY_ADD(x, SPLAT(M_LOG2E), rounder), n = rounded - rounder;
    *exponent = (OF(bits))rounded;
    return MULTIPLY_ADD(n, SPLAT(-ln2_tail), MULTIPLY_ADD(n, SPLAT(-ln2_head), x));
}

/* Returns the power of two whose biased exponent is in the low bits. An exponent of 0 gives 0. */
SWI_SPECIALISED V OF(power_of_two)(OF(bits) exponent) {
    return (V)(exponent << FRACTION_BITS);
}

/* Returns (e^r - 1 - r) / r^2, for |r| < 0.35. For floats the polynomial is fitted for the least
 * greatest error of e^r. For doubles it is Taylor's series, which is exact to the last bit. */
SWI_SPECIALISED V OF(exp_series)(V r) {
    static const double fitted[] = {0.49999994F, 0.166665211F, 0.0416682661F, 0.0083686756F,
                                    0.00138207432F};
    static const double taylor[] = {1.0 / 2,        1.0 / 6,         1.0 / 24,
                                    1.0 / 120,      1.0 / 720,       1.0 / 5040,
                                    1.0 / 40320,    1.0 / 362880,    1.0 / 3628800,
                                    1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    return IS_SINGLE ? OF(polynomial)(r, fitted, SWI_COUNT(fitted))
                     : OF(polynomial)(r, taylor, SWI_COUNT(taylor));
}

SWI_SPECIALISED V OF(exp_reduced)(V r) {
    return MULTIPLY_ADD(MULTIPLY_ADD(OF(exp_series)(r), r, SPLAT(1)), r, SPLAT(1));
}

#ifdef SCALE_OR_ZERO_FLOAT32
/* This gives the same bits as the other form, with one instruction for 2^n. */
SWI_SPECIALISED V OF(exp)(V x) {
    OF(bits) exponent;
    V r = OF(reduce_exp)(LESSER(SPLAT(EXP_OVERFLOW), x), 2 * EXPONENT_BIAS, &exponent);
    V n = (V)exponent - SPLAT(EXP_ROUNDER + 2 * EXPONENT_BIAS);
    return OF(SCALE_OR_ZERO)(OF(exp_reduced)(r), n, SPLAT(2 - 2 * EXPONENT_BIAS));
}
#else
/* 2^n is applied in two halves, since it may be too large or too small for T when the result is
 * not. At the lower limit the halves are 0, which spares -inf the slow path that some CPUs take
 * when a product underflows. Here and below, the limits let NaN through. */
SWI_SPECIALISED V OF(exp)(V x) {
    OF(bits) both;
    x = GREATER(SPLAT(2 - 2 * EXP_OVERFLOW), LESSER(SPLAT(EXP_OVERFLOW), x));
    V r = OF(reduce_exp)(x, 2 * EXPONENT_BIAS, &both);
    V half = OF(power_of_two)(both >> 1), other = (V)((both << FRACTION_BITS) - (OF(bits))half);
    return OF(exp_reduced)(r) * half * other;
}
#endif

/* Returns e^x for x <= 0, where 2^n is in range unless the result is too small to matter. x is
 * raised to where the exponent is 0, so whatever lies below, -inf too, gives exactly 0. */
SWI_SPECIALISED V OF(exp_nonpositive)(V x) {
    OF(bits) exponent;
    V r = OF(reduce_exp)(GREATER(SPLAT(1 - EXP_OVERFLOW), x), EXPONENT_BIAS, &exponent);
    return OF(exp_reduced)(r) * OF(power_of_two)(exponent);
}

/* Returns 1 / (1 + 2 h), where h = e^-x / 2. Halving keeps the power of two in range, and an e^-x
 * below e^-40 adds nothing to 1. */
SWI_SPECIALISED V OF(sigmoid)(V x) {
    OF(bits) exponent;
    V limited = GREATER(SPLAT(-40), LESSER(SPLAT(EXP_OVERFLOW), -x));
    V r = OF(reduce_exp)(limited, EXPONENT_BIAS - 1, &exponent);
    return 1 / MULTIPLY_ADD(OF(exp_reduced)(r) * OF(power_of_two)(exponent), SPLAT(2), SPLAT(1));
}

/* tanh |x| = m / (m + 2), where m = e^2|x| - 1 = 2^n (e^r - 1) + (2^n - 1) is formed without
 * cancelling. Past 20 the result rounds to 1. */
SWI_SPECIALISED V OF(tanh)(V x) {
    OF(bits) exponent, sign = (OF(bits))x & (OF(bits))SPLAT(-0.0);
    V r = OF(reduce_exp)(2 * LESSER(SPLAT(20), OF(magnitude)(x)), EXPONENT_BIAS, &exponent);
    V power = OF(power_of_two)(exponent);
    V m = MULTIPLY_ADD(MULTIPLY_ADD(OF(exp_series)(r), r * r, r), power, power - 1);
    return (V)((OF(bits))(m / (m + 2)) | sign);
}

/* The chance that a standard normal number is below x.
 *
 * The tail beyond |x| is e^(-x^2 / 2) times a smooth function that falls as 1 / |x|. For floats
 * that is taken as a polynomial in t = 1 / (1 + 5|x| / 16), fitted for the least greatest relative
 * error, 2e-7, on |x| < 13.3, past which the tail is 0. */
SWI_SPECIALISED V OF(normal_distribution)(V x) {
    static const double fit[] = {0.124665286,    0.124860847, 0.109922124,  0.104625466,
                                 -0.00313672998, 0.138930527, -0.135015212, 0.0351477909};
    if (!IS_SINGLE) {
        for (int i = 0; i < LANES; i++)
            x[i] = (T)(erfc(-x[i] * M_SQRT1_2) / 2);
        return x;
    }
    V t = 1 / MULTIPLY_ADD(OF(magnitude)(x), SPLAT(5.0 / 16), SPLAT(1));
    V tail =
        OF(exp_nonpositive)(x * x * SPLAT(-0.5)) * (OF(polynomial)(t, fit, SWI_COUNT(fit)) * t);
    return CHOOSE(x < SPLAT(0), tail, 1 - tail);
}

SWI_SPECIALISED V OF(gelu)(V x) {
    return x * OF(normal_distribution)(x);
}

/* The usual (1 + tanh u) / 2 is sigmoid(2 u), so the usual sqrt(2 / pi) is doubled. */
SWI_SPECIALISED V OF(gelu_tanh)(V x) {
    const double root = 2 * M_2_SQRTPI * M_SQRT1_2;
    return x * OF(sigmoid)(x * MULTIPLY_ADD(x * x, SPLAT(0.044715 * root), SPLAT(root)));
}

SWI_SPECIALISED V OF(silu)(V x) {
    return x * OF(sigmoid)(x);
}

/* Defines the map kernel of a function of vectors. */
#define VECTOR_MAP(name)                                                                           \
    static inline void OF(map_##name)(void *out, const void *const *in, int64_t count) {           \
        const T *from = in[0];                                                                     \
        EACH_VECTOR(count, PUT(out, OF(name)(GET(from))));                                         \
    }
VECTOR_MAP(exp)
VECTOR_MAP(tanh)
VECTOR_MAP(sigmoid)
VECTOR_MAP(gelu)
VECTOR_MAP(gelu_tanh)
VECTOR_MAP(silu)

static void OF(map_leaky_relu)(void *out, const void *const *in, int64_t count) {
    const T *from = in[0];
    V slope = SPLAT(*(const double *)in[1]);
    EACH_VECTOR(count, PUT(out, CHOOSE(GET(from) > SPLAT(0), GET(from), GET(from) * slope)));
}
