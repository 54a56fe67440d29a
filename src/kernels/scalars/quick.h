/* Kernels that do with vectors what the plain ones leave to the C library or to scalar division,
 * for an instruction set that fuses multiplication with addition. */
#ifndef SWI_KERNELS_SCALARS_QUICK_H
#define SWI_KERNELS_SCALARS_QUICK_H

#include "kernels/scalars/polynomials.h"
#include "kernels/scalars/real_dtypes.h"

enum {
    GUARDED_BATCH = 256
};

/* The kernel `name`. Its three expressions are in x and, if there are two inputs, y. An element
 * gets `quick` if it is `usual`, and else `slow`; so a batch of usual ones is vectorised. */
#define GUARDED(name, Type, inputs, usual, quick, slow)                                            \
    static void name(void *out, const void *const *in, int64_t count) {                            \
        const Type *a = in[0], *b = in[(inputs)-1];                                                \
        for (int64_t begin = 0, end; begin < count; begin = end) {                                 \
            end = swi_min(count, begin + GUARDED_BATCH);                                           \
            int has_others = 0;                                                                    \
            EACH_PAIR(Type, has_others |= !(usual))                                                \
            if (has_others)                                                                        \
                EACH_PAIR(Type, ((Type *)out)[i] = (usual) ? (quick) : (slow))                     \
            else                                                                                   \
                INDEPENDENT EACH_PAIR(Type, ((Type *)out)[i] = (quick))                            \
        }                                                                                          \
    }
#define EACH_PAIR(Type, statement)                                                                 \
    for (int64_t i = begin; i < end; i++) {                                                        \
        Type x = a[i], y __attribute__((unused)) = b[i];                                           \
        statement;                                                                                 \
    }
#define UNGUARDED(name, quick)                                                                     \
    static void name(void *out, const void *const *in, int64_t count) {                            \
        const float *a = in[0];                                                                    \
        INDEPENDENT for (int64_t i = 0; i < count; i++)((float *)out)[i] = quick(a[i]);            \
    }

/* Rounding can only raise the quotient to the next integer. The remainder for either integer is a
 * multiple of y's last place and no larger than y, so a fused operation gives it exactly. */
#define QUICK_REMAINDERS(DTYPE, Type, most_quotient)                                               \
    SWI_SPECIALISED Type quick_fmod_##DTYPE(Type x, Type y) {                                      \
        Type rest = fma(-trunc(fabs(x) / fabs(y)), fabs(y), fabs(x));                              \
        return copysign(rest + (rest < 0 ? fabs(y) : 0), x);                                       \
    }                                                                                              \
    SWI_SPECIALISED bool is_modest_##DTYPE(Type x, Type y) {                                       \
        return (fabs(x) < fabs(y) * (most_quotient)) & (int)(fabs(y) < (Type)INFINITY);            \
    }                                                                                              \
    GUARDED(map_quick_fmod_##DTYPE, Type, 2, is_modest_##DTYPE(x, y), quick_fmod_##DTYPE(x, y),    \
            fmod_##DTYPE(x, y))                                                                    \
    GUARDED(map_quick_remainder_##DTYPE, Type, 2, is_modest_##DTYPE(x, y),                         \
            floored_rest_##DTYPE(y, quick_fmod_##DTYPE(x, y)), remainder_##DTYPE(x, y))            \
    GUARDED(map_quick_floor_divide_##DTYPE, Type, 2, is_modest_##DTYPE(x, y),                      \
            floored_quotient_##DTYPE(x, y, quick_fmod_##DTYPE(x, y)), floor_divide_##DTYPE(x, y))

SWI_SPECIALISED bool fit_31_bits(int64_t x, int64_t y) {
    return (((uint64_t)x + (1U << 30)) | ((uint64_t)y + (1U << 30))) >> 31 == 0;
}

#define QUICK_DIVISION(name)                                                                       \
    GUARDED(map_quick_##name##_INT64, int64_t, 2, fit_31_bits(x, y),                               \
            name##_INT32((int32_t)x, (int32_t)y), name##_INT64(x, y))

/* clang-format off */
UNGUARDED(map_quick_exp, quick_exp)
UNGUARDED(map_quick_log, quick_log)
UNGUARDED(map_quick_tanh, quick_tanh)
UNGUARDED(map_quick_sigmoid, quick_sigmoid)
UNGUARDED(map_quick_erf, quick_erf)
GUARDED(map_quick_sin, float, 1, is_small_angle(x), quick_sin(x), sin(x))
GUARDED(map_quick_cos, float, 1, is_small_angle(x), quick_cos(x), cos(x))
GUARDED(map_quick_pow, float, 2, is_plain_power(x, y), quick_pow(x, y), pow(x, y))
QUICK_REMAINDERS(FLOAT32, float, 0x1p23F)
QUICK_REMAINDERS(FLOAT64, double, 0x1p52)
QUICK_DIVISION(floor_divide)
QUICK_DIVISION(remainder)

static inline void install_quick_maps(struct swi_map_kernels *table) {
    swi_map_kernel **singles = table->of[SW_FLOAT32], **doubles = table->of[SW_FLOAT64];
    singles[SW_EXP] = map_quick_exp;
    singles[SW_LOG] = map_quick_log;
    singles[SW_TANH] = map_quick_tanh;
    singles[SW_SIGMOID] = map_quick_sigmoid;
    singles[SW_ERF] = map_quick_erf;
    singles[SW_SIN] = map_quick_sin;
    singles[SW_COS] = map_quick_cos;
    singles[SW_POW] = map_quick_pow;
    singles[SW_FMOD] = map_quick_fmod_FLOAT32;
    singles[SW_REMAINDER] = map_quick_remainder_FLOAT32;
    singles[SW_FLOOR_DIVIDE] = map_quick_floor_divide_FLOAT32;
    doubles[SW_FMOD] = map_quick_fmod_FLOAT64;
    doubles[SW_REMAINDER] = map_quick_remainder_FLOAT64;
    doubles[SW_FLOOR_DIVIDE] = map_quick_floor_divide_FLOAT64;
    table->of[SW_INT64][SW_FLOOR_DIVIDE] = map_quick_floor_divide_INT64;
    table->by_number[SW_INT64][SW_FLOOR_DIVIDE] = NULL;
    table->of[SW_INT64][SW_REMAINDER] = map_quick_remainder_INT64;
}
/* clang-format on */

#endif
