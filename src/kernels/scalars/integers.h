/* The definitions for an integer dtype or bool. Arithmetic wraps, so it is done in the unsigned
 * type WRAPPING. */
#define PART T

SCALAR T OF(add)(T x, T y) {
    return (T)((WRAPPING)x + (WRAPPING)y);
}

SCALAR T OF(sub)(T x, T y) {
    return (T)((WRAPPING)x - (WRAPPING)y);
}

SCALAR T OF(mul)(T x, T y) {
    return (T)((WRAPPING)x * (WRAPPING)y);
}

SCALAR T OF(neg)(T x) {
    return OF(sub)(0, x);
}

SCALAR bool OF(is_negative)(T x) {
    return (x < 1) & (x != 0);
}

SCALAR T OF(abs)(T x) {
    return OF(is_negative)(x) ? OF(neg)(x) : x;
}

SCALAR T OF(floor)(T x) {
    return x;
}

SCALAR T OF(ceil)(T x) {
    return x;
}

SCALAR T OF(round)(T x) {
    return x;
}

SCALAR T OF(trunc)(T x) {
    return x;
}

SCALAR bool OF(isnan)(T x) {
    (void)x;
    return false;
}

SCALAR bool OF(isinf)(T x) {
    (void)x;
    return false;
}

SCALAR bool OF(isfinite)(T x) {
    (void)x;
    return true;
}

/* The CPU traps on dividing the least integer by -1. It traps on 0 too, which has been refused,
 * unless another thread has written one since. */
SCALAR bool OF(may_trap)(T y) {
    return (y == 0) | (OF(is_negative)(y) & (y == (T)-1));
}

/* No CPU divides vectors of integers, but a float with digits to spare gives the same quotient. */
SCALAR T OF(trunc_divide)(T x, T y) {
    T divisor = (T)(y + (OF(may_trap)(y) ? 2 : 0)), quotient;
    if (sizeof x <= 2)
        quotient = (T)(int32_t)((float)x / (float)divisor);
    else
        quotient = sizeof x == 4 ? (T)((double)x / (double)divisor) : (T)(x / divisor);
    return OF(may_trap)(y) ? OF(neg)(quotient) : quotient;
}

SCALAR T OF(fmod)(T x, T y) {
    return OF(sub)(x, OF(mul)(OF(trunc_divide)(x, y), y));
}

/* Up to 16 bits, moving x by a half puts the quotient so far from any integer that a product with a
 * rounded reciprocal floors as it should, and a loop with one divisor divides only once. */
SCALAR T OF(floor_divide)(T x, T y) {
    if (sizeof x <= 2) {
        float divisor = (float)(y + (y == 0)); /* This avoids 0 without a branch. */
        return (T)(int32_t)floor(((float)x + copysign(0.5F, divisor)) * (1 / divisor));
    }
    bool is_rounded_up = (OF(fmod)(x, y) != 0) & (int)OF(is_negative)(x ^ y);
    return OF(sub)(OF(trunc_divide)(x, y), is_rounded_up);
}

SCALAR T OF(remainder)(T x, T y) {
    return OF(sub)(x, OF(mul)(OF(floor_divide)(x, y), y));
}

/* The power is found by squaring. A negative power is a fraction, and so 0, unless the base is 1 or
 * -1. */
SCALAR T OF(pow)(T x, T y) {
    if (OF(is_negative)(y))
        return OF(abs)(x) != 1 ? 0 : y & 1 ? x : 1;
    T power = 1;
    for (WRAPPING rest = (WRAPPING)y; rest; rest >>= 1, x = OF(mul)(x, x))
        power = rest & 1 ? OF(mul)(power, x) : power;
    return power;
}

SCALAR T OF(bitwise_not)(T x) {
    return (T)(KIND(!x, ~x, , ));
}

C_OPERATOR(T, bitwise_and, &)
C_OPERATOR(T, bitwise_or, |)
C_OPERATOR(T, bitwise_xor, ^)

/* A negative shift counts as a huge one. */
SCALAR T OF(bitwise_left_shift)(T x, T y) {
    return (WRAPPING)y < 8 * sizeof x ? (T)((WRAPPING)x << y) : 0;
}

SCALAR T OF(bitwise_right_shift)(T x, T y) {
    return (T)((WRAPPING)y < 8 * sizeof x ? x >> y : -OF(is_negative)(x));
}

SCALAR bool OF(logical_not)(T x) {
    return !x;
}

C_OPERATOR(bool, logical_and, &)
C_OPERATOR(bool, logical_or, |)
C_OPERATOR(bool, logical_xor, ^)

#include "kernels/scalars/common.h"
#include "kernels/scalars/ordered.h"

#include "kernels/scalars/loops.h"
#undef PART
