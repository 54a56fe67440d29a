/* The definitions that are the same for every dtype. */

C_OPERATOR(bool, eq, ==)
C_OPERATOR(bool, ne, !=)

SCALAR T OF(where)(uint8_t condition, T x, T y) {
    return condition ? x : y;
}

SCALAR T OF(masked_fill)(T x, uint8_t mask, T value) {
    return mask ? value : x;
}

SCALAR T OF(square)(T x) {
    return OF(mul)(x, x);
}

SCALAR T OF(cube)(T x) {
    return OF(mul)(OF(square)(x), x);
}

SCALAR T OF(add_scaled)(T x, T y, T alpha) {
    return OF(add)(x, OF(mul)(y, alpha));
}

SCALAR T OF(sub_scaled)(T x, T y, T alpha) {
    return OF(sub)(x, OF(mul)(y, alpha));
}
