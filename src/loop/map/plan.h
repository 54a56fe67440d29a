/* What the two strategies of a map share. */
#ifndef SWI_LOOP_MAP_PLAN_H
#define SWI_LOOP_MAP_PLAN_H

#include <stdatomic.h>

#include "loop/copy/plan.h"
#include "loop/map/map.h"

typedef struct swi_map_plan {
    const swi_map *map;
    const swi_kernels *kernels;
    bool streams;            /* The writes bypass the cache. */
    bool only_tests;         /* Nothing is written, and operand 0 of the walk is the first input. */
    atomic_bool found_false; /* The test has found a false. */
    swi_walk walk;
} swi_map_plan;

/* Says whether runs along `inner` go to the kernel that takes operand 2 as one number. */
static inline bool swi_is_by_number(const swi_map *map, const swi_axis *inner) {
    return map->kernel_by_number && inner->strides[2] == 0;
}

/* Computes the elements from `begin` up to `end` of `walk`, which is the plan's or a part of it, on
 * this thread. `between` may be NULL, or is called before each run. */
void swi_map_runs(swi_map_plan *plan, const swi_walk *walk, int64_t begin, int64_t end,
                  void (*between)(void *context), void *context);

/* Does the whole map and returns true, or returns false if plain runs suit the layouts better. */
bool swi_map_by_tiles(swi_map_plan *plan);

#endif
