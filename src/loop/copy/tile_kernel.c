#include "loop/copy/tile_kernel.h"

#include <string.h>

#include "loop/copy/shuffle_pattern.h"
#include "loop/copy/writer.h"

enum {
    PATTERN_USES = 64,   /* that repay making one, for each byte of an item */
    WIDE_WINDOWS = 7,    /* in a wide lane, whose masks the registers hold */
    FEWEST_GATHERED = 4, /* columns that make a band of the kernel */
    GATHERED = 64,
    WIDE_ENOUGH = 256 /* bytes, past which the end of a side does not matter */
};

/* Rough costs, in the time that it takes to load and store an item. They need only rank the
 * kernels, and follow the number of instructions. */
static const float impossible = 1e9F, layer_cost = 16, lane_cost = 1.5F, wide_window_cost = 1.6F;

static void sort_by_source(swi_deal *deal, const swi_walk *walk) {
    deal->source_rank = 0;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t step = swi_abs(walk->axes[axis].strides[SWI_FROM]);
        if (step == 0)
            continue;
        int place = deal->source_rank++, *order = deal->source_order;
        for (; place > 0 && swi_abs(walk->axes[order[place - 1]].strides[SWI_FROM]) > step; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

/* The work on a side of `nbytes` over that on its whole steps: the last step overlaps. */
static float overlap(int64_t nbytes, int64_t step) {
    return nbytes >= WIDE_ENOUGH ? 1 : (float)((nbytes + step - 1) & -step) / (float)nbytes;
}

/* For each item. */
static float transposing_cost(const swi_copy_plan *plan, int64_t rows, int64_t columns) {
    int64_t size = plan->from_size, height = rows * size, width = columns * size;
    if (!swi_divides_lane(size) || swi_min(rows, columns) < swi_max(SWI_LANE / size, size / 4))
        return impossible;
    float lane = size == 1 ? 2.5F : size == 2 ? 2 : size == 4 ? 1.5F : size == 8 ? 1.2F : 0.8F;
    if (swi_min(height, width) >= SWI_WIDEST_LANE && plan->kernels->widest_lane == SWI_WIDEST_LANE)
        lane *= overlap(height, SWI_WIDEST_LANE) * overlap(width, SWI_WIDEST_LANE) / 2;
    else
        lane *= overlap(height, SWI_LANE) * overlap(width, 2 * SWI_LANE);
    return lane * (float)size / SWI_LANE + layer_cost / (float)rows / (float)columns;
}

/* The shorter side has the first choice. Returns the cost of transposing. */
static float deal_rows_and_columns(swi_deal *deal, const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t size = plan->from_size, columns = 1, rows = 1;
    uint64_t in_rows = 0;
    for (deal->column_rank = deal->row_rank = 0;;) {
        int across = deal->column_rank;
        int down = deal->row_rank < deal->source_rank ? deal->source_order[deal->row_rank] : -1;
        bool widens = across < walk->rank && !(in_rows >> across & 1) &&
                      walk->axes[across].strides[SWI_TO] == columns * plan->to_step;
        bool deepens = down >= across && swi_abs(walk->axes[down].strides[SWI_FROM]) == rows * size;
        if (widens && (columns <= rows || !deepens)) {
            columns *= walk->axes[deal->column_rank++].size;
        } else if (deepens) {
            rows *= walk->axes[down].size;
            in_rows |= (uint64_t)1 << down;
            deal->row_rank++;
        } else {
            return transposing_cost(plan, rows, columns);
        }
    }
}

static void deal_gathered_columns(swi_deal *deal, const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t columns = 1;
    deal->column_rank = deal->row_rank = 0;
    while (
        deal->column_rank < walk->rank &&
        (columns < FEWEST_GATHERED || columns * walk->axes[deal->column_rank].size <= GATHERED) &&
        walk->axes[deal->column_rank].strides[SWI_TO] == columns * plan->to_step)
        columns *= walk->axes[deal->column_rank++].size;
}

static float gathering_cost(int64_t size) {
    return size > 2 * SWI_LANE ? (float)size / (2 * SWI_LANE) + 1 : size & (size - 1) ? 2 : 1;
}

/* Replaces an axis by one of `inner` items and one of as many of those as fit. */
static void split_axis(swi_walk *walk, int axis, int64_t inner, swi_walk *rest) {
    swi_axis *along = &walk->axes[axis];
    int64_t outer = along->size / inner, left = along->size % inner;
    int64_t others = walk->count / along->size;
    if (left > 0) {
        memcpy(rest, walk, offsetof(swi_walk, axes) + walk->rank * sizeof(swi_axis));
        for (int k = SWI_TO; k <= SWI_FROM; k++)
            rest->data[k] += outer * inner * along->strides[k];
        rest->axes[axis].size = left;
        rest->count = others * left;
        if (left == 1 && rest->rank > 1)
            swi_take_axis(rest, axis);
    }
    along->size = inner;
    walk->count = others * outer * inner;
    if (outer > 1) {
        memmove(along + 1, along, (walk->rank++ - axis) * sizeof *along);
        along[1].size = outer;
        for (int k = SWI_TO; k <= SWI_FROM; k++)
            along[1].strides[k] *= inner;
    }
}

/* Makes a pattern with lanes of `width`, and returns its cost if that is less than `rival`. */
static float try_pattern(swi_pattern *pattern, swi_pattern_axes *axes, const swi_copy_plan *plan,
                         int64_t width, float rival) {
    float window = width == SWI_LANE ? 1 : wide_window_cost;
    if (width > plan->kernels->widest_lane || plan->walk.count < PATTERN_USES * width ||
        rival * (float)width <= (lane_cost + window) * (float)plan->from_size ||
        !swi_choose_pattern_axes(axes, plan, width) ||
        plan->walk.count < PATTERN_USES * axes->count * plan->from_size)
        return rival;
    float lanes = (float)swi_divide_up(axes->count * plan->from_size, width);
    float most = (rival * (float)axes->count / lanes - lane_cost) / window;
    if (width > SWI_LANE && most > WIDE_WINDOWS)
        most = WIDE_WINDOWS;
    int64_t windows = swi_make_pattern(pattern, plan, axes, most);
    return windows ? ((float)windows * window + lanes * lane_cost) / (float)axes->count : rival;
}

/* Deals for a pattern if one costs less than `rival`. */
static bool deal_pattern(swi_deal *deal, swi_copy_plan *plan, swi_walk *rest, float rival) {
    swi_pattern_axes axes = {.last_size = 1}, narrow_axes = axes;
    swi_pattern narrow;
    float cost = try_pattern(&deal->pattern, &axes, plan, SWI_WIDEST_LANE, rival);
    float best = cost < rival ? cost : rival;
    if (try_pattern(&narrow, &narrow_axes, plan, SWI_LANE, best) < best) {
        deal->pattern = narrow;
        axes = narrow_axes;
    } else if (cost >= rival) {
        return false;
    }
    split_axis(&plan->walk, axes.rank - 1, axes.last_size, rest);
    sort_by_source(deal, &plan->walk);
    deal->column_rank = axes.rank;
    deal->row_rank = 0;
    return true;
}

void swi_deal_axes(swi_deal *deal, swi_copy_plan *plan, swi_walk *rest) {
    int64_t size = plan->from_size;
    const swi_axis *inner = &plan->walk.axes[0];
    rest->count = 0;
    deal->shuffles = false;
    sort_by_source(deal, &plan->walk);
    deal->repeats = inner->strides[SWI_FROM] == 0 && plan->to_step == plan->to_size &&
                    swi_divides_lane(size) && inner->size * size >= SWI_LANE &&
                    inner->size >= FEWEST_GATHERED;
    if (deal->repeats) {
        if (inner->size * size >= SWI_CACHE_LINE)
            deal->source_rank = 0;
        deal->column_rank = 1;
        deal->row_rank = 0;
        return;
    }
    float transposing = deal_rows_and_columns(deal, plan), gathering = gathering_cost(size);
    if (plan->to_step == plan->to_size || plan->to_dtype != plan->from_dtype)
        deal->shuffles =
            deal_pattern(deal, plan, rest, transposing < gathering ? transposing : gathering);
    else if (size > 2) /* a stage spreads larger items no faster than they are gathered */
        transposing = impossible;
    if (!deal->shuffles && gathering <= transposing)
        deal_gathered_columns(deal, plan);
}
