/* The template of the kernels whose quick formula holds for most arguments, but not for all. */

#if IS_FLOAT
/* Rounding can only raise the quotient to the next integer. The remainder for either integer is a
 * multiple of y's last place and no larger than y, so a fused operation gives it exactly. */
SWI_SPECIALISED T OF(quick_fmod)(T x, T y) {
    T rest = fma(-trunc(fabs(x) / fabs(y)), fabs(y), fabs(x));
    return copysign(rest + (rest < 0 ? fabs(y) : 0), x);
}

SWI_SPECIALISED bool OF(allows_quick)(sw_op op, T x, T y) {
    if (op == SW_SIN || op == SW_COS)
        return OF(is_small_angle)(x);
    if (op == SW_POW)
        return (fabs(x) < (T)INFINITY) & (int)(fabs(y) < (T)INFINITY);
    T largest_quotient = (T)(sizeof x == sizeof(float) ? 0x1p23 : 0x1p52);
    return (fabs(x) < fabs(y) * largest_quotient) & (int)(fabs(y) < (T)INFINITY);
}

SWI_SPECIALISED T OF(quick)(sw_op op, T x, T y) {
    return op == SW_SIN         ? OF(quick_sin)(x)
           : op == SW_COS       ? OF(quick_cos)(x)
           : op == SW_POW       ? OF(quick_pow)(x, y)
           : op == SW_FMOD      ? OF(quick_fmod)(x, y)
           : op == SW_REMAINDER ? OF(floored_rest)(y, OF(quick_fmod)(x, y))
                                : OF(floored_quotient)(x, y, OF(quick_fmod)(x, y));
}

static void OF(map_quick_log)(void *out, const void *const *in, int64_t count) {
    const T *a = in[0];
    INDEPENDENT for (int64_t i = 0; i < count; i++)((T *)out)[i] = OF(quick_log)(a[i]);
}

static void OF(map_quick_erf)(void *out, const void *const *in, int64_t count) {
    const T *a = in[0];
    INDEPENDENT for (int64_t i = 0; i < count; i++)((T *)out)[i] = OF(quick_erf)(a[i]);
}
#else
/* An int64 that fits 31 bits is divided as an int32, which has a vector form. */
SWI_SPECIALISED bool OF(allows_quick)(sw_op op, T x, T y) {
    (void)op;
    return (((uint64_t)x + (1U << 30)) | ((uint64_t)y + (1U << 30))) >> 31 == 0;
}

SWI_SPECIALISED T OF(quick)(sw_op op, T x, T y) {
    return op == SW_REMAINDER ? remainder_INT32((int32_t)x, (int32_t)y)
                              : floor_divide_INT32((int32_t)x, (int32_t)y);
}
#endif

SWI_SPECIALISED T OF(plain)(sw_op op, T x, T y) {
#if IS_FLOAT
    if (op == SW_SIN || op == SW_COS)
        return op == SW_SIN ? sin(x) : cos(x);
#endif
    return op == SW_POW         ? OF(pow)(x, y)
           : op == SW_FMOD      ? OF(fmod)(x, y)
           : op == SW_REMAINDER ? OF(remainder)(x, y)
                                : OF(floor_divide)(x, y);
}

/* A batch is vectorised if all its elements allow the quick formula. In any other batch each
 * element chooses for itself, so that its result does not depend on its neighbours. */
SWI_SPECIALISED void OF(map_guarded)(sw_op op, T *out, const void *const *in, int64_t count) {
    const T *a = in[0], *b = op == SW_SIN || op == SW_COS ? a : in[1];
    for (int64_t begin = 0, end; begin < count; begin = end) {
        end = swi_min(count, begin + GUARDED_BATCH);
        int has_others = 0;
        for (int64_t i = begin; i < end; i++)
            has_others |= !OF(allows_quick)(op, a[i], b[i]);
        if (has_others) {
            for (int64_t i = begin; i < end; i++)
                out[i] = OF(allows_quick)(op, a[i], b[i]) ? OF(quick)(op, a[i], b[i])
                                                          : OF(plain)(op, a[i], b[i]);
        } else {
            INDEPENDENT for (int64_t i = begin; i < end; i++) out[i] = OF(quick)(op, a[i], b[i]);
        }
    }
}

#undef IS_FLOAT
#undef T
#undef DTYPE
