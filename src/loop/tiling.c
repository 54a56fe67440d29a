#include "loop/tiling.h"

#include <string.h>

#include "base/cpu.h"
#include "loop/writer.h"

/* In bytes, but for the last two. */
enum {
    NEAREST_CACHE = 32 << 10,
    CACHE_WAY = 4096, /* lines this far apart compete for one set of that cache */
    SMALLEST_TILE = 2048,
    NARROWEST_TRANSPOSE = 16,
    DIRECT_ROW = 128,
    GATHERED_ROW = 256,
    STAGED_ROW = 512,
    FEWEST_GATHERED = 8,
    MOST_STREAMS = 128
};

/* Other cores share the cache, so a copy of more than this part of it may well wait for memory. */
enum {
    PREFETCHED_SHARE = 8
};

static void add_axis(swi_group *group, swi_walk *walk, int axis, int operand) {
    swi_axis *added = &group->axes[group->rank++];
    *added = swi_take_axis(walk, axis);
    swi_face_forwards(walk, added, operand);
    group->count *= added->size;
}

/* Adds the axis that carries on where the group ends in `operand`, if there is one. */
static bool extend(swi_group *group, swi_walk *walk, int operand) {
    int64_t end = group->axes[0].strides[operand] * group->count;
    for (int axis = 0; axis < walk->rank && group->count < 1 << SWI_GROUP_RANK; axis++) {
        if (swi_abs(walk->axes[axis].strides[operand]) == end) {
            add_axis(group, walk, axis, operand);
            return true;
        }
    }
    return false;
}

/* The columns take the destination's axes until they are `width` items wide, even axes that the
 * rows would want. After that, the shorter group has the first choice. */
static void deal_axes(swi_tiling *tiling, const swi_walk *whole, int64_t width) {
    swi_walk *walk = &tiling->rest;
    memcpy(walk, whole, offsetof(swi_walk, axes) + whole->rank * sizeof(swi_axis));
    swi_group *rows = &tiling->rows, *columns = &tiling->columns;
    rows->rank = columns->rank = 0;
    rows->count = columns->count = 1;
    add_axis(columns, walk, 0, SWI_TO);
    while (columns->count < width && extend(columns, walk, SWI_TO))
        continue;
    if (walk->rank == 0)
        rows->axes[rows->rank++] = (swi_axis){.size = 1};
    else
        add_axis(rows, walk, (int)swi_max(swi_fastest_axis(walk, SWI_FROM), 0), SWI_FROM);
    while ((rows->count < columns->count && extend(rows, walk, SWI_FROM)) ||
           extend(columns, walk, SWI_TO) || extend(rows, walk, SWI_FROM))
        continue;
}

/* The bytes that a tile writes in one run, if it takes every column. */
static int64_t written_run(const swi_tiling *tiling) {
    int64_t row = tiling->columns.count * tiling->plan->to_size;
    return tiling->rows.axes[0].strides[SWI_TO] == row ? row * tiling->rows.axes[0].size : row;
}

/* Whether a tile is large enough to repay its lists, and either can be transposed in registers or
 * has rows long enough to be gathered item by item. */
static bool is_good_deal(const swi_tiling *tiling) {
    int64_t size = tiling->plan->from_size;
    int64_t width = tiling->columns.count * size, height = tiling->rows.count * size;
    bool transposes = tiling->rows.axes[0].strides[SWI_FROM] == size &&
                      swi_min(width, height) >= NARROWEST_TRANSPOSE;
    return width * tiling->rows.count >= SMALLEST_TILE &&
           (transposes ||
            (tiling->columns.count >= FEWEST_GATHERED && written_run(tiling) >= GATHERED_ROW));
}

/* The whole group if it fits in `most` items. Otherwise an even share, in whole lines if it can. */
static int64_t side_within(const swi_group *group, int64_t most, int64_t size) {
    most = swi_min(swi_max(most, 1), SWI_TILE_SIDE);
    if (group->count <= most)
        return group->count;
    int64_t unit = SWI_CACHE_LINE / swi_min(size & -size, SWI_CACHE_LINE);
    if (unit > most)
        return most;
    int64_t shares = swi_divide_up(group->count, most - most % unit);
    return swi_divide_up(swi_divide_up(group->count, shares), unit) * unit;
}

/* The greatest power of two, up to `limit`, that divides the distance between any two rows of the
 * destination. */
static int64_t row_alignment(const swi_group *rows, int64_t limit) {
    int64_t bits = limit;
    for (int axis = 0; axis < rows->rank; axis++)
        bits |= rows->axes[axis].strides[SWI_TO];
    return bits & -bits;
}

/* Makes tiles of up to `nbytes`, about `width` items wide, or wider if there are few rows. */
static void set_sides(swi_tiling *tiling, int64_t width, int64_t nbytes) {
    int64_t size = tiling->plan->from_size, area = nbytes / size;
    if (tiling->columns.count <= 2 * width)
        width *= 2;
    width = swi_max(width, NEAREST_CACHE / size / swi_min(tiling->rows.count, SWI_TILE_SIDE));
    width = swi_min(width, SWI_TILE_SIDE - tiling->margin);
    tiling->columns.side = side_within(&tiling->columns, width, tiling->plan->to_size);
    if (tiling->columns.side == tiling->columns.count)
        tiling->margin = 0;
    tiling->rows.side =
        side_within(&tiling->rows, area / (tiling->columns.side + tiling->margin), size);
}

/* The kernel comes back to each line of the destination, so a tile can go straight there only if
 * its rows spread over the sets of the nearest cache. */
static bool size_direct_tiles(swi_tiling *tiling) {
    int64_t size = tiling->plan->from_size;
    set_sides(tiling, swi_max(DIRECT_ROW / size, 4), NEAREST_CACHE);
    return size >= SWI_CACHE_LINE ||
           tiling->rows.side * row_alignment(&tiling->rows, CACHE_WAY) <= NEAREST_CACHE;
}

/* Each column is a stream of reads, and memory serves only so many well. */
static void size_streamed_tiles(swi_tiling *tiling) {
    const swi_copy_plan *plan = tiling->plan;
    int64_t width = swi_max(swi_min(MOST_STREAMS, STAGED_ROW / plan->from_size), 8);
    bool ragged = row_alignment(&tiling->rows, SWI_CACHE_LINE) < SWI_CACHE_LINE ||
                  (uintptr_t)tiling->rest.data[SWI_TO] % SWI_CACHE_LINE != 0;
    if (ragged && SWI_CACHE_LINE % plan->to_size == 0)
        tiling->margin = SWI_CACHE_LINE / plan->to_size;
    set_sides(tiling, swi_max(width, 4 * tiling->margin), SWI_TILE_BYTES);
}

void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan) {
    tiling->plan = plan;
    tiling->margin = 0;
    deal_axes(tiling, &plan->walk, 1);
    for (int64_t width = swi_min(plan->walk.axes[0].size, SWI_TILE_SIDE) + 1;
         width <= SWI_TILE_SIDE && !is_good_deal(tiling); width *= 2)
        deal_axes(tiling, &plan->walk, width);
    plan->streams = plan->streams && written_run(tiling) >= SWI_SHORTEST_STREAM;
    tiling->prefetches = plan->walk.count * plan->to_size > swi_usable_cache() / PREFETCHED_SHARE;
    tiling->staged = !swi_writes_directly(plan) || !size_direct_tiles(tiling);
    if (plan->streams)
        size_streamed_tiles(tiling);
    else if (tiling->staged)
        set_sides(tiling, swi_max(STAGED_ROW / plan->from_size, 8), NEAREST_CACHE);
}
