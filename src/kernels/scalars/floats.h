/* The definitions for float or double. */
#define KIND FLOAT_KIND
#define PART T

C_OPERATOR(T, add, +)
C_OPERATOR(T, sub, -)
C_OPERATOR(T, mul, *)
C_OPERATOR(T, div, /)

SCALAR T OF(abs)(T x) {
    return fabs(x);
}

SCALAR T OF(pow)(T x, T y) {
    return pow(x, y);
}

C_FUNCTION(floor)
C_FUNCTION(ceil)
C_FUNCTION(trunc)
C_FUNCTION(erf)

SCALAR T OF(round)(T x) {
    return nearbyint(x);
}

SCALAR bool OF(isnan)(T x) {
    return isnan(x);
}

SCALAR bool OF(isinf)(T x) {
    return fabs(x) == (T)INFINITY;
}

SCALAR bool OF(isfinite)(T x) {
    return fabs(x) < (T)INFINITY;
}

SCALAR T OF(trunc_divide)(T x, T y) {
    return trunc(x / y);
}

SCALAR T OF(fmod)(T x, T y) {
    return fmod(x, y);
}

/* The two functions that take `rest` need it to be fmod(x, y). */
SCALAR T OF(floored_rest)(T y, T rest) {
    return ((rest != 0) & ((rest < 0) != (y < 0))) ? rest + y : rest;
}

SCALAR T OF(remainder)(T x, T y) {
    return OF(floored_rest)(y, fmod(x, y));
}

/* floor(x / y) is one too high when the quotient rounds up to an integer. The remainder is exact,
 * so (x - remainder) / y is the right integer but for a rounding error, which is rounded away. A
 * result of 0 has the sign of the exact quotient, as any other does. */
SCALAR T OF(floored_quotient)(T x, T y, T rest) {
    T quotient = (x - rest) / y - (T)((rest != 0) & ((rest < 0) != (y < 0)));
    T whole = floor(quotient);
    return copysign(whole + (T)(quotient - whole > (T)0.5), x * copysign((T)1, y));
}

SCALAR T OF(floor_divide)(T x, T y) {
    return y == 0 ? x / y : OF(floored_quotient)(x, y, fmod(x, y));
}

#include "kernels/scalars/common.h"
#include "kernels/scalars/inexact.h"
#include "kernels/scalars/ordered.h"

#include "kernels/scalars/loops.h"
#undef KIND
#undef PART
