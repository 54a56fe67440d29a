#include "loop/copy/tiling.h"

#include <string.h>

#include "loop/copy/writer.h"

enum {
    CACHE_SETS = 64, /* The nearest cache has so many sets on every common CPU. */
    CACHE_WAYS = 8,
    NEAREST_CACHE = CACHE_SETS * CACHE_WAYS * SWI_CACHE_LINE,
    MAX_TILE_RANK = 16 /* A tile holds fewer than 2^16 items. */
};

/* The axes along which a tile has more than one index, in the destination's order. */
typedef struct tile_axes {
    swi_axis axes[MAX_TILE_RANK];
    int rank, column_rank, run_rank, row_rank;
    int source_order[MAX_TILE_RANK]; /* Axes along which the source stands still come last. */
    int cuts[2];                     /* The tile takes only a part of these axes; -1 is none. */
    int64_t last_sizes[2];
} tile_axes;

/* Says whether the last tile along an axis differs from the others. */
static bool is_cut(const swi_tile_shape *shape, int axis, int64_t size) {
    return swi_last_extent(size, shape->extents[axis]) != shape->extents[axis] ||
           swi_margin_along(shape, axis) > 0;
}

static void take_tile_axes(tile_axes *taken, const swi_walk *walk, const swi_tile_shape *shape,
                           const swi_kernel_choice *choice) {
    int places[SW_MAX_DIMS], ordered = 0;
    taken->rank = taken->column_rank = taken->run_rank = taken->row_rank = 0;
    taken->cuts[0] = taken->cuts[1] = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t extent = shape->extents[axis], size = walk->axes[axis].size;
        if (extent == 1)
            continue;
        assert(taken->rank < MAX_TILE_RANK);
        places[axis] = taken->rank;
        taken->axes[taken->rank] = walk->axes[axis];
        taken->axes[taken->rank++].size = extent + swi_margin_along(shape, axis);
        if (axis < shape->column_rank)
            taken->column_rank++;
        if (axis < shape->run_rank)
            taken->run_rank++;
        if (is_cut(shape, axis, size)) {
            assert(taken->cuts[1] < 0);
            int cut = taken->cuts[0] < 0 ? 0 : 1;
            taken->cuts[cut] = places[axis];
            taken->last_sizes[cut] = swi_last_extent(size, extent);
        }
    }
    for (int i = 0; i < choice->source_rank; i++) {
        if (shape->extents[choice->source_order[i]] > 1) {
            taken->source_order[ordered++] = places[choice->source_order[i]];
            if (i < shape->row_rank)
                taken->row_rank++;
        }
    }
    for (int axis = 0; axis < taken->rank; axis++) {
        if (taken->axes[axis].strides[SWI_FROM] == 0 || choice->source_rank == 0)
            taken->source_order[ordered++] = axis;
    }
}

/* From memory, tiles follow the source, whose reads are waited for. In the cache they follow the
 * destination, so that each thread writes lines of its own. */
static int64_t order_key(const swi_tiling *tiling, const swi_axis *axis) {
    bool by_source = tiling->prefetches && axis->strides[SWI_FROM] != 0;
    return swi_abs(axis->strides[by_source ? SWI_FROM : SWI_TO]);
}

static void plan_tile_walk(swi_tiling *tiling, const swi_tile_shape *shape) {
    const swi_walk *walk = &tiling->plan->walk;
    swi_walk *tiles = &tiling->tiles;
    memcpy(tiles->data, walk->data, sizeof walk->data);
    tiles->rank = 0;
    tiles->count = 1;
    tiling->cuts[0] = tiling->cuts[1] = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        swi_axis along = walk->axes[axis];
        int64_t extent = shape->extents[axis], last = swi_last_extent(along.size, extent);
        if (extent == along.size)
            continue;
        along.size = ((along.size - last) >> __builtin_ctzll(extent)) + 1;
        along.strides[SWI_TO] *= extent;
        along.strides[SWI_FROM] *= extent;
        int place = tiles->rank++;
        for (; place > 0 && order_key(tiling, &tiles->axes[place - 1]) > order_key(tiling, &along);
             place--)
            tiles->axes[place] = tiles->axes[place - 1];
        tiles->axes[place] = along;
        tiles->count *= along.size;
        for (int cut = 0; cut < 2; cut++)
            if (tiling->cuts[cut] >= place)
                tiling->cuts[cut]++;
        if (is_cut(shape, axis, walk->axes[axis].size))
            tiling->cuts[tiling->cuts[0] < 0 ? 0 : 1] = place;
    }
}

static int64_t count_items(const tile_axes *within, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= within->axes[axis].size;
    return count;
}

static int64_t list_axes(int64_t *offsets, const tile_axes *within, int begin, int end,
                         int operand) {
    int64_t count = 1;
    offsets[0] = 0;
    for (const swi_axis *axis = within->axes + begin; axis < within->axes + end; axis++)
        count = swi_repeat_offsets(offsets, count, axis->size, axis->strides[operand]);
    return count;
}

/* Like list_rows and list_slices, this lists into `room` and returns what is left of it. */
static int64_t *list_runs(swi_tile_form *form, int64_t *room, const tile_axes *within) {
    form->run_items = count_items(within, within->run_rank);
    form->runs = room;
    form->run_count = list_axes(room, within, within->run_rank, within->rank, SWI_TO);
    return room + form->run_count;
}

/* Lists up to `most` chunks that cover `nbytes` from `first`, and returns how many. A chunk is
 * prefetched at its start and every line after, so the last is moved back until its final prefetch
 * falls on the run's final byte. A run of a line or less does not repay a chunk. */
static int64_t cover_run(int64_t *chunks, int64_t most, int64_t first, int64_t nbytes) {
    const int64_t final_prefetch = SWI_CHUNK - SWI_CACHE_LINE;
    int64_t last = swi_max(nbytes - 1 - final_prefetch, 0), count = 0;
    for (int64_t at = 0; nbytes > SWI_CACHE_LINE && at < nbytes && count < most; at += SWI_CHUNK)
        chunks[count++] = first + swi_min(at, last);
    return count;
}

/* Lists up to `most` chunks of an operand's part of a tile, and returns how many. The operand's
 * fastest axes make one run, as long as their gaps hold no whole line. The others repeat that run.
 */
static int64_t list_chunks(int64_t *chunks, int64_t most, const tile_axes *within,
                           const swi_copy_plan *plan, int operand) {
    int64_t first = 0, nbytes = operand == SWI_TO ? plan->to_size : plan->from_size;
    int i = 0;
    for (; i < within->rank; i++) {
        const swi_axis *axis = &within->axes[operand == SWI_TO ? i : within->source_order[i]];
        if (swi_abs(axis->strides[operand]) >= nbytes + SWI_CACHE_LINE)
            break;
        nbytes += (axis->size - 1) * swi_abs(axis->strides[operand]);
        first += swi_min((axis->size - 1) * axis->strides[operand], 0);
    }
    if (!swi_is_aligned(&plan->walk, operand, nbytes) || nbytes % SWI_CACHE_LINE)
        nbytes += SWI_CACHE_LINE - 1; /* The run may touch one line more. */
    int64_t count = cover_run(chunks, most, first, nbytes);
    for (; i < within->rank && count > 0; i++) {
        const swi_axis *axis = &within->axes[operand == SWI_TO ? i : within->source_order[i]];
        if (axis->strides[operand] != 0)
            count = swi_repeat_offsets(chunks, count, swi_min(axis->size, most / count),
                                       axis->strides[operand]);
    }
    return count;
}

/* Rows go forwards in the source, so an axis that goes backwards is listed from its end. That moves
 * the tile's `first` item. */
static int64_t *list_rows(swi_tile *tile, int64_t *room, const tile_axes *within,
                          const int64_t *to_strides, int64_t first[2]) {
    tile->to_rows = room;
    tile->rows = 1;
    room[0] = 0;
    for (int i = 0; i < within->row_rank; i++) {
        const swi_axis *axis = &within->axes[within->source_order[i]];
        int64_t stride = to_strides[within->source_order[i]];
        if (axis->strides[SWI_FROM] < 0) {
            first[SWI_TO] += (axis->size - 1) * stride;
            first[SWI_FROM] += (axis->size - 1) * axis->strides[SWI_FROM];
            stride = -stride;
        }
        tile->rows = swi_repeat_offsets(room, tile->rows, axis->size, stride);
    }
    return room + tile->rows;
}

static int64_t *list_slices(swi_tile *tile, int64_t *room, const tile_axes *within,
                            const int64_t *to_strides, const int64_t first[2]) {
    int64_t slices = 1;
    for (int i = within->row_rank; i < within->rank; i++)
        slices *= within->source_order[i] < within->column_rank
                      ? 1
                      : within->axes[within->source_order[i]].size;
    int64_t *to_slices = room, *from_slices = room + slices;
    to_slices[0] = first[SWI_TO];
    from_slices[0] = first[SWI_FROM];
    tile->to_slices = to_slices;
    tile->from_slices = from_slices;
    tile->slices = 1;
    for (int i = within->row_rank; i < within->rank; i++) {
        int at = within->source_order[i];
        if (at < within->column_rank)
            continue;
        const swi_axis *axis = &within->axes[at];
        swi_repeat_offsets(to_slices, tile->slices, axis->size, to_strides[at]);
        tile->slices =
            swi_repeat_offsets(from_slices, tile->slices, axis->size, axis->strides[SWI_FROM]);
    }
    return from_slices + slices;
}

static void list_form(swi_tiling *tiling, swi_tile_form *form, int64_t *room, const int64_t *end,
                      const tile_axes *within) {
    const swi_copy_plan *plan = tiling->plan;
    int64_t to_strides[MAX_TILE_RANK], first[2] = {0, 0};
    for (int axis = 0; axis < within->rank; axis++)
        to_strides[axis] = tiling->staged ? count_items(within, axis) * plan->from_size
                                          : within->axes[axis].strides[SWI_TO];
    form->tile.from_columns = tiling->from_columns;
    form->tile.columns = count_items(within, within->column_rank);
    form->tile.repeats = tiling->repeats && form->tile.columns * plan->from_size >= SWI_LANE;
    form->tile.size = plan->from_size;
    form->tile.to_step = tiling->staged ? plan->from_size : plan->to_step;
    room = list_rows(&form->tile, room, within, to_strides, first);
    room = list_slices(&form->tile, room, within, to_strides, first);
    form->tile.streams = plan->streams && !tiling->staged &&
                         form->tile.columns * plan->to_size % SWI_CACHE_LINE == 0;
    if (tiling->staged)
        room = list_runs(form, room, within);
    assert(room <= end);
    int64_t count = tiling->prefetches ? list_chunks(room, end - room, within, plan, SWI_FROM) : 0;
    form->source_chunks = count;
    if (tiling->prefetches && !plan->streams)
        count += list_chunks(room + count, end - room - count, within, plan, SWI_TO);
    form->chunks = room;
    form->chunk_count = count;
}

static void list_forms(swi_tiling *tiling, tile_axes *within) {
    int cuts = within->cuts[0] < 0 ? 0 : within->cuts[1] < 0 ? 1 : 2;
    int64_t *room = tiling->offsets, share = SWI_TILING_OFFSETS >> cuts, sizes[2];
    for (int cut = 0; cut < cuts; cut++) {
        sizes[cut] = within->axes[within->cuts[cut]].size;
        within->axes[within->cuts[cut]].size = swi_max(sizes[cut], within->last_sizes[cut]);
    }
    if (!tiling->pattern)
        list_axes(tiling->from_columns, within, 0, within->column_rank, SWI_FROM);
    for (int form = 0; form < 1 << cuts; form++, room += share) {
        for (int cut = 0; cut < cuts; cut++)
            within->axes[within->cuts[cut]].size =
                form >> cut & 1 ? within->last_sizes[cut] : sizes[cut];
        list_form(tiling, &tiling->forms[form], room, room + share, within);
    }
}

/* The kernels come back to each line that they write, so a tile can go straight to the destination
 * only if its runs spread over the sets of the nearest cache. */
static bool crowds_cache(const tile_axes *within) {
    int64_t starts[SWI_MAX_RUNS],
        count = list_axes(starts, within, within->run_rank, within->rank, SWI_TO);
    uint8_t lines[CACHE_SETS] = {0};
    for (int64_t run = 0; run < count; run++) {
        uint64_t line = (uint64_t)starts[run] / SWI_CACHE_LINE;
        if ((run == 0 || line != (uint64_t)starts[run - 1] / SWI_CACHE_LINE) &&
            ++lines[line % CACHE_SETS] > CACHE_WAYS)
            return true;
    }
    return false;
}

/* The CPU's own prefetcher keeps up with long items, and with the writes of a fill. */
static bool needs_prefetching(const swi_copy_plan *plan, const swi_kernel_choice *choice) {
    if (choice->source_rank == 0 || (plan->from_size >= SWI_LONG_ITEM && !plan->streams))
        return false;
    return swi_outgrows_cache(plan, SWI_TILED_SHARE);
}

static bool needs_stage(const swi_copy_plan *plan, const swi_kernel_choice *choice,
                        const swi_tile_shape *shape, const tile_axes *axes) {
    if (plan->streams)
        return !shape->streams_directly;
    if (plan->to_dtype != plan->from_dtype)
        return true;
    if (plan->to_step != plan->to_size)
        return choice->row_rank > 0;
    return plan->to_size < SWI_CACHE_LINE && plan->walk.count * plan->to_size > NEAREST_CACHE &&
           crowds_cache(axes);
}

void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan, const swi_kernel_choice *choice) {
    swi_tile_shape shape;
    tile_axes axes;
    swi_choose_tile_shape(&shape, plan, choice);
    take_tile_axes(&axes, &plan->walk, &shape, choice);
    tiling->plan = plan;
    tiling->repeats = choice->repeats;
    tiling->pattern = choice->shuffles ? &choice->pattern : NULL;
    tiling->margin = shape.margin * plan->walk.axes[shape.run_rank - 1].strides[SWI_TO];
    tiling->prefetches = needs_prefetching(plan, choice);
    tiling->staged = needs_stage(plan, choice, &shape, &axes);
    plan_tile_walk(tiling, &shape);
    list_forms(tiling, &axes);
}
