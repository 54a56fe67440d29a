/* Cuts a copy into tiles, for operands that disagree about which axis is fast.
 *
 * Memory is quick only in runs of several cache lines. So the axes are dealt into columns, which
 * together make one run of the destination; rows, which make one run of the source; and the rest.
 * A tile is a range of rows by a range of columns, small enough to stay in the nearest caches. It
 * lists its offsets, and so does not see where one small axis ends and the next begins. */
#ifndef SWI_LOOP_TILING_H
#define SWI_LOOP_TILING_H

#include "base/checked.h"
#include "loop/plan.h"

enum {
    SWI_TILE_BYTES = 64 << 10, /* the most that a tile holds, its margin included */
    SWI_TILE_SIDE = 512,       /* the most items along either side */
    SWI_GROUP_RANK = 12        /* so many axes make any group long enough */
};

/* Axes that one operand crosses in equal steps, as if they were one axis. */
typedef struct swi_group {
    swi_axis axes[SWI_GROUP_RANK];
    int rank;
    int64_t count; /* of items */
    int64_t side;  /* items in a tile */
} swi_group;

typedef struct swi_tiling {
    const swi_copy_plan *plan;
    swi_group rows, columns;
    swi_walk rest;
    bool prefetches;
    bool staged;    /* tiles are put together in a buffer, and then written */
    int64_t margin; /* columns by which a tile reaches into the next, to end its rows on a line */
} swi_tiling;

/* Plans the tiles, and turns the plan's streaming off if their rows are too short for it. */
void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan);

static inline int64_t swi_tiles_along(const swi_group *group) {
    return swi_divide_up(group->count, group->side);
}

#endif
