/* The definitions that bools, integers and floats share. */

C_OPERATOR(bool, lt, <)
C_OPERATOR(bool, le, <=)
C_OPERATOR(bool, gt, >)
C_OPERATOR(bool, ge, >=)

SCALAR T OF(maximum)(T x, T y) {
    T greater = y > x ? y : x;
    return OF(isnan)(y) ? y : greater;
}

SCALAR T OF(minimum)(T x, T y) {
    T lesser = y < x ? y : x;
    return OF(isnan)(y) ? y : lesser;
}

SCALAR T OF(clamp_min)(T x, T least) {
    return OF(maximum)(x, least);
}

SCALAR T OF(clamp_max)(T x, T most) {
    return OF(minimum)(x, most);
}

/* If this called maximum and minimum, gcc would not vectorise it. */
SCALAR T OF(clamp)(T x, T least, T most) {
    T raised = x < least ? least : x, lowered = raised > most ? most : raised;
    return (OF(isnan)(least) | (int)OF(isnan)(most)) ? OF(add)(least, most) : lowered;
}

SCALAR T OF(relu)(T x) {
    return OF(maximum)(x, 0);
}

SCALAR T OF(sign)(T x) {
    return (T)(OF(gt)(x, 0) - OF(lt)(x, 0));
}

SCALAR T OF(conj_physical)(T x) {
    return x;
}
