/* Chooses how much of each axis a tile takes.
 *
 * Memory is quick only in runs of several cache lines. So a tile grows along the destination's
 * fastest axes and along the source's by turns, until it holds such runs of both. It then has the
 * whole of some axes, a part of two at most, and one index of the others. */
#ifndef SWI_LOOP_COPY_TILE_EXTENTS_H
#define SWI_LOOP_COPY_TILE_EXTENTS_H

#include "loop/copy/tile_kernel.h"

/* These limit the size of a tile. */
enum {
    SWI_STAGE_CAPACITY = 48 << 10, /* The bytes before and after a conversion count together. */
    SWI_MAX_COLUMNS = 1024,
    SWI_MAX_LISTED = 640, /* This limits the rows plus twice the slices. */
    SWI_MAX_RUNS = 256    /* This limits the runs in the destination. */
};

typedef struct swi_tile_shape {
    int64_t extents[SW_MAX_DIMS]; /* Each axis of the walk has an extent. */
    /* So many axes make the columns, the rows and the destination's runs, as far as they are
     * adjacent within the tile. */
    int column_rank, row_rank, run_rank;
    /* A tile reaches so many indices into the next along the last axis of its runs, so that each
     * run can end on a line. */
    int64_t margin;
    bool streams_directly; /* The kernel can stream without a stage. */
} swi_tile_shape;

/* Chooses the shape of the tiles, and turns the plan's streaming off where it would not pay. */
void swi_choose_tile_shape(swi_tile_shape *shape, swi_copy_plan *plan,
                           const swi_kernel_choice *choice);

/* Says whether an operand's runs start on lines, given that the steps between them are `run` or
 * more. */
static inline bool swi_is_aligned(const swi_walk *walk, int operand, int64_t run) {
    uint64_t bits = (uintptr_t)walk->data[operand];
    for (const swi_axis *axis = walk->axes; axis < walk->axes + walk->rank; axis++)
        bits |= swi_abs(axis->strides[operand]) >= run ? axis->strides[operand] : 0;
    return bits % SWI_CACHE_LINE == 0;
}

static inline int64_t swi_margin_along(const swi_tile_shape *shape, int axis) {
    return axis == shape->run_rank - 1 ? shape->margin : 0;
}

/* Returns the extent of the last tile along an axis. It takes in a remainder of less than half a
 * tile. */
static inline int64_t swi_last_extent(int64_t size, int64_t extent) {
    int64_t left = extent == size ? 0 : size & (extent - 1);
    return 2 * left < extent ? extent + left : left;
}

#endif
