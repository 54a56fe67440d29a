/* The definitions that floats and complex numbers share. */

SCALAR T OF(neg)(T x) {
    return -x;
}

SCALAR T OF(reciprocal)(T x) {
    return OF(div)(1, x);
}

SCALAR T OF(inverse_square)(T x) {
    return OF(reciprocal)(OF(mul)(x, x));
}

C_FUNCTION(sqrt)
C_FUNCTION(exp)
C_FUNCTION(log)
C_FUNCTION(sin)
C_FUNCTION(cos)
C_FUNCTION(tanh)

SCALAR T OF(rsqrt)(T x) {
    return OF(reciprocal)(sqrt(x));
}

SCALAR T OF(sigmoid)(T x) {
    return OF(reciprocal)(1 + exp(-x));
}

SCALAR bool OF(isclose)(T x, T y, swi_tolerance tolerance) {
    PART error = fabs(x - y), allowed = (PART)tolerance.atol + fabs((PART)tolerance.rtol * y);
    return x == y || (tolerance.equal_nan && OF(isnan)(x) && OF(isnan)(y)) ||
           (error < (PART)INFINITY && error <= allowed);
}
