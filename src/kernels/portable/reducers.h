/* The reducers, as plain loops that each instruction set compiles for itself. */
#ifndef SWI_KERNELS_PORTABLE_REDUCERS_H
#define SWI_KERNELS_PORTABLE_REDUCERS_H

#include "kernels/portable/moments.h"
#include "kernels/template.h"

#define DTYPE UINT8
#define T uint8_t
#define COUNTER uint8_t
#include "kernels/portable/fold_template.h"

#define DTYPE INT8
#define T int8_t
#define COUNTER uint8_t
#include "kernels/portable/fold_template.h"

#define DTYPE INT16
#define T int16_t
#define COUNTER int16_t
#include "kernels/portable/fold_template.h"

#define DTYPE INT32
#define T int32_t
#define COUNTER int32_t
#include "kernels/portable/fold_template.h"

#define DTYPE INT64
#define T int64_t
#define COUNTER int64_t
#define WRAPPING uint64_t
#include "kernels/portable/fold_template.h"

#define DTYPE FLOAT32
#define T float
#define COUNTER int32_t
#include "kernels/portable/fold_template.h"

#define DTYPE FLOAT64
#define T double
#define COUNTER int64_t
#include "kernels/portable/fold_template.h"

#define DTYPE COMPLEX64
#define T float _Complex
#define COUNTER int64_t
#define UNORDERED
#include "kernels/portable/fold_template.h"

#define DTYPE COMPLEX128
#define T double _Complex
#define COUNTER int64_t
#define UNORDERED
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
    X(MOMENTS, dtype, moments, , SW_##dtype)

/* These three lists have the reducers that gain from any wider vectors, those that gain up to
 * SUM_BYTES, and the rest. */
#define COMPARING_REDUCERS(X)                                                                      \
    EXTREMES(X, UINT8)                                                                             \
    EXTREMES(X, INT8)                                                                              \
    EXTREMES(X, INT16)                                                                             \
    EXTREMES(X, INT32)                                                                             \
    EXTREMES(X, INT64)                                                                             \
    EXTREMES(X, FLOAT32)                                                                           \
    EXTREMES(X, FLOAT64)
#define ADDING_REDUCERS(X)                                                                         \
    TYPED(X, SUM, INT64, fold)                                                                     \
    FLOATING(X, FLOAT32)                                                                           \
    FLOATING(X, FLOAT64)
#define OTHER_REDUCERS(X)                                                                          \
    TYPED(X, PRODUCT, INT64, fold)                                                                 \
    TYPED(X, SUM, COMPLEX64, fold)                                                                 \
    TYPED(X, SUM, COMPLEX128, fold)                                                                \
    TYPED(X, PRODUCT, COMPLEX64, fold)                                                             \
    TYPED(X, PRODUCT, COMPLEX128, fold)

/* A search along runs builds on the kernel of its extreme. */
#define HELPER_fold(fold, dtype)
#define HELPER_moments(fold, dtype)
#define HELPER_search(fold, dtype) EXTREME_OF_##fold(dtype),
#define EXTREME_OF_ARGMAX(dtype) MAX_##dtype##_along
#define EXTREME_OF_ARGMIN(dtype) MIN_##dtype##_along

#define DEFINE_REDUCER(fold, dtype, family, suffix, constant)                                      \
    SWI_OUT_OF_LINE void fold##_##dtype##_along(void *restrict partials, const swi_block *block) { \
        family##_along##suffix(constant, HELPER_##family(fold, dtype) partials, block);            \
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
        (swi_reducer){.along = fold##_##dtype##_along,                                             \
                      .across = fold##_##dtype##_across,                                           \
                      .merge = fold##_##dtype##_merge};

#endif
