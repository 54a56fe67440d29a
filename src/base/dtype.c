#include "base/dtype.h"

#include <float.h>
#include <string.h>

const swi_dtype_facts swi_dtypes[SWI_DTYPE_COUNT] = {
    [SW_BOOL] = {"bool", NULL, 1, SW_NUMBER_BOOL, 1, 0},
    [SW_UINT8] = {"uint8", NULL, 1, SW_NUMBER_UINT, 8, 0},
    [SW_INT8] = {"int8", NULL, 1, SW_NUMBER_INT, 7, 0},
    [SW_INT16] = {"int16", "short", 2, SW_NUMBER_INT, 15, 0},
    [SW_INT32] = {"int32", "int", 4, SW_NUMBER_INT, 31, 0},
    [SW_INT64] = {"int64", "long", 8, SW_NUMBER_INT, 63, 0},
    [SW_FLOAT16] = {"float16", "half", 2, SW_NUMBER_FLOAT, 11, 0x1.ffcp15},
    [SW_BFLOAT16] = {"bfloat16", NULL, 2, SW_NUMBER_FLOAT, 8, 0x1.fep127},
    [SW_FLOAT32] = {"float32", "float", 4, SW_NUMBER_FLOAT, 24, FLT_MAX},
    [SW_FLOAT64] = {"float64", "double", 8, SW_NUMBER_FLOAT, 53, DBL_MAX},
    [SW_COMPLEX64] = {"complex64", "cfloat", 8, SW_NUMBER_COMPLEX, 24, FLT_MAX},
    [SW_COMPLEX128] = {"complex128", "cdouble", 16, SW_NUMBER_COMPLEX, 53, DBL_MAX},
    [SW_UINT16] = {"uint16", NULL, 2, SW_NUMBER_UINT, 16, 0},
    [SW_UINT32] = {"uint32", NULL, 4, SW_NUMBER_UINT, 32, 0},
    [SW_UINT64] = {"uint64", NULL, 8, SW_NUMBER_UINT, 64, 0},
    [SW_FLOAT8_E4M3FN] = {"float8_e4m3fn", NULL, 1, SW_NUMBER_FLOAT, 4, 448},
    [SW_FLOAT8_E5M2] = {"float8_e5m2", NULL, 1, SW_NUMBER_FLOAT, 3, 57344},
};

const char *sw_dtype_name(sw_dtype dtype) {
    return swi_is_dtype(dtype) ? swi_dtypes[dtype].name : NULL;
}

bool sw_dtype_from_name(const char *name, sw_dtype *dtype) {
    for (int i = 0; name && dtype && i < SWI_DTYPE_COUNT; i++) {
        const swi_dtype_facts *facts = &swi_dtypes[i];
        if (strcmp(name, facts->name) == 0 || (facts->alias && strcmp(name, facts->alias) == 0)) {
            *dtype = (sw_dtype)i;
            return true;
        }
    }
    return false;
}

int64_t sw_dtype_size(sw_dtype dtype) {
    return swi_is_dtype(dtype) ? swi_dtypes[dtype].size : 0;
}

sw_number_kind sw_dtype_kind(sw_dtype dtype) {
    return swi_is_dtype(dtype) ? swi_dtypes[dtype].kind : SW_NUMBER_BOOL;
}

bool swi_dtype_of(sw_number_kind kind, int64_t size, sw_dtype *dtype) {
    for (int i = 0; i < SW_FLOAT8_E4M3FN; i++) {
        if (swi_dtypes[i].kind == kind && swi_dtypes[i].size == size) {
            *dtype = (sw_dtype)i;
            return true;
        }
    }
    return false;
}

/* Of two kinds, the higher wins whatever its size: bool < integer < float < complex. Otherwise the
 * result is the smallest dtype that holds both. In the order of sw_dtype that is the later one, but
 * for three pairs. */
bool sw_promote_types(sw_dtype a, sw_dtype b, sw_dtype *promoted) {
    if (!swi_is_dtype(a) || !swi_is_dtype(b) || !promoted)
        return false;
    sw_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low != high && !swi_is_computable(high)) {
        *promoted = low;
        return high <= SW_UINT64 && swi_dtypes[low].kind == SW_NUMBER_FLOAT;
    }
    *promoted = low == SW_UINT8 && high == SW_INT8          ? SW_INT16
                : low == SW_FLOAT16 && high == SW_BFLOAT16  ? SW_FLOAT32
                : low == SW_FLOAT64 && high == SW_COMPLEX64 ? SW_COMPLEX128
                                                            : high;
    return true;
}

sw_scalar sw_scalar_bool(bool value) {
    return (sw_scalar){.kind = SW_NUMBER_BOOL, .integer = value};
}

sw_scalar sw_scalar_int(int64_t value) {
    return (sw_scalar){.kind = SW_NUMBER_INT, .integer = value};
}

sw_scalar sw_scalar_uint(uint64_t value) {
    return (sw_scalar){.kind = SW_NUMBER_UINT, .natural = value};
}

sw_scalar sw_scalar_float(double value) {
    return (sw_scalar){.kind = SW_NUMBER_FLOAT, .parts = {value, 0}};
}

sw_scalar sw_scalar_complex(double real, double imaginary) {
    return (sw_scalar){.kind = SW_NUMBER_COMPLEX, .parts = {real, imaginary}};
}
