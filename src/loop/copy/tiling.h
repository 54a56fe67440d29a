/* Cuts a copy into tiles, and lists their offsets.
 *
 * A tile does not see where one small axis ends and the next begins, since it has lists. All tiles
 * have the same ones, but for the last along each of the two axes that the shape cuts. So there are
 * up to four forms of tile, each listed once. */
#ifndef SWI_LOOP_COPY_TILING_H
#define SWI_LOOP_COPY_TILING_H

#include "loop/copy/tile_extents.h"

/* A form is the lists that tiles of one size share. Offsets count from a tile's first item. */
typedef struct swi_tile_form {
    swi_tile tile; /* It lacks its pointers. If tiles are staged, it copies to the stage. */
    const int64_t *runs, *chunks; /* These list a staged tile's runs, and what to prefetch. */
    int64_t run_count, chunk_count, source_chunks;
    int64_t run_items; /* The runs follow each other on the stage. */
} swi_tile_form;

enum {
    SWI_FORMS = 4,
    SWI_FEWEST_CHUNKS = 256, /* Every form has room for this many. */
    SWI_TILING_OFFSETS = SWI_FORMS * (SWI_MAX_LISTED + SWI_MAX_RUNS + SWI_FEWEST_CHUNKS)
};

typedef struct swi_tiling {
    const swi_copy_plan *plan;
    const swi_shuffle_pattern *pattern; /* It is NULL unless the kernel shuffles. */
    swi_walk tiles;                     /* This walk visits the first item of each tile. */
    /* The last tiles differ along these axes of that walk; -1 is none. */
    int cuts[2];
    swi_tile_form forms[SWI_FORMS]; /* Bit i of the index is set in the last tile along cuts[i]. */
    bool prefetches, repeats;
    bool staged;    /* Tiles are put together in a buffer, and then written. */
    int64_t margin; /* Runs reach so many bytes into the next tile along cuts[0]. */
    int64_t from_columns[SWI_MAX_COLUMNS], offsets[SWI_TILING_OFFSETS];
} swi_tiling;

/* Plans the tiles, and turns the plan's streaming off where it would not pay. */
void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan, const swi_kernel_choice *choice);

#endif
