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

static inline void install_real_dtypes(struct swi_map_kernels *table) {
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
