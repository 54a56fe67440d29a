/* The shape rule of matrix products. */
#ifndef SWI_LAYOUT_PRODUCT_H
#define SWI_LAYOUT_PRODUCT_H

#include "layout/layout.h"

/* The ranks that a product such as mm insists on, with equal batches; zeros for matmul. */
typedef struct swi_product_ranks {
    int left, right;
} swi_product_ranks;

/* The layout of left @ right, for `shapes` left and right. A refusal for a size gives the dim of
 * the left in dims[0] and that of the right in dims[1]; one for a rank gives the operand, 0 or 1,
 * in dims[0]. */
bool swi_layout_product(swi_product_ranks ranks, const sw_dims shapes[2], sw_layout *out,
                        sw_refusal *why);

#endif
