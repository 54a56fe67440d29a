#include "catalog/dtype_names.h"

#include <string.h>
#include <strings.h>

#include "base/dtype.h"

enum {
    MOST_SHORT_NAMES = 3
};

static const char *const short_names[SWI_DTYPE_COUNT][MOST_SHORT_NAMES + 1] = {
    [SW_UINT8] = {"u8"},
    [SW_UINT16] = {"u16"},
    [SW_UINT32] = {"u32"},
    [SW_UINT64] = {"u64"},
    [SW_INT8] = {"i8"},
    [SW_INT16] = {"i16"},
    [SW_INT32] = {"i32"},
    [SW_INT64] = {"i64"},
    [SW_FLOAT16] = {"fp16", "f16"},
    [SW_BFLOAT16] = {"bf16"},
    [SW_FLOAT32] = {"fp32", "f32"},
    [SW_FLOAT64] = {"fp64", "f64"},
    [SW_COMPLEX64] = {"c64"},
    [SW_COMPLEX128] = {"c128"},
    [SW_FLOAT8_E4M3FN] = {"fp8_e4m3", "fp8_e4m3fn", "f8_e4m3"},
    [SW_FLOAT8_E5M2] = {"fp8_e5m2", "f8_e5m2"},
};

bool swi_dtype_named(const char *name, sw_dtype *dtype) {
    static const char prefix[] = "torch.";
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    for (int i = 0; i < SWI_DTYPE_COUNT; i++)
        for (const char *const *known = short_names[i]; *known; known++)
            if (strcasecmp(name, *known) == 0) {
                *dtype = (sw_dtype)i;
                return true;
            }
    return sw_dtype_from_name(name, dtype);
}
