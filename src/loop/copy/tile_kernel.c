#include "loop/copy/tile_kernel.h"

#include <string.h>

#include "loop/copy/writer.h"

enum {
    PATTERN_USES = 64,   /* A pattern repays making it after so many uses for each byte. */
    WIDE_WINDOWS = 7,    /* The registers hold the masks of so many windows of a wide lane. */
    FEWEST_GATHERED = 4, /* So many columns make a band of the gathering kernel. */
    GATHERED = 64,
    WIDE_ENOUGH = 256 /* On a side of so many bytes, the overlap at its end does not matter. */
};

/* These rough costs count the time that it takes to load and store an item. They need only rank the
 * kernels, and follow the number of instructions. */
static const float impossible = 1e9F, slice_cost = 16, lane_cost = 1.5F, wide_window_cost = 1.6F;

static void sort_by_source(swi_kernel_choice *choice, const swi_walk *walk) {
    choice->source_rank = 0;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t step = swi_abs(walk->axes[axis].strides[SWI_FROM]);
        if (step == 0)
            continue;
        int place = choice->source_rank++, *order = choice->source_order;
        for (; place > 0 && swi_abs(walk->axes[order[place - 1]].strides[SWI_FROM]) > step; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

/* Returns the factor by which a side of `nbytes` takes more work because its last step overlaps. */
static float overlap(int64_t nbytes, int64_t step) {
    return nbytes >= WIDE_ENOUGH ? 1 : (float)((nbytes + step - 1) & -step) / (float)nbytes;
}

/* Returns the cost of transposing, for each item. */
static float transposing_cost(const swi_copy_plan *plan, int64_t rows, int64_t columns) {
    int64_t size = plan->from_size, height = rows * size, width = columns * size;
    if (!swi_divides_lane(size) || swi_min(rows, columns) < swi_max(SWI_LANE / size, size / 4))
        return impossible;
    float lane = size == 1 ? 2.5F : size == 2 ? 2 : size == 4 ? 1.5F : size == 8 ? 1.2F : 0.8F;
    if (swi_min(height, width) >= SWI_WIDEST_LANE && plan->kernels->widest_lane == SWI_WIDEST_LANE)
        lane *= overlap(height, SWI_WIDEST_LANE) * overlap(width, SWI_WIDEST_LANE) / 2;
    else
        lane *= overlap(height, SWI_LANE) * overlap(width, 2 * SWI_LANE);
    return lane * (float)size / SWI_LANE + slice_cost / (float)rows / (float)columns;
}

/* Assigns axes to the rows and the columns, each time to whichever is shorter, and returns the cost
 * of transposing. */
static float choose_rows_and_columns(swi_kernel_choice *choice, const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t size = plan->from_size, columns = 1, rows = 1;
    uint64_t in_rows = 0;
    for (choice->column_rank = choice->row_rank = 0;;) {
        int across = choice->column_rank;
        int down =
            choice->row_rank < choice->source_rank ? choice->source_order[choice->row_rank] : -1;
        bool widens = across < walk->rank && !(in_rows >> across & 1) &&
                      walk->axes[across].strides[SWI_TO] == columns * plan->to_step;
        bool deepens = down >= across && swi_abs(walk->axes[down].strides[SWI_FROM]) == rows * size;
        if (widens && (columns <= rows || !deepens)) {
            columns *= walk->axes[choice->column_rank++].size;
        } else if (deepens) {
            rows *= walk->axes[down].size;
            in_rows |= (uint64_t)1 << down;
            choice->row_rank++;
        } else {
            return transposing_cost(plan, rows, columns);
        }
    }
}

static void choose_gathered_columns(swi_kernel_choice *choice, const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t columns = 1;
    choice->column_rank = choice->row_rank = 0;
    while (
        choice->column_rank < walk->rank &&
        (columns < FEWEST_GATHERED || columns * walk->axes[choice->column_rank].size <= GATHERED) &&
        walk->axes[choice->column_rank].strides[SWI_TO] == columns * plan->to_step)
        columns *= walk->axes[choice->column_rank++].size;
}

static float gathering_cost(int64_t size) {
    return size > 2 * SWI_LANE ? (float)size / (2 * SWI_LANE) + 1 : size & (size - 1) ? 2 : 1;
}

/* Splits an axis into parts of `inner` items and an axis over the parts. The remainder goes to
 * `rest`. */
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

/* Makes a pattern with lanes of `width`, and returns its cost if that is less than `best_cost`. */
static float try_pattern(swi_shuffle_pattern *pattern, swi_pattern_axes *axes,
                         const swi_copy_plan *plan, int64_t width, float best_cost) {
    float window = width == SWI_LANE ? 1 : wide_window_cost;
    if (width > plan->kernels->widest_lane || plan->walk.count < PATTERN_USES * width ||
        best_cost * (float)width <= (lane_cost + window) * (float)plan->from_size ||
        !swi_choose_pattern_axes(axes, plan, width) ||
        plan->walk.count < PATTERN_USES * axes->count * plan->from_size)
        return best_cost;
    float lanes = (float)swi_divide_up(axes->count * plan->from_size, width);
    float most = (best_cost * (float)axes->count / lanes - lane_cost) / window;
    if (width > SWI_LANE && most > WIDE_WINDOWS)
        most = WIDE_WINDOWS;
    int64_t windows = swi_make_pattern(pattern, plan, axes, most);
    return windows ? ((float)windows * window + lanes * lane_cost) / (float)axes->count : best_cost;
}

/* Chooses a shuffle pattern, and returns true, if one costs less than `best_cost`. */
static bool choose_pattern(swi_kernel_choice *choice, swi_copy_plan *plan, swi_walk *rest,
                           float best_cost) {
    swi_pattern_axes axes = {.last_size = 1}, narrow_axes = axes;
    float cost = try_pattern(&choice->pattern, &axes, plan, SWI_WIDEST_LANE, best_cost);
    float best = cost < best_cost ? cost : best_cost;
    if (try_pattern(&choice->narrow, &narrow_axes, plan, SWI_LANE, best) < best) {
        choice->pattern = choice->narrow;
        axes = narrow_axes;
    } else if (cost >= best_cost) {
        return false;
    }
    split_axis(&plan->walk, axes.rank - 1, axes.last_size, rest);
    sort_by_source(choice, &plan->walk);
    choice->column_rank = axes.rank;
    choice->row_rank = 0;
    return true;
}

void swi_choose_tile_kernel(swi_kernel_choice *choice, swi_copy_plan *plan, swi_walk *rest) {
    int64_t size = plan->from_size;
    const swi_axis *inner = &plan->walk.axes[0];
    rest->count = 0;
    choice->shuffles = false;
    sort_by_source(choice, &plan->walk);
    choice->repeats = inner->strides[SWI_FROM] == 0 && plan->to_step == plan->to_size &&
                      swi_divides_lane(size) && inner->size * size >= SWI_LANE &&
                      inner->size >= FEWEST_GATHERED;
    if (choice->repeats) {
        if (inner->size * size >= SWI_CACHE_LINE)
            choice->source_rank = 0;
        choice->column_rank = 1;
        choice->row_rank = 0;
        return;
    }
    float transposing = choose_rows_and_columns(choice, plan), gathering = gathering_cost(size);
    if (plan->to_step == plan->to_size || plan->to_dtype != plan->from_dtype)
        choice->shuffles =
            choose_pattern(choice, plan, rest, transposing < gathering ? transposing : gathering);
    else if (size > 2) /* A stage spreads larger items no faster than they are gathered. */
        transposing = impossible;
    if (!choice->shuffles && gathering <= transposing)
        choose_gathered_columns(choice, plan);
}
