/* Chooses the kernel for a tiled copy, by assigning its axes to columns, rows and slices.
 *
 * Columns are the destination's first axes, and rows the source's. If each make a lane or more of
 * adjacent bytes, a tile is transposed in registers. They cannot if both want the same short axis,
 * or if the source has gaps. Then there are no rows, and the columns of each slice are shuffled
 * together by a pattern, or else gathered an item at a time. Columns that repeat one item are
 * filled. */
#ifndef SWI_LOOP_COPY_TILE_KERNEL_H
#define SWI_LOOP_COPY_TILE_KERNEL_H

#include "loop/copy/plan.h"

typedef struct swi_kernel_choice {
    int source_order[SW_MAX_DIMS]; /* The source moves along these axes, the fastest first. */
    /* It is 0 if so little is read that the order does not matter. */
    int source_rank;
    int column_rank, row_rank;
    bool repeats;  /* The columns are one axis, along which the source stands still. */
    bool shuffles; /* The kernel applies `pattern`, so a tile must take every column. */
    swi_shuffle_pattern pattern;
    swi_shuffle_pattern narrow; /* This is room to try another. */
} swi_kernel_choice;

/* Chooses the kernel. To shuffle, it may split an axis of the plan's walk in two. What does not
 * divide evenly then moves to `rest`, whose count is otherwise 0. */
void swi_choose_tile_kernel(swi_kernel_choice *choice, swi_copy_plan *plan, swi_walk *rest);

/* A pattern covers the walk's first `rank` axes, the last of them only up to `last_size`: `count`
 * items, to be put together in lanes of `width` bytes. */
typedef struct swi_pattern_axes {
    int rank;
    int64_t last_size, count, width;
} swi_pattern_axes;

/* Chooses a few items that fill their lanes well, or returns false if there are none such. */
bool swi_choose_pattern_axes(swi_pattern_axes *axes, const swi_copy_plan *plan, int64_t width);

/* Makes a pattern and returns its number of windows, or 0 if they average over `most` for a
 * lane. */
int64_t swi_make_pattern(swi_shuffle_pattern *pattern, const swi_copy_plan *plan,
                         const swi_pattern_axes *axes, float most);

#endif
