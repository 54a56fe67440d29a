/* Vectors of T, and the functions of them that the dense layers need. dense.h includes it. */

typedef T OF(vector) __attribute__((vector_size(VECTOR_BYTES)));
typedef BITS OF(bits) __attribute__((vector_size(VECTOR_BYTES)));

#define V OF(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))
#define ALL(x) ((T)(x) - (V){0})
#define IS_SINGLE (sizeof(T) == 4)

/* `count` is from 1 to LANES. The other lanes are read as 0, and not written. */
SWI_SPECIALISED V OF(load)(const T *from, int64_t count) {
    V x = {0};
    if (count == LANES)
        memcpy(&x, from, sizeof x);
    else
        LOAD_PART(x, from, count * (int64_t)sizeof(T));
    return x;
}

SWI_SPECIALISED void OF(store)(T *to, V x, int64_t count) {
    if (count == LANES)
        memcpy(to, &x, sizeof x);
    else
        STORE_PART(to, x, count * (int64_t)sizeof(T));
}

#define CHOOSE(condition, a, b) OF(choose)((OF(bits))(condition), a, b)
SWI_SPECIALISED V OF(choose)(OF(bits) condition, V a, V b) {
    return (V)((condition & (OF(bits))a) | (~condition & (OF(bits))b));
}

SWI_SPECIALISED OF(bits) OF(lane_numbers)(void) {
    static const BITS numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    OF(bits) first;
    memcpy(&first, numbers, sizeof first);
    return first;
}

/* Keeps the first `count` lanes, and fills the others. */
SWI_SPECIALISED V OF(pad)(V x, int64_t count, T filling) {
    return count == LANES ? x : CHOOSE(OF(lane_numbers)() < (BITS)count, x, ALL(filling));
}

SWI_SPECIALISED V OF(negative_magnitude)(V x) {
    return (V)((OF(bits))x | (OF(bits))ALL(-0.0));
}

/* Swaps each lane with the one whose number differs in that bit. */
SWI_SPECIALISED V OF(swap)(V x, int bit) {
#ifdef __clang__
    V swapped = x;
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        swapped[i] = x[i ^ bit];
    return swapped;
#else
    return __builtin_shuffle(x, OF(lane_numbers)() ^ (BITS)bit);
#endif
}

/* The sum or the greatest of the lanes. */
SWI_SPECIALISED T OF(fold)(V x, bool adds) {
#pragma GCC unroll 4
    for (int bit = LANES / 2; bit > 0; bit /= 2)
        x = adds ? x + OF(swap)(x, bit) : (V)GREATER(x, OF(swap)(x, bit));
    return x[0];
}

SWI_SPECIALISED T OF(log)(T x) {
    return (T)(IS_SINGLE ? logf((float)x) : log((double)x));
}

SWI_SPECIALISED T OF(sqrt)(T x) {
    return (T)(IS_SINGLE ? sqrtf((float)x) : sqrt((double)x));
}

/* For x <= 0, writes e^x as 2^n (1 + q), and returns q and 2^n.
 *
 * With n the integer nearest to x / ln 2, r = x - n ln 2 lies within 0.35 of 0, where Taylor's
 * series for q = e^r - 1 is exact to the last bit after 7 terms, or 13 for a double. ln 2 is taken
 * in two parts, the first so short that its product with n is exact. Adding 1.5 * 2^digits rounds n
 * and leaves it in the low bits, from where it is shifted into an exponent. x is first raised to
 * where that exponent is 0, so whatever lies below, -inf too, gives exactly 0. NaN stays NaN. */
SWI_SPECIALISED V OF(split_exp)(V x, V *power) {
    static const double inverse_factorials[] = {1.0,
                                                1.0 / 2,
                                                1.0 / 6,
                                                1.0 / 24,
                                                1.0 / 120,
                                                1.0 / 720,
                                                1.0 / 5040,
                                                1.0 / 40320,
                                                1.0 / 362880,
                                                1.0 / 3628800,
                                                1.0 / 39916800,
                                                1.0 / 479001600,
                                                1.0 / 6227020800};
    const double ln2_head = 355.0 / 512, ln2_tail = -2.1219444005469058277e-4;
    const V rounder = ALL(IS_SINGLE ? 0x1.8p23 + 127 : 0x1.8p52 + 1023);
    x = GREATER(ALL(IS_SINGLE ? -88 : -709), x);
    V rounded = MULTIPLY_ADD(x, ALL(M_LOG2E), rounder), n = rounded - rounder;
    V r = MULTIPLY_ADD(n, ALL(-ln2_tail), MULTIPLY_ADD(n, ALL(-ln2_head), x));
    V series = ALL(inverse_factorials[IS_SINGLE ? 6 : 12]);
#pragma GCC unroll 12
    for (int k = IS_SINGLE ? 5 : 11; k >= 0; k--)
        series = MULTIPLY_ADD(series, r, ALL(inverse_factorials[k]));
    *power = (V)((OF(bits))rounded << (IS_SINGLE ? 23 : 52));
    return series * r;
}

/* For x <= 0. */
SWI_SPECIALISED V OF(exp)(V x) {
    V power, q = OF(split_exp)(x, &power);
    return MULTIPLY_ADD(power, q, power);
}

SWI_SPECIALISED V OF(sigmoid)(V x) {
    V small = OF(exp)(OF(negative_magnitude)(x));
    return CHOOSE(x < ALL(0), small, ALL(1)) / (1 + small);
}

/* With m = e^(-2|x|) - 1, which keeps its digits near 0, tanh(-|x|) is m / (2 + m). */
SWI_SPECIALISED V OF(tanh)(V x) {
    V power, q = OF(split_exp)(2 * OF(negative_magnitude)(x), &power);
    V m = MULTIPLY_ADD(power, q, power - 1), negative = m / (2 + m);
    return CHOOSE(x < ALL(0), negative, -negative);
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
    V t = 1 / MULTIPLY_ADD(OF(negative_magnitude)(x), ALL(-5.0 / 16), ALL(1)), sum = ALL(fit[7]);
#pragma GCC unroll 7
    for (int k = 6; k >= 0; k--)
        sum = MULTIPLY_ADD(sum, t, ALL(fit[k]));
    V tail = OF(exp)(x * x * ALL(-0.5)) * (sum * t);
    return CHOOSE(x < ALL(0), tail, 1 - tail);
}
