/* Works out the byte shuffles that put a copy's first few axes in the destination's order. */
#ifndef SWI_LOOP_COPY_SHUFFLE_PATTERN_H
#define SWI_LOOP_COPY_SHUFFLE_PATTERN_H

#include "loop/copy/plan.h"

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
