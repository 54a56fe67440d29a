/* A few rows times the transpose of a weight, as dot products. A general product would first pack
 * the weight, which for so few rows takes longer than multiplying by it. */
#ifndef SWI_LOOP_PRODUCT_DOTS_H
#define SWI_LOOP_PRODUCT_DOTS_H

#include "kernels/kernels.h"

static inline bool swi_suits_dots(sw_dtype dtype, int64_t rows, int64_t depth) {
    return (dtype == SW_FLOAT32 || dtype == SW_FLOAT64) && rows <= 16 && depth >= 64;
}

void swi_run_dots(sw_dtype dtype, swi_dots dots);

#endif
