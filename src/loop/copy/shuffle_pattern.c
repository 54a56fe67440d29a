#include "loop/copy/tile_kernel.h"

#include <string.h>

enum {
    LONGEST = 1024,  /* A pattern has at most so many bytes. */
    LONG_AXIS = 32,  /* On an axis of so many parts, a remainder does not matter. */
    ENOUGH_LANES = 4 /* With so many lanes, a last one that overlaps adds little. */
};

/* A window lies between the pattern's lowest and highest byte, so these must be a lane apart. */
static bool fills_lanes(int64_t nbytes, int64_t span, int64_t width) {
    return span >= width && ((nbytes & (width - 1)) == 0 || nbytes >= ENOUGH_LANES * width);
}

/* Returns how much of an axis to add to `nbytes` that span `span`: a divisor of its size if one
 * will do, since the remainder is copied separately. It returns 0 if no part of it will do. */
static int64_t part_to_take(const swi_axis *axis, int64_t nbytes, int64_t span, int64_t width) {
    int64_t step = swi_abs(axis->strides[SWI_FROM]), least = 0;
    int64_t most = swi_min(LONGEST, SWI_MAX_LANES * width) / nbytes;
    for (int64_t part = 2; part <= swi_min(axis->size, most); part++) {
        if (!fills_lanes(part * nbytes, span + (part - 1) * step, width))
            continue;
        bool is_exact = (part * nbytes & (width - 1)) == 0;
        if (is_exact && axis->size >= LONG_AXIS * part)
            return part;
        if (axis->size < LONG_AXIS * most && axis->size % part == 0)
            return part;
        least = least ? least : part;
    }
    return axis->size <= most ? axis->size : least;
}

bool swi_choose_pattern_axes(swi_pattern_axes *axes, const swi_copy_plan *plan, int64_t width) {
    int64_t size = plan->from_size, span = size;
    *axes = (swi_pattern_axes){.count = 1, .width = width};
    while (axes->rank < plan->walk.rank) {
        const swi_axis *axis = &plan->walk.axes[axes->rank];
        int64_t part = part_to_take(axis, axes->count * size, span, width);
        if (part == 0 || axis->strides[SWI_TO] != axes->count * plan->to_step)
            break;
        *axes = (swi_pattern_axes){
            .rank = axes->rank + 1, .last_size = part, .count = axes->count * part, .width = width};
        span += (part - 1) * swi_abs(axis->strides[SWI_FROM]);
        if (fills_lanes(axes->count * size, span, width))
            return true;
    }
    return axes->rank > 0 && span >= width && axes->count * size >= width;
}

/* Lists where each byte comes from, and returns the end of the highest. */
static int64_t list_sources(int64_t *sources, const swi_copy_plan *plan,
                            const swi_pattern_axes *axes) {
    int64_t count = plan->from_size, end = count;
    for (int64_t byte = 0; byte < count; byte++)
        sources[byte] = byte;
    for (int axis = 0; axis < axes->rank; axis++) {
        int64_t size = axis == axes->rank - 1 ? axes->last_size : plan->walk.axes[axis].size;
        int64_t stride = plan->walk.axes[axis].strides[SWI_FROM];
        count = swi_repeat_offsets(sources, count, size, stride);
        end += swi_max((size - 1) * stride, 0);
    }
    return end;
}

/* Covers the sources of a lane with windows, and returns how many, or 0 if that is over `most`.
 * Starting each window at the lowest byte that is still wanted needs the fewest. */
static int64_t cover_lane(swi_shuffle_window *windows, int64_t most, const int64_t *sources,
                          int64_t end, int64_t width) {
    int64_t count = 0;
    for (uint64_t wanted = UINT64_MAX >> (64 - width); wanted; count++) {
        if (count >= most)
            return 0;
        swi_shuffle_window *window = &windows[count];
        int64_t start = end - width;
        for (uint64_t left = wanted; left; left &= left - 1)
            start = swi_min(start, sources[__builtin_ctzll(left)]);
        window->from = start;
        memset(window->indices, SWI_NO_INDEX, sizeof window->indices);
        for (uint64_t left = wanted; left; left &= left - 1) {
            int byte = __builtin_ctzll(left);
            if (sources[byte] - start < width) {
                window->indices[byte] = (uint8_t)(sources[byte] - start);
                wanted &= ~((uint64_t)1 << byte);
            }
        }
    }
    return count;
}

int64_t swi_make_pattern(swi_shuffle_pattern *pattern, const swi_copy_plan *plan,
                         const swi_pattern_axes *axes, float most) {
    int64_t sources[LONGEST], end = list_sources(sources, plan, axes), windows = 0;
    int64_t width = pattern->width = axes->width;
    pattern->nbytes = axes->count * plan->from_size;
    for (int64_t lane = 0; lane * width < pattern->nbytes; lane++) {
        int64_t first = swi_min(lane * width, pattern->nbytes - width);
        int64_t allowed = swi_min((int64_t)(most * (float)(lane + 1)) + 1, SWI_MAX_WINDOWS);
        int64_t count =
            cover_lane(pattern->windows + windows, allowed - windows, sources + first, end, width);
        if (count == 0)
            return 0;
        pattern->counts[lane] = (uint8_t)count;
        windows += count;
    }
    return windows;
}
