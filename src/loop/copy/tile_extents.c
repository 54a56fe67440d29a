#include "loop/copy/tile_extents.h"

enum {
    RUN = 512,         /* bytes; memory serves longer runs little faster */
    VOLUME = 32 << 10, /* bytes, which the nearest cache holds */
    MARGINS_IN_RUN = 4
};

/* The runs to aim for, in bytes. Both grow longer in proportion if there is room. */
typedef struct goal {
    int64_t to_run, from_run;
} goal;

typedef struct growth {
    swi_box *box;
    const swi_copy_plan *plan;
    const swi_deal *deal;
} growth;

static bool is_whole(const growth *of, int axis) {
    return of->box->extents[axis] == of->plan->walk.axes[axis].size;
}

/* The items in the largest tile along an axis. */
static int64_t largest(const growth *of, int axis) {
    int64_t extent = of->box->extents[axis];
    return swi_max(extent + swi_margin_along(of->box, axis),
                   swi_last_extent(of->plan->walk.axes[axis].size, extent));
}

/* Sets the box's ranks, and says whether its largest tile is within every limit. */
static bool fits(const growth *of) {
    const swi_copy_plan *plan = of->plan;
    swi_box *box = of->box;
    int64_t columns = 1, rows = 1, run = 1, items = 1;
    box->run_rank = box->column_rank = box->row_rank = 0;
    for (int axis = 0; axis < plan->walk.rank && (axis == 0 || is_whole(of, axis - 1)) &&
                       plan->walk.axes[axis].strides[SWI_TO] == run * plan->to_step;
         axis++) {
        box->run_rank++;
        run *= box->extents[axis];
    }
    box->column_rank = (int)swi_min(box->run_rank, of->deal->column_rank);
    for (int axis = 0; axis < plan->walk.rank; axis++) {
        items *= largest(of, axis);
        columns = axis < box->column_rank ? items : columns;
        run = axis < box->run_rank ? items : run;
    }
    for (bool whole = true; whole && box->row_rank < of->deal->row_rank; box->row_rank++) {
        rows *= largest(of, of->deal->source_order[box->row_rank]);
        whole = is_whole(of, of->deal->source_order[box->row_rank]);
    }
    int64_t staged = plan->from_size + (plan->to_dtype != plan->from_dtype ? plan->to_size : 0);
    return items * staged <= SWI_STAGE_CAPACITY - SWI_CACHE_LINE && columns <= SWI_MAX_COLUMNS &&
           rows <= SWI_MAX_ROWS && 2 * items <= (SWI_MAX_LISTED - rows) * rows * columns &&
           items <= SWI_MAX_RUNS * run;
}

/* Returns the first of an operand's axes that is not whole, or -1, and counts the items up to it.
 */
static int frontier(const growth *of, int operand, int64_t *items) {
    int rank = operand == SWI_TO ? of->plan->walk.rank : of->deal->source_rank;
    *items = 1;
    for (int i = 0; i < rank; i++) {
        int axis = operand == SWI_TO ? i : of->deal->source_order[i];
        *items *= of->box->extents[axis];
        if (!is_whole(of, axis))
            return axis;
    }
    return -1;
}

/* Doubles an extent, or takes the whole axis if that is little more. */
static bool widen(const growth *of, int axis, int64_t *volume) {
    int64_t *extent = &of->box->extents[axis], before = *extent;
    int64_t size = of->plan->walk.axes[axis].size;
    *extent = size <= 3 * before ? size : 2 * before;
    int64_t after = (*volume >> __builtin_ctzll(before)) * *extent;
    bool is_tiny = after <= SWI_MAX_RUNS / 2 * swi_min(of->plan->from_size, SWI_LANE);
    if (!is_tiny && !fits(of)) {
        *extent = before;
        return false;
    }
    *volume = after;
    return true;
}

static void grow(const growth *of, goal wanted) {
    const swi_copy_plan *plan = of->plan;
    int64_t volume = swi_max(plan->from_size, plan->to_size);
    for (int axis = 0; axis < plan->walk.rank; axis++) {
        bool taken = of->deal->shuffles && axis < of->deal->column_rank;
        of->box->extents[axis] = taken ? plan->walk.axes[axis].size : 1;
        volume *= of->box->extents[axis];
    }
    for (bool stuck[2] = {false, false}; !stuck[SWI_TO] || !stuck[SWI_FROM];) {
        int64_t to_items, from_items;
        int axes[] = {frontier(of, SWI_TO, &to_items), frontier(of, SWI_FROM, &from_items)};
        int64_t runs[] = {to_items * plan->to_size * wanted.from_run,
                          from_items * plan->from_size * wanted.to_run};
        int side = stuck[SWI_TO] || (!stuck[SWI_FROM] && runs[SWI_FROM] < runs[SWI_TO]);
        if (4 * runs[side] > 3 * wanted.to_run * wanted.from_run && 4 * volume > 3 * VOLUME)
            break;
        stuck[side] = axes[side] < 0 || !widen(of, axes[side], &volume);
    }
    fits(of);
}

static bool take_everything(const growth *of) {
    const swi_walk *walk = &of->plan->walk;
    if (walk->count > SWI_STAGE_CAPACITY)
        return false;
    for (int axis = 0; axis < walk->rank; axis++)
        of->box->extents[axis] = walk->axes[axis].size;
    return fits(of);
}

/* A margin is copied twice, so it must be small beside the run. */
static void add_margin(const growth *of) {
    int axis = of->box->run_rank - 1;
    int64_t step = of->plan->walk.axes[axis].strides[SWI_TO], extent = of->box->extents[axis];
    if (is_whole(of, axis) || (swi_is_aligned(&of->plan->walk, SWI_TO, step * extent + 1) &&
                               step * extent % SWI_CACHE_LINE == 0))
        return;
    of->box->margin = swi_divide_up(SWI_CACHE_LINE, step);
    if (of->box->margin * MARGINS_IN_RUN > extent || !fits(of))
        of->box->margin = 0;
}

/* Whether the kernel writes whole lines of the destination in one go. */
static bool writes_lines(const growth *of) {
    const swi_copy_plan *plan = of->plan;
    const swi_deal *deal = of->deal;
    uint64_t bits = (uintptr_t)plan->walk.data[SWI_TO];
    for (int axis = of->box->column_rank - 1; axis < plan->walk.rank; axis++)
        bits |= plan->walk.axes[axis].strides[SWI_TO] *
                (axis < of->box->column_rank ? of->box->extents[axis] : 1);
    if (!deal->shuffles && deal->row_rank == 0)
        bits |= plan->to_size;
    return (bits | (deal->shuffles ? deal->pattern.width : 0)) % SWI_CACHE_LINE == 0 &&
           plan->to_dtype == plan->from_dtype;
}

void swi_choose_box(swi_box *box, swi_copy_plan *plan, const swi_deal *deal) {
    growth of = {.box = box, .plan = plan, .deal = deal};
    box->margin = 0;
    box->streams_directly = false;
    if (!plan->streams && take_everything(&of))
        return;
    if (plan->streams) {
        grow(&of, (goal){RUN, RUN});
        box->streams_directly = writes_lines(&of);
        if (box->streams_directly)
            return;
        plan->streams = swi_outgrows_cache(plan, SWI_STAGED_SHARE);
    }
    grow(&of, (goal){RUN, RUN / 2});
    if (plan->streams)
        add_margin(&of);
}
