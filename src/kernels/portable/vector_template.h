/* The template of the basic operations on vectors. BITS is the unsigned integer of T's size. */

typedef T V __attribute__((vector_size(VECTOR_BYTES)));
typedef BITS OF(bits) __attribute__((vector_size(VECTOR_BYTES)));

SWI_SPECIALISED V OF(load)(const T *from) {
    V x;
    memcpy(&x, from, sizeof x);
    return x;
}

SWI_SPECIALISED void OF(store)(T *to, V x) {
    memcpy(to, &x, sizeof x);
}

/* These two move `count` elements, from 1 to LANES. The other lanes are read as 0. */
SWI_SPECIALISED V OF(load_part)(const T *from, int64_t count) {
    V x = {0};
    if (count == LANES)
        return OF(load)(from);
    LOAD_PART(x, from, count * (int64_t)sizeof(T));
    return x;
}

SWI_SPECIALISED void OF(store_part)(T *to, V x, int64_t count) {
    if (count == LANES)
        OF(store)(to, x);
    else
        STORE_PART(to, x, count * (int64_t)sizeof(T));
}

/* Runs the statement for each vector of a run: the `n` elements from `i`, where `n` is a constant
 * in all but the last. */
#define EACH_VECTOR(count, ...)                                                                    \
    do {                                                                                           \
        int64_t i = 0;                                                                             \
        for (const int64_t n = LANES; i + n <= (count); i += n) {                                  \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        if (i < (count)) {                                                                         \
            const int64_t n = (count)-i;                                                           \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)
#define GET(pointer) OF(load_part)((const T *)(pointer) + i, n)
#define PUT(pointer, x) OF(store_part)((T *)(pointer) + i, x, n)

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
    return count == LANES ? x : CHOOSE(OF(lane_numbers)() < (BITS)count, x, SPLAT(filling));
}

SWI_SPECIALISED V OF(magnitude)(V x) {
    return (V)((OF(bits))x & ~(OF(bits))SPLAT(-0.0));
}

/* The terms start with the constant one. */
SWI_SPECIALISED V OF(polynomial)(V x, const double *terms, int count) {
    V sum = SPLAT(terms[count - 1]);
    UNROLLED for (int k = count - 2; k >= 0; k--) sum = MULTIPLY_ADD(sum, x, SPLAT(terms[k]));
    return sum;
}

/* Returns the lanes that the indices name, where those of `b` follow those of `a`. */
SWI_SPECIALISED V OF(shuffle)(V a, V b, OF(bits) indices) {
#ifdef __clang__
    V shuffled = a;
    UNROLLED for (int i = 0; i < LANES; i++) shuffled[i] =
        (indices[i] < LANES ? a : b)[indices[i] % LANES];
    return shuffled;
#else
    return __builtin_shuffle(a, b, indices);
#endif
}

/* Swaps each lane with the one whose number differs in that bit. */
SWI_SPECIALISED V OF(swap)(V x, int bit) {
    return OF(shuffle)(x, x, OF(lane_numbers)() ^ (BITS)bit);
}

/* Returns the sum or the greatest of the lanes. */
SWI_SPECIALISED T OF(fold)(V x, bool adds) {
#pragma GCC unroll 4
    for (int bit = LANES / 2; bit > 0; bit /= 2)
        x = adds ? x + OF(swap)(x, bit) : (V)GREATER(x, OF(swap)(x, bit));
    return x[0];
}
