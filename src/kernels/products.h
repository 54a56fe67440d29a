/* The kernels of matrix products. */
#ifndef SWI_KERNELS_PRODUCTS_H
#define SWI_KERNELS_PRODUCTS_H

#include "base/dtype.h"

/* Unlike elsewhere among the kernels, strides count elements. */
typedef struct swi_matrix {
    char *data;
    int64_t row_stride, column_stride;
} swi_matrix;

static inline swi_matrix swi_transposed(swi_matrix matrix) {
    return (swi_matrix){.data = matrix.data,
                        .row_stride = matrix.column_stride,
                        .column_stride = matrix.row_stride};
}

/* The product out = left @ right, or with `adds` out += left @ right, for left of rows x depth and
 * right of depth x columns. No size is 0, and the elements of each row of `out` and `left` are
 * adjacent. */
typedef struct swi_gemm {
    sw_dtype dtype;
    int64_t rows, columns, depth;
    swi_matrix out, left, right;
    bool adds;
    void *panel; /* This is room to pack into, of SWI_PANEL_BYTES and aligned to a cache line. */
} swi_gemm;

enum {
    SWI_PANEL_BYTES = 64 << 10,
    SWI_MOST_DOT_ROWS = 16
};

/* Says whether dot products are deep enough to repay adding up their lanes. The other way is to
 * pack, which costs the more for each result the fewer rows there are. */
static inline bool swi_repays_dots(int64_t rows, int64_t depth) {
    return depth >= (rows == 1 ? 16 : 64);
}

/* Says whether a kernel computes a product as dot products, and so packs nothing. */
static inline bool swi_suits_dots(int64_t rows, int64_t depth, swi_matrix right) {
    return rows <= SWI_MOST_DOT_ROWS && swi_repays_dots(rows, depth) && right.row_stride == 1;
}

#endif
