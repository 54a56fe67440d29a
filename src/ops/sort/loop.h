/* Sorting each line of a strided operand. */
#ifndef SWI_OPS_SORT_LOOP_H
#define SWI_OPS_SORT_LOOP_H

#include "loop/copy/copy.h"

/* The results have the input's shape, but for `wanted` entries along `dim`. No size is 0, and the
 * dtype is real. `values.data` may be NULL. */
typedef struct swi_sorting {
    int rank, dim;
    const int64_t *shape;
    int64_t wanted;
    bool descending;
    swi_operand input, values, indices;
} swi_sorting;

/* Sorts stably, with NaN as the greatest value. It returns false if memory runs out. */
bool swi_sort(const swi_sorting *sorting);

#endif
