/* Batches of matrix products, on raw operands. */
#ifndef SWI_LOOP_PRODUCT_PRODUCT_H
#define SWI_LOOP_PRODUCT_PRODUCT_H

#include "loop/copy/copy.h"

/* Computes out = left @ right. `shape` is that of `out`: batch dims, rows and columns, so `rank` is
 * at least 2. Each operand has a stride for each batch dim, which is 0 where it is broadcast, and
 * two for its matrices, which are rows x depth on the left and depth x columns on the right. Any
 * strides will do, but `out` must overlap nothing, itself included.
 *
 * The dtypes are computable and not bool, and only the depth may be 0. The operands are converted
 * to the dtype in which those of `out` are summed. The result does not depend on the thread count.
 * It returns false if memory for scratch runs out. */
bool swi_multiply_matrices(int rank, const int64_t *shape, int64_t depth, swi_operand out,
                           swi_operand left, swi_operand right);

#endif
