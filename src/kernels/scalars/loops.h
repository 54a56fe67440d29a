/* One dtype's kernels, from its definitions. OF(install) puts them in a table. */

#define LOOP(name, Out, A, B, C, ...)                                                              \
    static void OF(map_##name)(void *out, const void *const *in, int64_t count) {                  \
        const A *a = in[0];                                                                        \
        const B *b = in[1];                                                                        \
        const C *c = in[2];                                                                        \
        (void)b, (void)c;                                                                          \
        INDEPENDENT for (int64_t i = 0; i < count; i++)((Out *)out)[i] =                           \
            (Out)(NORMAL(OF(name)(__VA_ARGS__)));                                                  \
    }
#define UNARY(NAME, name, dtypes, result, summary)                                                 \
    IF_##dtypes(LOOP(name, TYPE_##result, T, T, T, NORMAL(a[i])))
#define BINARY(NAME, name, dtypes, result, summary)                                                \
    IF_##dtypes(LOOP(name, TYPE_##result, T, T, T, NORMAL(a[i]), NORMAL(b[i])))
#define TERNARY(name, A, B) LOOP(name, T, A, B, T, NORMAL(a[i]), NORMAL(b[i]), NORMAL(c[i]))
#define SLOT(NAME, name, dtypes, ...) IF_##dtypes(row[SW_##NAME] = OF(map_##name);)

/* These operations often meet one number for a whole run, and are quick enough to notice. */
#define BY_NUMBER_OPS(X)                                                                           \
    X(ADD, add, NUMBERS, SAME)                                                                     \
    X(SUB, sub, NUMBERS, SAME)                                                                     \
    X(MUL, mul, NUMBERS, SAME)                                                                     \
    X(DIV, div, FLOATS, SAME)                                                                      \
    X(FLOOR_DIVIDE, floor_divide, INTEGERS, SAME)                                                  \
    X(MAXIMUM, maximum, FLOATS, SAME)                                                              \
    X(MINIMUM, minimum, FLOATS, SAME)                                                              \
    X(EQ, eq, REALS, TRUTH)                                                                        \
    X(NE, ne, REALS, TRUTH)                                                                        \
    X(LT, lt, REALS, TRUTH)                                                                        \
    X(GT, gt, REALS, TRUTH)
#define BY_NUMBER(NAME, name, dtypes, result)                                                      \
    IF_##dtypes(                                                                                   \
        static void OF(by_number_##name)(void *out, const void *const *in, int64_t count) {        \
            const T *a = in[0], number = *(const T *)in[1];                                        \
            INDEPENDENT for (int64_t i = 0; i < count; i++)((TYPE_##result *)out)[i] =             \
                OF(name)(a[i], number);                                                            \
        })
#define BY_NUMBER_SLOT(NAME, name, dtypes, result)                                                 \
    IF_##dtypes(table->by_number[OF(SW)][SW_##NAME] = OF(by_number_##name);)

/* clang-format off */
SW_UNARY_OPS(UNARY)
SW_BINARY_OPS(BINARY)
BY_NUMBER_OPS(BY_NUMBER)
TERNARY(where, uint8_t, T)
TERNARY(masked_fill, T, uint8_t)
TERNARY(add_scaled, T, T)
IF_NUMBERS(TERNARY(sub_scaled, T, T))
IF_REALS(TERNARY(clamp, T, T))
IF_REALS(LOOP(cube, T, T, T, T, a[i]))
IF_FLOATS(LOOP(inverse_square, T, T, T, T, a[i]))
IF_INEXACT(LOOP(isclose, uint8_t, T, T, swi_tolerance, a[i], b[i], *c))

static void OF(install)(swi_map_kernels *table) {
    swi_map_kernel **row = table->of[OF(SW)];
    SW_UNARY_OPS(SLOT)
    SW_BINARY_OPS(SLOT)
    BY_NUMBER_OPS(BY_NUMBER_SLOT)
    SLOT(WHERE, where, ALL, )
    SLOT(MASKED_FILL, masked_fill, ALL, )
    SLOT(ADD_SCALED, add_scaled, ALL, )
    SLOT(SUB_SCALED, sub_scaled, NUMBERS, )
    SLOT(CLAMP, clamp, REALS, )
    IF_REALS(row[SWI_CUBE] = OF(map_cube);)
    IF_FLOATS(row[SWI_INVERSE_SQUARE] = OF(map_inverse_square);)
    IF_INEXACT(row[SWI_ISCLOSE] = OF(map_isclose);)
}
/* clang-format on */

#undef DTYPE
#undef T
