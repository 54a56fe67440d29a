/* The definitions for float or double. */
#define KIND FLOAT_KIND
#define PART T

SCALAR T OF(add)(T x, T y) {
    return x + y;
}

SCALAR T OF(sub)(T x, T y) {
    return x - y;
}

SCALAR T OF(mul)(T x, T y) {
    return x * y;
}

SCALAR T OF(div)(T x, T y) {
    return x / y;
}

SCALAR T OF(pow)(T x, T y) {
    return pow(x, y);
}

SCALAR T OF(floor)(T x) {
    return floor(x);
}

SCALAR T OF(ceil)(T x) {
    return ceil(x);
}

SCALAR T OF(round)(T x) {
    return nearbyint(x);
}

SCALAR T OF(trunc)(T x) {
    return trunc(x);
}

SCALAR T OF(erf)(T x) {
    return erf(x);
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

SCALAR T OF(remainder)(T x, T y) {
    T rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* floor(x / y) is one too high when the quotient rounds up to an integer. The remainder is exact,
 * so (x - remainder) / y is the right integer but for a rounding error, which is rounded away. */
SCALAR T OF(floor_divide)(T x, T y) {
    if (y == 0)
        return x / y;
    T rest = fmod(x, y), quotient = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0))
        quotient -= 1;
    if (quotient == 0)
        return copysign((T)0, x / y);
    T whole = floor(quotient);
    return quotient - whole > (T)0.5 ? whole + 1 : whole;
}

#include "kernels/scalars/common.h"
#include "kernels/scalars/inexact.h"
#include "kernels/scalars/ordered.h"

#include "kernels/scalars/loops.h"
#undef KIND
#undef PART
