/* Chooses the kernel for a tiled copy, by dealing its axes into columns, rows and layers.
 *
 * Columns are the destination's first axes, and rows the source's. If each make a lane or more of
 * adjacent bytes, a tile is transposed in registers. They cannot if both want the same short axis,
 * or if the source has gaps. Then there are no rows, and the columns of each layer are shuffled
 * together by a pattern, or else gathered an item at a time. Columns that repeat one item are
 * filled. */
#ifndef SWI_LOOP_COPY_TILE_KERNEL_H
#define SWI_LOOP_COPY_TILE_KERNEL_H

#include "loop/copy/plan.h"

typedef struct swi_deal {
    int source_order[SW_MAX_DIMS]; /* the axes along which the source moves, the fastest first */
    int source_rank;               /* 0 if so little is read that its order does not matter */
    int column_rank, row_rank;
    bool repeats;  /* the columns are one axis, along which the source stands still */
    bool shuffles; /* by `pattern`, so a tile must take every column */
    swi_pattern pattern;
} swi_deal;

/* To shuffle, it may split an axis of the plan's walk in two. What does not divide evenly then
 * moves to `rest`, whose count is otherwise 0. */
void swi_deal_axes(swi_deal *deal, swi_copy_plan *plan, swi_walk *rest);

#endif
