/* Facts about each dtype. */
#ifndef SWI_BASE_DTYPE_H
#define SWI_BASE_DTYPE_H

#include <stridewise/dtype.h>

enum {
    SWI_DTYPE_COUNT = SW_FLOAT8_E5M2 + 1,
    SWI_MAX_ELEMENT_SIZE = 16
};

typedef struct swi_dtype_facts {
    const char *name;
    const char *alias; /* or NULL */
    int size;
    sw_number_kind kind;
    int digits;     /* bits of the significand, or of an integer's magnitude */
    double largest; /* the greatest finite value, of one part if complex; unset for integers */
} swi_dtype_facts;

extern const swi_dtype_facts swi_dtypes[SWI_DTYPE_COUNT];

static inline bool swi_is_dtype(sw_dtype dtype) {
    return (unsigned)dtype < SWI_DTYPE_COUNT;
}

/* Returns false for the dtypes that can only be stored, viewed, copied and converted. */
static inline bool swi_is_computable(sw_dtype dtype) {
    return dtype <= SW_COMPLEX128;
}

/* The dtype of a complex number's parts; any other dtype is its own. */
static inline sw_dtype swi_real_dtype(sw_dtype dtype) {
    return dtype == SW_COMPLEX64 ? SW_FLOAT32 : dtype == SW_COMPLEX128 ? SW_FLOAT64 : dtype;
}

/* Returns the dtype in which arithmetic on `dtype` is done: float32 for float16 and bfloat16, and
 * otherwise `dtype` itself. */
static inline sw_dtype swi_compute_dtype(sw_dtype dtype) {
    return dtype == SW_FLOAT16 || dtype == SW_BFLOAT16 ? SW_FLOAT32 : dtype;
}

/* Returns the dtype that PyTorch gives a Python number. */
static inline sw_dtype swi_dtype_for(sw_scalar number) {
    static const sw_dtype by_kind[] = {SW_BOOL, SW_INT64, SW_INT64, SW_FLOAT32, SW_COMPLEX64};
    return by_kind[number.kind];
}

/* Returns the real part of a number. */
static inline double swi_scalar_real(sw_scalar number) {
    if (number.kind >= SW_NUMBER_FLOAT)
        return number.parts[0];
    return number.kind == SW_NUMBER_UINT ? (double)number.natural : (double)number.integer;
}

/* An element's address must be a multiple of this. */
static inline int swi_dtype_alignment(sw_dtype dtype) {
    return swi_dtypes[swi_real_dtype(dtype)].size;
}

/* Finds the dtype of a kind and a size, preferring float16 to bfloat16 and leaving out float8. */
bool swi_dtype_of(sw_number_kind kind, int64_t size, sw_dtype *dtype);

#endif
