/* A few rows times the transpose of a weight, as dot products. A general product would first pack
 * the weight, which for so few rows takes longer than multiplying by it. */
#ifndef SWI_LOOP_PRODUCT_DOTS_H
#define SWI_LOOP_PRODUCT_DOTS_H

#include "kernels/kernels.h"

enum {
    SWI_MOST_DOT_ROWS = 16,
    SWI_SHORTEST_DOT = 64
};

/* Says whether a product of these sizes is quicker as dot products. */
static inline bool swi_suits_dots(sw_dtype dtype, int64_t rows, int64_t depth) {
    return (dtype == SW_FLOAT32 || dtype == SW_FLOAT64) && rows <= SWI_MOST_DOT_ROWS &&
           depth >= SWI_SHORTEST_DOT;
}

/* Shares the columns among threads. The dtype is float32 or float64. */
void swi_run_dots(sw_dtype dtype, swi_dots dots);

#endif
