/* The reducers, as plain loops that each instruction set compiles for itself. */
#ifndef SWI_KERNELS_PORTABLE_REDUCERS_H
#define SWI_KERNELS_PORTABLE_REDUCERS_H

#include "kernels/portable/moments.h"

#define T uint8_t
#define COUNTER uint8_t
#define NAMED(name) name##_UINT8
#include "kernels/portable/fold_template.h"

#define T int32_t
#define COUNTER int32_t
#define NAMED(name) name##_INT32
#include "kernels/portable/fold_template.h"

#define T int64_t
#define COUNTER int64_t
#define WRAPPING uint64_t
#define NAMED(name) name##_INT64
#include "kernels/portable/fold_template.h"

#define T float
#define COUNTER int32_t
#define NAMED(name) name##_FLOAT32
#include "kernels/portable/fold_template.h"

#define T double
#define COUNTER int64_t
#define NAMED(name) name##_FLOAT64
#include "kernels/portable/fold_template.h"

#define T float _Complex
#define UNORDERED
#define NAMED(name) name##_COMPLEX64
#include "kernels/portable/fold_template.h"

#define T double _Complex
#define UNORDERED
#define NAMED(name) name##_COMPLEX128
#include "kernels/portable/fold_template.h"

/* X(fold, dtype, the family of its functions, their suffix, their first argument) */
#define TYPED(X, fold, dtype, family) X(fold, dtype, family, _##dtype, SWI_FOLD_##fold)
#define EXTREMES(X, dtype)                                                                         \
    TYPED(X, MAX, dtype, fold)                                                                     \
    TYPED(X, MIN, dtype, fold)                                                                     \
    TYPED(X, ARGMAX, dtype, search)                                                                \
    TYPED(X, ARGMIN, dtype, search)
#define FLOATING(X, dtype)                                                                         \
    TYPED(X, SUM, dtype, fold)                                                                     \
    TYPED(X, PRODUCT, dtype, fold)                                                                 \
    TYPED(X, SQUARES, dtype, fold)                                                                 \
    X(MOMENTS, dtype, moments, , SW_##dtype)                                                       \
    EXTREMES(X, dtype)

/* Those that gain from wider vectors, and those that only the portable set compiles. */
#define VECTOR_REDUCERS(X)                                                                         \
    EXTREMES(X, UINT8)                                                                             \
    EXTREMES(X, INT32)                                                                             \
    EXTREMES(X, INT64)                                                                             \
    TYPED(X, SUM, INT64, fold)                                                                     \
    FLOATING(X, FLOAT32)                                                                           \
    FLOATING(X, FLOAT64)
#define OTHER_REDUCERS(X)                                                                          \
    TYPED(X, PRODUCT, INT64, fold)                                                                 \
    TYPED(X, SUM, COMPLEX64, fold)                                                                 \
    TYPED(X, SUM, COMPLEX128, fold)                                                                \
    TYPED(X, PRODUCT, COMPLEX64, fold)                                                             \
    TYPED(X, PRODUCT, COMPLEX128, fold)

#define DEFINE_REDUCER(fold, dtype, family, suffix, constant)                                      \
    static void fold##_##dtype##_along(void *restrict partials, const swi_block *block) {          \
        family##_along##suffix(constant, partials, block);                                         \
    }                                                                                              \
    static void fold##_##dtype##_across(void *restrict partials, const swi_block *block) {         \
        family##_across##suffix(constant, partials, block);                                        \
    }                                                                                              \
    static void fold##_##dtype##_merge(void *restrict partials, const void *restrict others,       \
                                       int64_t width) {                                            \
        family##_merge##suffix(constant, partials, others, width);                                 \
    }

#define INSTALL_REDUCER(fold, dtype, ...)                                                          \
    kernels->reducers[SWI_FOLD_##fold][SW_##dtype] =                                               \
        (swi_reducer){fold##_##dtype##_along, fold##_##dtype##_across, fold##_##dtype##_merge};

#endif
