/* The direct conversions, as plain loops that each instruction set compiles for itself. Every other
 * pair of dtypes goes through int64, float32 or float64. */
#ifndef SWI_KERNELS_PORTABLE_CONVERSIONS_H
#define SWI_KERNELS_PORTABLE_CONVERSIONS_H

#include "base/floats.h"
#include "kernels/kernels.h"

typedef uint8_t type_BOOL, type_UINT8, type_FLOAT8_E4M3FN, type_FLOAT8_E5M2;
typedef uint16_t type_UINT16, type_FLOAT16, type_BFLOAT16;
typedef uint32_t type_UINT32;
typedef uint64_t type_UINT64;
typedef int8_t type_INT8;
typedef int16_t type_INT16;
typedef int32_t type_INT32;
typedef int64_t type_INT64;
typedef float type_FLOAT32;
typedef double type_FLOAT64;
typedef struct {
    float real, imaginary;
} type_COMPLEX64;
typedef struct {
    double real, imaginary;
} type_COMPLEX128;

/* C leaves a float that does not fit an integer undefined. These give what PyTorch gives on x86-64:
 * the least int32 or int64, which narrower types then wrap. */
static inline int32_t float_to_int32(float x) {
    return (int32_t)(__builtin_fabsf(x) < 0x1p31F ? x : -0x1p31F);
}

static inline int32_t double_to_int32(double x) {
    return (int32_t)(__builtin_fabs(x) < 0x1p31 ? x : -0x1p31);
}

static inline int64_t to_int64(double x) {
    return (int64_t)(__builtin_fabs(x) < 0x1p63 ? x : -0x1p63);
}

static inline uint64_t to_uint64(double x) {
    return x >= 0x1p64 ? 0 : x >= 0x1p63 ? (uint64_t)x : (uint64_t)to_int64(x);
}

/* X(to, from, the result for an element x) */
#define FROM_INTEGERS(X, to)                                                                       \
    X(to, BOOL, (type_##to)(x != 0))                                                               \
    X(to, UINT8, (type_##to)x)                                                                     \
    X(to, INT8, (type_##to)x)                                                                      \
    X(to, UINT16, (type_##to)x)                                                                    \
    X(to, INT16, (type_##to)x)                                                                     \
    X(to, UINT32, (type_##to)x)                                                                    \
    X(to, INT32, (type_##to)x)                                                                     \
    X(to, UINT64, (type_##to)x)

#define TO_INTEGERS(X, from, as_8_bits, as_32_bits, as_64_bits)                                    \
    X(BOOL, from, x != 0)                                                                          \
    X(UINT8, from, (uint8_t)(as_8_bits))                                                           \
    X(INT8, from, (int8_t)(as_8_bits))                                                             \
    X(UINT16, from, (uint16_t)(as_32_bits))                                                        \
    X(INT16, from, (int16_t)(as_32_bits))                                                          \
    X(INT32, from, (int32_t)(as_32_bits))                                                          \
    X(UINT32, from, (uint32_t)(as_64_bits))

#define CONVERSIONS(X)                                                                             \
    FROM_INTEGERS(X, INT64)                                                                        \
    FROM_INTEGERS(X, FLOAT32)                                                                      \
    FROM_INTEGERS(X, FLOAT64)                                                                      \
    TO_INTEGERS(X, INT64, x, x, x)                                                                 \
    TO_INTEGERS(X, FLOAT32, float_to_int32(x), float_to_int32(x), to_int64(x))                     \
    TO_INTEGERS(X, FLOAT64, to_int64(x), double_to_int32(x), to_int64(x))                          \
    X(UINT64, INT64, (uint64_t)x)                                                                  \
    X(UINT64, FLOAT32, to_uint64(x))                                                               \
    X(UINT64, FLOAT64, to_uint64(x))                                                               \
    X(INT64, FLOAT32, to_int64(x))                                                                 \
    X(INT64, FLOAT64, to_int64(x))                                                                 \
    X(FLOAT32, INT64, (float)x)                                                                    \
    X(FLOAT64, INT64, (double)x)                                                                   \
    X(FLOAT32, FLOAT64, (float)x)                                                                  \
    X(FLOAT64, FLOAT32, x)                                                                         \
    X(FLOAT32, FLOAT16, swi_float16_to_float(x))                                                   \
    X(FLOAT16, FLOAT32, swi_float16_from_float(x))                                                 \
    X(FLOAT16, FLOAT64, swi_float16_from_double(x))                                                \
    X(FLOAT32, BFLOAT16, swi_bfloat16_to_float(x))                                                 \
    X(BFLOAT16, FLOAT32, swi_bfloat16_from_float(x))                                               \
    X(FLOAT32, FLOAT8_E4M3FN, swi_float8_e4m3fn_to_float(x))                                       \
    X(FLOAT8_E4M3FN, FLOAT32, swi_float8_e4m3fn_from_float(x))                                     \
    X(FLOAT32, FLOAT8_E5M2, swi_float8_e5m2_to_float(x))                                           \
    X(FLOAT8_E5M2, FLOAT32, swi_float8_e5m2_from_float(x))                                         \
    X(FLOAT32, COMPLEX64, x.real)                                                                  \
    X(FLOAT64, COMPLEX128, x.real)                                                                 \
    X(BOOL, COMPLEX64, (x.real != 0) | (x.imaginary != 0))                                         \
    X(BOOL, COMPLEX128, (x.real != 0) | (x.imaginary != 0))                                        \
    X(COMPLEX64, FLOAT32, ((type_COMPLEX64){x, 0}))                                                \
    X(COMPLEX128, FLOAT64, ((type_COMPLEX128){x, 0}))                                              \
    X(COMPLEX64, COMPLEX128, ((type_COMPLEX64){(float)x.real, (float)x.imaginary}))                \
    X(COMPLEX128, COMPLEX64, ((type_COMPLEX128){x.real, x.imaginary}))

#define DEFINE_CONVERSION(to, from, result)                                                        \
    static void to##_from_##from(void *restrict out, const void *restrict in, int64_t count) {     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type_##from x = ((const type_##from *)in)[i];                                          \
            ((type_##to *)out)[i] = result;                                                        \
        }                                                                                          \
    }
CONVERSIONS(DEFINE_CONVERSION) // NOLINT(bugprone-signed-char-misuse): int8 is a number

#define LIST_CONVERSION(to, from, result) [SW_##to][SW_##from] = to##_from_##from,
static inline void install_plain_conversions(swi_kernels *kernels) {
    static swi_conversion *const table[SWI_DTYPE_COUNT][SWI_DTYPE_COUNT] = {
        CONVERSIONS(LIST_CONVERSION)};
    memcpy(kernels->convert, table, sizeof table);
}

#endif
