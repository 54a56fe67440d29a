/* Works out the byte shuffles that put a copy's first few axes in the destination's order. */
#ifndef SWI_LOOP_COPY_SHUFFLE_PATTERN_H
#define SWI_LOOP_COPY_SHUFFLE_PATTERN_H

#include "loop/copy/plan.h"

/* The walk's first `rank` axes, the last of them only up to `last_size`: `count` items, to be put
 * together in lanes of `width` bytes. */
typedef struct swi_pattern_axes {
    int rank;
    int64_t last_size, count, width;
} swi_pattern_axes;

/* Takes few items that fill their lanes well. False if there are none such. */
bool swi_choose_pattern_axes(swi_pattern_axes *axes, const swi_copy_plan *plan, int64_t width);

/* Returns the number of windows, or 0 as soon as they average over `most` for each lane. */
int64_t swi_make_pattern(swi_pattern *pattern, const swi_copy_plan *plan,
                         const swi_pattern_axes *axes, float most);

#endif
