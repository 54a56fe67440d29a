/* Kernels that do with vectors what the plain ones leave to the C library or to scalar division,
 * for an instruction set that fuses multiplication with addition. */
#ifndef SWI_KERNELS_SCALARS_QUICK_H
#define SWI_KERNELS_SCALARS_QUICK_H

#include "kernels/scalars/double_polynomials.h"
#include "kernels/scalars/real_dtypes.h"

enum {
    GUARDED_BATCH = 256
};

#define DTYPE FLOAT32
#define T float
#define IS_FLOAT 1
#include "kernels/scalars/quick_template.h"

#define DTYPE FLOAT64
#define T double
#define IS_FLOAT 1
#include "kernels/scalars/quick_template.h"

#define DTYPE INT64
#define T int64_t
#define IS_FLOAT 0
#include "kernels/scalars/quick_template.h"

/* clang-format off */
#define GUARDED_KERNELS(X)                                                                         \
    X(FLOAT32, SIN) X(FLOAT32, COS) X(FLOAT32, POW)                                                \
    X(FLOAT32, FMOD) X(FLOAT32, REMAINDER) X(FLOAT32, FLOOR_DIVIDE)                                \
    X(FLOAT64, SIN) X(FLOAT64, COS) X(FLOAT64, POW)                                                \
    X(FLOAT64, FMOD) X(FLOAT64, REMAINDER) X(FLOAT64, FLOOR_DIVIDE)                                \
    X(INT64, REMAINDER) X(INT64, FLOOR_DIVIDE)
/* clang-format on */

#define DEFINE_GUARDED(dtype, op)                                                                  \
    static void map_quick_##op##_##dtype(void *out, const void *const *in, int64_t count) {        \
        map_guarded_##dtype(SW_##op, out, in, count);                                              \
    }
#define INSTALL_GUARDED(dtype, op) table->of[SW_##dtype][SW_##op] = map_quick_##op##_##dtype;
GUARDED_KERNELS(DEFINE_GUARDED)

static inline void install_quick_maps(swi_map_kernels *table) {
    GUARDED_KERNELS(INSTALL_GUARDED)
    table->of[SW_FLOAT32][SW_LOG] = map_quick_log_FLOAT32;
    table->of[SW_FLOAT32][SW_ERF] = map_quick_erf_FLOAT32;
    table->of[SW_FLOAT64][SW_LOG] = map_quick_log_FLOAT64;
    table->of[SW_FLOAT64][SW_ERF] = map_quick_erf_FLOAT64;
    table->by_number[SW_INT64][SW_FLOOR_DIVIDE] = NULL; /* The guarded kernel is quicker. */
}

#endif
