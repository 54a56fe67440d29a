/* Batches of matrix products, on raw operands. */
#ifndef SWI_LOOP_PRODUCT_PRODUCT_H
#define SWI_LOOP_PRODUCT_PRODUCT_H

#include "kernels/rows.h"
#include "loop/copy/copy.h"

/* Computes out = left @ right. `shape` is that of `out`: batch dims, rows and columns, so `rank` is
 * at least 2. Each operand has a stride for each batch dim, which is 0 where it is broadcast, and
 * two for its matrices, which are rows x depth on the left and depth x columns on the right. Any
 * strides will do, but `out` must overlap nothing, itself included.
 *
 * The operands are of one computable dtype that is not bool, and no size is 0. The result does not
 * depend on the thread count. It returns false if memory for scratch runs out. */
bool swi_multiply_matrices(int rank, const int64_t *shape, int64_t depth, swi_operand out,
                           swi_operand left, swi_operand right);

enum {
    SWI_MOST_DOT_ROWS = 16,
    SWI_SHORTEST_DOT = 64
};

/* Says whether a product of these sizes is quicker as dot products. */
static inline bool swi_suits_dots(sw_dtype dtype, int64_t rows, int64_t depth) {
    return (dtype == SW_FLOAT32 || dtype == SW_FLOAT64) && rows <= SWI_MOST_DOT_ROWS &&
           depth >= SWI_SHORTEST_DOT;
}

/* Multiplies a few rows by the transpose of a weight, as dot products. A general product would
 * first pack the weight, which for so few rows takes longer than multiplying by it. */
void swi_run_dots(sw_dtype dtype, swi_dots dots);

#endif
