/* What the strategies of the copy engine share. */
#ifndef SWI_LOOP_COPY_PLAN_H
#define SWI_LOOP_COPY_PLAN_H

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/kernels.h"
#include "loop/walk.h"

/* The operands of a copy's walk. */
enum {
    SWI_TO,
    SWI_FROM
};

enum {
    SWI_MAX_ITEM_SIZE = 2048,
    SWI_LONG_ITEM = 512,
    SWI_SHORTEST_STREAM = 256,
    SWI_MOST_USABLE_CACHE = 32 << 20,
    SWI_BYTES_PER_THREAD = 64 << 10 /* Less than this is not worth handing to another thread. */
};

/* Other cores share the largest cache, so a copy can count on only a part of it. Each constant
 * divides that part, and says what happens to a copy whose footprint is at least the quotient. */
enum {
    SWI_NEAR_SHARE = 64, /* The copy does not fit a core's own caches. */
    SWI_TILED_SHARE = 8, /* Tiles are prefetched, and streamed if their kernel can do that. */
    SWI_RUNS_SHARE = 3,  /* Runs are streamed. */
    SWI_STAGED_SHARE = 2 /* Tiles are streamed even if that takes a stage. */
};

/* The walk visits items. An item is one element, or a short run that is adjacent on both sides. */
typedef struct swi_copy_plan {
    const swi_kernels *kernels;
    sw_dtype to_dtype, from_dtype;
    int64_t item_elements;
    int64_t to_size, from_size; /* These are the bytes of an item on each side. */
    int64_t to_step;            /* This separates the destination's items along its fastest axis. */
    int64_t footprint;          /* This is half the distinct bytes that are written or read. */
    bool streams;               /* The writes bypass the cache. */
    swi_walk walk;
} swi_copy_plan;

/* Returns the bytes of cache to count on. A larger cache serves many other cores too. */
static inline int64_t swi_usable_cache(void) {
    return swi_min(swi_cpu_cache_size(), SWI_MOST_USABLE_CACHE);
}

/* Says whether the footprint takes a share of that cache or more. */
static inline bool swi_outgrows_cache(const swi_copy_plan *plan, int64_t share) {
    return plan->footprint >= swi_usable_cache() / share;
}

/* Follows `count` offsets with their repeats along an axis, and returns how many there are then. */
static inline int64_t swi_repeat_offsets(int64_t *offsets, int64_t count, int64_t size,
                                         int64_t stride) {
    // NOLINTBEGIN(clang-analyzer-core.*): it loses count of the offsets that are set
    if (count == 1) {
        for (int64_t at = 1, first = offsets[0]; at < size; at++)
            offsets[at] = first + at * stride;
        return size;
    }
    for (int64_t at = 1; at < size; at++) {
        int64_t *restrict repeats = offsets + at * count;
        for (int64_t i = 0; i < count; i++)
            repeats[i] = offsets[i] + at * stride;
    }
    // NOLINTEND(clang-analyzer-core.*)
    return count * size;
}

/* These are the three strategies, which may change the plan. Copying by runs does the whole copy.
 * So does copying by channels, or else it changes nothing and returns false. Copying by tiles may
 * leave a small part: it then returns false, with that part as the plan's walk. */
void swi_copy_by_runs(swi_copy_plan *plan);
bool swi_copy_by_channels(swi_copy_plan *plan);
bool swi_copy_by_tiles(swi_copy_plan *plan);

#endif
