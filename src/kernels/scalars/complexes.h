/* The definitions for a complex dtype, whose parts are of type PART. */
#define KIND COMPLEX_KIND

SCALAR T OF(from_parts)(PART real, PART imaginary) {
    return __builtin_complex(real, imaginary);
}

C_OPERATOR(T, add, +)
C_OPERATOR(T, sub, -)

/* C's own product tries to rescue infinities from NaN, and PyTorch's does not. */
SCALAR T OF(mul)(T x, T y) {
    PART a = creal(x), b = cimag(x), c = creal(y), d = cimag(y);
    return OF(from_parts)(a * c - b * d, a * d + b * c);
}

/* Smith's method: dividing through by the divisor's larger part avoids squaring it. */
SCALAR T OF(div)(T x, T y) {
    PART a = creal(x), b = cimag(x), c = creal(y), d = cimag(y);
    if (y == 0)
        return OF(from_parts)(a / fabs(c), b / fabs(d));
    if (fabs(c) >= fabs(d)) {
        PART ratio = d / c, scale = 1 / (c + d * ratio);
        return OF(from_parts)((a + b * ratio) * scale, (b - a * ratio) * scale);
    }
    PART ratio = c / d, scale = 1 / (d + c * ratio);
    return OF(from_parts)((a * ratio + b) * scale, (b * ratio - a) * scale);
}

/* The squares of floats cannot overflow a double. As for hypot, an infinite part outweighs NaN. */
SCALAR PART OF(abs)(T x) {
    if (sizeof(PART) == sizeof(double)) /* NOLINT(misc-redundant-expression): a template */
        return fabs(x);
    double a = creal(x), b = cimag(x);
    bool is_infinite = (fabs(creal(x)) == INFINITY) | (int)(fabs(cimag(x)) == INFINITY);
    return is_infinite ? INFINITY : (PART)sqrt(a * a + b * b);
}

SCALAR T OF(pow)(T x, T y) {
    return y == 0 ? 1 : pow(x, y);
}

SCALAR T OF(conj_physical)(T x) {
    return OF(from_parts)(creal(x), -cimag(x));
}

SCALAR bool OF(isnan)(T x) {
    return isnan(creal(x)) || isnan(cimag(x));
}

SCALAR bool OF(isinf)(T x) {
    return isinf(creal(x)) || isinf(cimag(x));
}

SCALAR bool OF(isfinite)(T x) {
    return isfinite(creal(x)) && isfinite(cimag(x));
}

#include "kernels/scalars/common.h"
#include "kernels/scalars/inexact.h"

#include "kernels/scalars/loops.h"
#undef KIND
#undef PART
