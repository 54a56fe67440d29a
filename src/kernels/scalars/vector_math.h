/* The kernels that call SLEEF, for float or double. The includer also defines VECTOR_BYTES, and
 * SLEEF_NAME(function, accuracy) as the name of the symbol. Without SLEEF they pass the work on to
 * the portable kernels.
 *
 * The symbols are the "finz" ones. The plain sine and cosine choose their method by the largest
 * element of a vector, so their results would depend on where the threads cut a run. */

typedef T OF(vector) __attribute__((vector_size(VECTOR_BYTES)));

SWI_SPECIALISED OF(vector)
    OF(call)(swi_any_function *function, sw_op op, OF(vector) x, OF(vector) y) {
    if (op == SW_POW)
        return ((OF(vector)(*)(OF(vector), OF(vector)))function)(x, y);
    OF(vector) (*unary)(OF(vector)) = (OF(vector)(*)(OF(vector)))function;
    return op == SW_SIGMOID ? 1 / (1 + unary(-x)) : unary(x);
}

/* Computes up to one vector. What is missing is padded, so that the last elements of a run get the
 * same results as the others. */
SWI_SPECIALISED void OF(map_vector)(swi_any_function *function, sw_op op, T *out, const T *a,
                                    const T *b, size_t nbytes) {
    OF(vector) x = {0}, y = {0};
    memcpy(&x, a, nbytes);
    memcpy(&y, b, nbytes);
    OF(vector) result = OF(call)(function, op, x, y);
    memcpy(out, &result, nbytes);
}

SWI_SPECIALISED void OF(map_vectors)(swi_sleef_symbol *symbol, sw_op op, T *out,
                                     const void *const *in, int64_t count) {
    swi_any_function *function = swi_sleef_function(symbol);
    if (!function) {
        swi_kernels_at(0)->maps->of[JOIN(SW, DTYPE)][op](out, in, count);
        return;
    }
    const T *a = in[0], *b = in[op == SW_POW];
    int64_t i = 0;
    for (int64_t lanes = VECTOR_BYTES / sizeof(T); i + lanes <= count; i += lanes)
        OF(map_vector)(function, op, out + i, a + i, b + i, VECTOR_BYTES);
    if (i < count)
        OF(map_vector)(function, op, out + i, a + i, b + i, (size_t)(count - i) * sizeof(T));
}

/* X(operation, SLEEF's function, its error bound in tenths of an ULP) */
#define SLEEF_OPS(X)                                                                               \
    X(EXP, "exp", "10")                                                                            \
    X(LOG, "log", "10")                                                                            \
    X(SIN, "sin", "35")                                                                            \
    X(COS, "cos", "35")                                                                            \
    X(TANH, "tanh", "35")                                                                          \
    X(SIGMOID, "exp", "10")                                                                        \
    X(ERF, "erf", "10")                                                                            \
    X(POW, "pow", "10")

#define KERNEL(NAME, function, accuracy)                                                           \
    static void OF(sleef_##NAME)(void *out, const void *const *in, int64_t count) {                \
        static swi_sleef_symbol symbol = {SLEEF_NAME(function, accuracy)};                         \
        OF(map_vectors)(&symbol, SW_##NAME, out, in, count);                                       \
    }
SLEEF_OPS(KERNEL)

#define SLOT(NAME, ...) table->of[JOIN(SW, DTYPE)][SW_##NAME] = OF(sleef_##NAME);
static void OF(install_sleef)(struct swi_map_kernels *table) {
    SLEEF_OPS(SLOT)
}

#undef KERNEL
#undef SLOT
#undef SLEEF_NAME
#undef DTYPE
#undef T
