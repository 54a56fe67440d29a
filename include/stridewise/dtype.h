/* Element types, and single numbers of any type. */
#ifndef STRIDEWISE_DTYPE_H
#define STRIDEWISE_DTYPE_H

#include <stridewise/base.h>

/* The last five can be stored, viewed, copied and converted, but not computed on. */
typedef enum sw_dtype {
    SW_BOOL,
    SW_UINT8,
    SW_INT8,
    SW_INT16,
    SW_INT32,
    SW_INT64,
    SW_FLOAT16,
    SW_BFLOAT16,
    SW_FLOAT32,
    SW_FLOAT64,
    SW_COMPLEX64,
    SW_COMPLEX128,
    SW_UINT16,
    SW_UINT32,
    SW_UINT64,
    SW_FLOAT8_E4M3FN,
    SW_FLOAT8_E5M2
} sw_dtype;

typedef enum sw_number_kind {
    SW_NUMBER_BOOL,
    SW_NUMBER_INT,
    SW_NUMBER_UINT,
    SW_NUMBER_FLOAT,
    SW_NUMBER_COMPLEX
} sw_number_kind;

/* PyTorch's name without "torch.", such as "float32"; NULL if `dtype` is not a dtype. The dtypes
 * are numbered from 0 without gaps, so the first NULL ends a listing. */
SW_API const char *sw_dtype_name(sw_dtype dtype);

/* Finds a dtype by its name or by one of PyTorch's aliases, such as "half" or "long". */
SW_API bool sw_dtype_from_name(const char *name, sw_dtype *dtype);

/* Bytes per element; 0 if `dtype` is not a dtype. */
SW_API int64_t sw_dtype_size(sw_dtype dtype);

/* The kind of number that an element is; SW_NUMBER_BOOL if `dtype` is not a dtype. */
SW_API sw_number_kind sw_dtype_kind(sw_dtype dtype);

/* The dtype that PyTorch computes in for operands of these two; false if there is none. */
SW_API bool sw_promote_types(sw_dtype a, sw_dtype b, sw_dtype *promoted);

/* One number. `kind` says which member holds it: a bool is 0 or 1 in `integer`, and a float is in
 * `parts[0]`, which is also a complex number's real part. */
typedef struct sw_scalar {
    sw_number_kind kind;
    union {
        int64_t integer;
        uint64_t natural;
        double parts[2];
    };
} sw_scalar;

/* A bool as a number. An operation converts any number to the dtype that it needs. */
SW_API sw_scalar sw_scalar_bool(bool value);

/* A signed integer as a number. */
SW_API sw_scalar sw_scalar_int(int64_t value);

/* An unsigned integer as a number, which may be 2^63 or more. */
SW_API sw_scalar sw_scalar_uint(uint64_t value);

/* A real number. */
SW_API sw_scalar sw_scalar_float(double value);

/* A complex number. */
SW_API sw_scalar sw_scalar_complex(double real, double imaginary);

#endif
