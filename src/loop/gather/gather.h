/* Reading and writing through a table of offsets, and making such tables. Offsets count bytes. */
#ifndef SWI_LOOP_GATHER_GATHER_H
#define SWI_LOOP_GATHER_GATHER_H

#include "kernels/gather.h"
#include "loop/walk.h"

/* Copies `indexed` to `to`. Each element of `indexed` lies as far from where its strides put it as
 * `table`, of int64, says. Both sides are of one dtype and do not overlap, and the shape has no
 * size 0. */
void swi_gather(sw_dims shape, swi_operand to, swi_operand indexed, swi_operand table);

/* Copies `from` to `indexed`. Of several writes to one element, the last in row-major order stays.
 * Such writes may differ only in dims where `indexed` has stride 0, unless all write one value. */
void swi_scatter(sw_dims shape, swi_operand indexed, swi_operand table, swi_operand from);

/* Stores or adds the offsets of `indices` in the row-major `table`. If some are out of range, it
 * returns false with the first in `*bad_index`. */
bool swi_tabulate_offsets(sw_dims shape, int64_t *table, bool adds, swi_operand indices,
                          swi_index_range range, int64_t *bad_index);

enum {
    SWI_MASK_PARTS = 32
};

/* For each part of a mask of one-byte elements, this says how many true ones come before it. */
typedef struct swi_mask_counts {
    int64_t before[SWI_MASK_PARTS + 1];
} swi_mask_counts;

/* Returns how many elements are true. The shape has no size 0. In a loop that has been abandoned,
 * it returns 0 and `counts` is undefined. */
int64_t swi_count_true(sw_dims shape, swi_operand mask, swi_mask_counts *counts);

/* For each true element in row-major order, lists the sum of its indices times `weights`. If the
 * mask has changed since it was counted, the list still has that length, and holds such sums. */
void swi_list_true(sw_dims shape, swi_operand mask, const swi_mask_counts *counts,
                   const int64_t *weights, int64_t *list);

#endif
