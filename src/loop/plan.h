/* What the strategies of the copy engine share. */
#ifndef SWI_LOOP_PLAN_H
#define SWI_LOOP_PLAN_H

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
    SWI_SHORTEST_STREAM = 256,
    SWI_BYTES_PER_THREAD = 64 << 10 /* less than this is not worth handing to another thread */
};

/* The walk visits items. An item is one element, or a short run that is adjacent on both sides. */
typedef struct swi_copy_plan {
    const swi_kernels *kernels;
    sw_dtype to_dtype, from_dtype;
    int64_t item_elements;
    int64_t to_size, from_size; /* of an item */
    int64_t to_step;            /* between the destination's items, along its fastest axis */
    bool streams;               /* the writes bypass the cache */
    swi_walk walk;
} swi_copy_plan;

/* The bytes of cache to count on. A larger cache serves many other cores too. */
static inline int64_t swi_usable_cache(void) {
    return swi_min(swi_cpu_cache_size(), 32 << 20);
}

/* The strategies. Each does the whole copy, and may change the plan. The last two need two axes or
 * more. The one for channels returns false, and changes nothing, if the layouts do not suit it. */
void swi_copy_by_runs(swi_copy_plan *plan);
bool swi_copy_by_channels(swi_copy_plan *plan);
void swi_copy_by_tiles(swi_copy_plan *plan);

#endif
