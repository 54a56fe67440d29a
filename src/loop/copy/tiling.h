/* Cuts a copy into tiles, and lists their offsets.
 *
 * A tile does not see where one small axis ends and the next begins, since it has lists. All tiles
 * have the same ones, but for the last along each of the two axes that the box cuts. So there are
 * up to four forms of tile, each listed once. */
#ifndef SWI_LOOP_COPY_TILING_H
#define SWI_LOOP_COPY_TILING_H

#include "loop/copy/tile_extents.h"

/* Offsets count from a tile's first item. */
typedef struct swi_tile_form {
    swi_tile tile; /* without its pointers. If tiles are staged, it leads to the stage. */
    const int64_t *runs, *chunks; /* the destination's runs, if staged; what to prefetch */
    int64_t run_count, chunk_count;
    int64_t run_items; /* the runs follow each other on the stage */
} swi_tile_form;

enum {
    SWI_FORMS = 4,
    SWI_TILING_OFFSETS = SWI_FORMS * (SWI_MAX_LISTED + SWI_MAX_RUNS + 256)
};

typedef struct swi_tiling {
    const swi_copy_plan *plan;
    const swi_pattern *pattern;     /* or NULL */
    swi_walk tiles;                 /* visits their first items */
    int cuts[2];                    /* the axes of that walk whose last tiles differ, or -1 */
    swi_tile_form forms[SWI_FORMS]; /* bit i of the index is set in the last tile along cuts[i] */
    bool prefetches, repeats;
    bool staged;    /* tiles are put together in a buffer, and then written */
    int64_t margin; /* bytes by which runs reach into the next tile along cuts[0] */
    int64_t from_columns[SWI_MAX_COLUMNS], offsets[SWI_TILING_OFFSETS];
} swi_tiling;

/* Plans the tiles, and turns the plan's streaming off where it would not pay. */
void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan, const swi_deal *deal);

#endif
