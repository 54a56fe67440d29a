/* The kernels of every dtype that is not complex, for an instruction set to compile for itself. */
#ifndef SWI_KERNELS_SCALARS_REAL_DTYPES_H
#define SWI_KERNELS_SCALARS_REAL_DTYPES_H

#include "kernels/scalars/names.h"

#define WRAPPING uint32_t
#define KIND BOOL_KIND
#define DTYPE BOOL
#define T uint8_t
#include "kernels/scalars/integers.h"
#undef KIND

#define KIND INTEGER_KIND
#define DTYPE UINT8
#define T uint8_t
#include "kernels/scalars/integers.h"

#define DTYPE INT8
#define T int8_t
#include "kernels/scalars/integers.h"

#define DTYPE INT16
#define T int16_t
#include "kernels/scalars/integers.h"

#define DTYPE INT32
#define T int32_t
#include "kernels/scalars/integers.h"
#undef WRAPPING

#define WRAPPING uint64_t
#define DTYPE INT64
#define T int64_t
#include "kernels/scalars/integers.h"
#undef KIND

#define DTYPE FLOAT32
#define T float
#include "kernels/scalars/floats.h"

#define DTYPE FLOAT64
#define T double
#include "kernels/scalars/floats.h"

/* Both half types keep their sign in the top bit. */
static inline void map_abs_of_halves(void *out, const void *const *in, int64_t count) {
    const uint16_t *a = in[0];
    INDEPENDENT for (int64_t i = 0; i < count; i++)((uint16_t *)out)[i] = a[i] & 0x7fff;
}

static inline void map_neg_of_halves(void *out, const void *const *in, int64_t count) {
    const uint16_t *a = in[0];
    INDEPENDENT for (int64_t i = 0; i < count; i++)((uint16_t *)out)[i] = a[i] ^ 0x8000;
}

static inline void install_real_dtypes(swi_map_kernels *table) {
    table->of[SW_FLOAT16][SW_ABS] = table->of[SW_BFLOAT16][SW_ABS] = map_abs_of_halves;
    table->of[SW_FLOAT16][SW_NEG] = table->of[SW_BFLOAT16][SW_NEG] = map_neg_of_halves;
    install_BOOL(table);
    install_UINT8(table);
    install_INT8(table);
    install_INT16(table);
    install_INT32(table);
    install_INT64(table);
    install_FLOAT32(table);
    install_FLOAT64(table);
}

#endif
