#include "loop/copy/tiling.h"

#include <string.h>

#include "loop/copy/writer.h"

enum {
    CACHE_SETS = 64, /* of the nearest cache, on every CPU that matters here */
    CACHE_WAYS = 8,
    NEAREST_CACHE = CACHE_SETS * CACHE_WAYS * SWI_CACHE_LINE,
    MAX_BOX_RANK = 16 /* a tile holds fewer than 2^16 items */
};

/* The axes along which a box has more than one index, in the destination's order. */
typedef struct box_axes {
    swi_axis axes[MAX_BOX_RANK];
    int rank, column_rank, run_rank, row_rank;
    int source_order[MAX_BOX_RANK]; /* those that the source stands still along come last */
    int cuts[2];                    /* those that it takes a part of, or -1 */
    int64_t last_sizes[2];
} box_axes;

/* Whether the last tile along an axis differs from the others. */
static bool is_cut(const swi_box *box, int axis, int64_t size) {
    return swi_last_extent(size, box->extents[axis]) != box->extents[axis] ||
           swi_margin_along(box, axis) > 0;
}

static void take_box_axes(box_axes *taken, const swi_walk *walk, const swi_box *box,
                          const swi_deal *deal) {
    int places[SW_MAX_DIMS], ordered = 0;
    taken->rank = taken->column_rank = taken->run_rank = taken->row_rank = 0;
    taken->cuts[0] = taken->cuts[1] = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t extent = box->extents[axis], size = walk->axes[axis].size;
        if (extent == 1)
            continue;
        places[axis] = taken->rank;
        taken->axes[taken->rank] = walk->axes[axis];
        taken->axes[taken->rank++].size = extent + swi_margin_along(box, axis);
        taken->column_rank += axis < box->column_rank;
        taken->run_rank += axis < box->run_rank;
        if (is_cut(box, axis, size)) {
            int cut = taken->cuts[0] >= 0;
            taken->cuts[cut] = places[axis];
            taken->last_sizes[cut] = swi_last_extent(size, extent);
        }
    }
    for (int i = 0; i < deal->source_rank; i++) {
        if (box->extents[deal->source_order[i]] > 1) {
            taken->source_order[ordered++] = places[deal->source_order[i]];
            taken->row_rank += i < box->row_rank;
        }
    }
    for (int axis = 0; axis < taken->rank; axis++) {
        if (taken->axes[axis].strides[SWI_FROM] == 0 || deal->source_rank == 0)
            taken->source_order[ordered++] = axis;
    }
}

/* From memory, tiles follow the source, whose reads are waited for. In the cache they follow the
 * destination, so that each thread writes lines of its own. */
static int64_t order_key(const swi_tiling *tiling, const swi_axis *axis) {
    bool by_source = tiling->prefetches && axis->strides[SWI_FROM] != 0;
    return swi_abs(axis->strides[by_source ? SWI_FROM : SWI_TO]);
}

static void plan_tile_walk(swi_tiling *tiling, const swi_box *box) {
    const swi_walk *walk = &tiling->plan->walk;
    swi_walk *tiles = &tiling->tiles;
    memcpy(tiles->data, walk->data, sizeof walk->data);
    tiles->rank = 0;
    tiles->count = 1;
    tiling->cuts[0] = tiling->cuts[1] = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        swi_axis along = walk->axes[axis];
        int64_t extent = box->extents[axis], last = swi_last_extent(along.size, extent);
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
            tiling->cuts[cut] += tiling->cuts[cut] >= place;
        if (is_cut(box, axis, walk->axes[axis].size))
            tiling->cuts[tiling->cuts[0] >= 0] = place;
    }
}

static int64_t count_items(const box_axes *box, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= box->axes[axis].size;
    return count;
}

static int64_t list_axes(int64_t *offsets, const box_axes *box, int begin, int end, int operand) {
    int64_t count = 1;
    offsets[0] = 0;
    for (const swi_axis *axis = box->axes + begin; axis < box->axes + end; axis++)
        count = swi_repeat_offsets(offsets, count, axis->size, axis->strides[operand]);
    return count;
}

/* Each of these lists into `room`, and returns what is left of it. */
static int64_t *list_runs(swi_tile_form *form, int64_t *room, const box_axes *box) {
    form->run_items = count_items(box, box->run_rank);
    form->runs = room;
    form->run_count = list_axes(room, box, box->run_rank, box->rank, SWI_TO);
    return room + form->run_count;
}

/* Adds an operand's chunks. A run goes on over gaps that hold no whole line, and its last chunk
 * goes back over the one before. Runs much shorter than a chunk are left out, as is what does not
 * fit. */
static int64_t *list_chunks(swi_tile_form *form, int64_t *room, const box_axes *box,
                            const swi_copy_plan *plan, int operand, int64_t most) {
    int64_t first = 0, nbytes = operand == SWI_TO ? plan->to_size : plan->from_size;
    int64_t count = 0;
    int i = 0;
    for (; i < box->rank; i++) {
        const swi_axis *axis = &box->axes[operand == SWI_TO ? i : box->source_order[i]];
        if (swi_abs(axis->strides[operand]) >= nbytes + SWI_CACHE_LINE)
            break;
        nbytes += (axis->size - 1) * swi_abs(axis->strides[operand]);
        first += swi_min((axis->size - 1) * axis->strides[operand], 0);
    }
    if (!swi_is_aligned(&plan->walk, operand, nbytes) || nbytes % SWI_CACHE_LINE)
        nbytes += SWI_CACHE_LINE - 1;
    int64_t last = swi_max(nbytes - SWI_CHUNK + SWI_CACHE_LINE - 2, 0);
    for (int64_t at = 0; at < nbytes && nbytes > SWI_CHUNK / 4 && count < most; at += SWI_CHUNK)
        room[count++] = first + swi_min(at, last);
    for (; i < box->rank && count > 0; i++) {
        const swi_axis *axis = &box->axes[operand == SWI_TO ? i : box->source_order[i]];
        if (axis->strides[operand] != 0)
            count = swi_repeat_offsets(room, count, swi_min(axis->size, most / count),
                                       axis->strides[operand]);
    }
    for (int64_t chunk = 0; chunk < count; chunk++)
        room[chunk] = (room[chunk] & -2) | operand;
    form->chunk_count += count;
    return room + count;
}

/* Rows go forwards in the source, so an axis that goes backwards is listed from its end. That moves
 * the tile's `first` item. */
static int64_t *list_rows(swi_tile *tile, int64_t *room, const box_axes *box,
                          const int64_t *to_strides, int64_t first[2]) {
    tile->to_rows = room;
    tile->rows = 1;
    room[0] = 0;
    for (int i = 0; i < box->row_rank; i++) {
        const swi_axis *axis = &box->axes[box->source_order[i]];
        int64_t stride = to_strides[box->source_order[i]];
        if (axis->strides[SWI_FROM] < 0) {
            first[SWI_TO] += (axis->size - 1) * stride;
            first[SWI_FROM] += (axis->size - 1) * axis->strides[SWI_FROM];
            stride = -stride;
        }
        tile->rows = swi_repeat_offsets(room, tile->rows, axis->size, stride);
    }
    return room + tile->rows;
}

static int64_t *list_layers(swi_tile *tile, int64_t *room, const box_axes *box,
                            const int64_t *to_strides, const int64_t first[2]) {
    int64_t layers = 1;
    for (int i = box->row_rank; i < box->rank; i++)
        layers *=
            box->source_order[i] < box->column_rank ? 1 : box->axes[box->source_order[i]].size;
    int64_t *to_layers = room, *from_layers = room + layers;
    to_layers[0] = first[SWI_TO];
    from_layers[0] = first[SWI_FROM];
    tile->to_layers = to_layers;
    tile->from_layers = from_layers;
    tile->layers = 1;
    for (int i = box->row_rank; i < box->rank; i++) {
        int at = box->source_order[i];
        if (at < box->column_rank)
            continue;
        const swi_axis *axis = &box->axes[at];
        swi_repeat_offsets(to_layers, tile->layers, axis->size, to_strides[at]);
        tile->layers =
            swi_repeat_offsets(from_layers, tile->layers, axis->size, axis->strides[SWI_FROM]);
    }
    return from_layers + layers;
}

static void list_form(swi_tiling *tiling, swi_tile_form *form, int64_t *room, const int64_t *end,
                      const box_axes *box) {
    const swi_copy_plan *plan = tiling->plan;
    int64_t to_strides[MAX_BOX_RANK], first[2] = {0, 0};
    for (int axis = 0; axis < box->rank; axis++)
        to_strides[axis] = tiling->staged ? count_items(box, axis) * plan->from_size
                                          : box->axes[axis].strides[SWI_TO];
    form->tile.from_columns = tiling->from_columns;
    form->tile.columns = count_items(box, box->column_rank);
    form->tile.repeats = tiling->repeats && form->tile.columns * plan->from_size >= SWI_LANE;
    form->tile.size = plan->from_size;
    form->tile.to_step = tiling->staged ? plan->from_size : plan->to_step;
    room = list_rows(&form->tile, room, box, to_strides, first);
    room = list_layers(&form->tile, room, box, to_strides, first);
    form->tile.streams = plan->streams && !tiling->staged &&
                         form->tile.columns * plan->to_size % SWI_CACHE_LINE == 0;
    if (tiling->staged)
        room = list_runs(form, room, box);
    form->chunks = room;
    form->chunk_count = 0;
    if (tiling->prefetches)
        room = list_chunks(form, room, box, plan, SWI_FROM, end - room);
    if (tiling->prefetches && !plan->streams)
        list_chunks(form, room, box, plan, SWI_TO, end - room);
}

static void list_forms(swi_tiling *tiling, box_axes *box) {
    int cuts = (box->cuts[0] >= 0) + (box->cuts[1] >= 0);
    int64_t *room = tiling->offsets, share = SWI_TILING_OFFSETS >> cuts, sizes[2];
    for (int cut = 0; cut < cuts; cut++) {
        sizes[cut] = box->axes[box->cuts[cut]].size;
        box->axes[box->cuts[cut]].size = swi_max(sizes[cut], box->last_sizes[cut]);
    }
    if (!tiling->pattern)
        list_axes(tiling->from_columns, box, 0, box->column_rank, SWI_FROM);
    for (int form = 0; form < 1 << cuts; form++, room += share) {
        for (int cut = 0; cut < cuts; cut++)
            box->axes[box->cuts[cut]].size = form >> cut & 1 ? box->last_sizes[cut] : sizes[cut];
        list_form(tiling, &tiling->forms[form], room, room + share, box);
    }
}

/* The kernels come back to each line that they write, so a tile can go straight to the destination
 * only if its runs spread over the sets of the nearest cache. */
static bool crowds_cache(const box_axes *box) {
    int64_t starts[SWI_MAX_RUNS], count = list_axes(starts, box, box->run_rank, box->rank, SWI_TO);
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
static bool needs_prefetching(const swi_copy_plan *plan, const swi_deal *deal) {
    if (deal->source_rank == 0 || (plan->from_size >= SWI_LONG_ITEM && !plan->streams))
        return false;
    return swi_outgrows_cache(plan, SWI_TILED_SHARE);
}

static bool needs_stage(const swi_copy_plan *plan, const swi_deal *deal, const swi_box *box,
                        const box_axes *axes) {
    if (plan->streams)
        return !box->streams_directly;
    if (plan->to_dtype != plan->from_dtype)
        return true;
    if (plan->to_step != plan->to_size)
        return deal->row_rank > 0;
    return plan->to_size < SWI_CACHE_LINE && plan->walk.count * plan->to_size > NEAREST_CACHE &&
           crowds_cache(axes);
}

void swi_plan_tiles(swi_tiling *tiling, swi_copy_plan *plan, const swi_deal *deal) {
    swi_box box;
    box_axes axes;
    swi_choose_box(&box, plan, deal);
    take_box_axes(&axes, &plan->walk, &box, deal);
    tiling->plan = plan;
    tiling->repeats = deal->repeats;
    tiling->pattern = deal->shuffles ? &deal->pattern : NULL;
    tiling->margin = box.margin * plan->walk.axes[box.run_rank - 1].strides[SWI_TO];
    tiling->prefetches = needs_prefetching(plan, deal);
    tiling->staged = needs_stage(plan, deal, &box, &axes);
    plan_tile_walk(tiling, &box);
    list_forms(tiling, &axes);
}
