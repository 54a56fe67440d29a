#include "loop/copy/tile_extents.h"

enum {
    RUN = 512,         /* Memory serves runs of more bytes little faster. */
    VOLUME = 32 << 10, /* The nearest cache holds so many bytes. */
    MARGINS_IN_RUN = 4
};

/* The runs to aim for, in bytes. Both grow longer in proportion if there is room. */
typedef struct run_lengths {
    int64_t to_run, from_run;
} run_lengths;

typedef struct sizing {
    swi_tile_shape *shape;
    const swi_copy_plan *plan;
    const swi_kernel_choice *choice;
} sizing;

static bool is_whole(const sizing *job, int axis) {
    return job->shape->extents[axis] == job->plan->walk.axes[axis].size;
}

/* Returns the items in the largest tile along an axis. */
static int64_t largest(const sizing *job, int axis) {
    int64_t extent = job->shape->extents[axis];
    return swi_max(extent + swi_margin_along(job->shape, axis),
                   swi_last_extent(job->plan->walk.axes[axis].size, extent));
}

/* Sets the shape's ranks, and says whether its largest tile is within every limit. */
static bool fits(const sizing *job) {
    const swi_copy_plan *plan = job->plan;
    swi_tile_shape *shape = job->shape;
    int64_t columns = 1, rows = 1, run = 1, items = 1;
    shape->run_rank = shape->column_rank = shape->row_rank = 0;
    for (int axis = 0; axis < plan->walk.rank && (axis == 0 || is_whole(job, axis - 1)) &&
                       plan->walk.axes[axis].strides[SWI_TO] == run * plan->to_step;
         axis++) {
        shape->run_rank++;
        run *= shape->extents[axis];
    }
    shape->column_rank = (int)swi_min(shape->run_rank, job->choice->column_rank);
    for (int axis = 0; axis < plan->walk.rank; axis++) {
        items *= largest(job, axis);
        columns = axis < shape->column_rank ? items : columns;
        run = axis < shape->run_rank ? items : run;
    }
    for (bool whole = true; whole && shape->row_rank < job->choice->row_rank; shape->row_rank++) {
        rows *= largest(job, job->choice->source_order[shape->row_rank]);
        whole = is_whole(job, job->choice->source_order[shape->row_rank]);
    }
    int64_t staged = plan->from_size + (plan->to_dtype != plan->from_dtype ? plan->to_size : 0);
    return items * staged <= SWI_STAGE_CAPACITY - SWI_CACHE_LINE && columns <= SWI_MAX_COLUMNS &&
           rows <= SWI_MAX_ROWS && 2 * items <= (SWI_MAX_LISTED - rows) * rows * columns &&
           items <= SWI_MAX_RUNS * run;
}

/* Returns the first of an operand's axes that is not whole, or -1, and counts the items up to it.
 */
static int first_partial_axis(const sizing *job, int operand, int64_t *items) {
    int rank = operand == SWI_TO ? job->plan->walk.rank : job->choice->source_rank;
    *items = 1;
    for (int i = 0; i < rank; i++) {
        int axis = operand == SWI_TO ? i : job->choice->source_order[i];
        *items *= job->shape->extents[axis];
        if (!is_whole(job, axis))
            return axis;
    }
    return -1;
}

/* Doubles an extent, or takes the whole axis if that is little more. */
static bool widen(const sizing *job, int axis, int64_t *volume) {
    int64_t *extent = &job->shape->extents[axis], before = *extent;
    int64_t size = job->plan->walk.axes[axis].size;
    *extent = size <= 3 * before ? size : 2 * before;
    int64_t after = (*volume >> __builtin_ctzll(before)) * *extent;
    bool is_tiny = after <= SWI_MAX_RUNS / 2 * swi_min(job->plan->from_size, SWI_LANE);
    if (!is_tiny && !fits(job)) {
        *extent = before;
        return false;
    }
    *volume = after;
    return true;
}

static void grow(const sizing *job, run_lengths wanted) {
    const swi_copy_plan *plan = job->plan;
    int64_t volume = swi_max(plan->from_size, plan->to_size);
    for (int axis = 0; axis < plan->walk.rank; axis++) {
        bool taken = job->choice->shuffles && axis < job->choice->column_rank;
        job->shape->extents[axis] = taken ? plan->walk.axes[axis].size : 1;
        volume *= job->shape->extents[axis];
    }
    for (bool stuck[2] = {false, false}; !stuck[SWI_TO] || !stuck[SWI_FROM];) {
        int64_t to_items, from_items;
        int axes[] = {first_partial_axis(job, SWI_TO, &to_items),
                      first_partial_axis(job, SWI_FROM, &from_items)};
        int64_t runs[] = {to_items * plan->to_size * wanted.from_run,
                          from_items * plan->from_size * wanted.to_run};
        bool grows_source = stuck[SWI_TO] || (!stuck[SWI_FROM] && runs[SWI_FROM] < runs[SWI_TO]);
        int side = grows_source ? SWI_FROM : SWI_TO;
        /* Three quarters of both aims are enough, since doubling would overshoot them. */
        if (4 * runs[side] > 3 * wanted.to_run * wanted.from_run && 4 * volume > 3 * VOLUME)
            break;
        stuck[side] = axes[side] < 0 || !widen(job, axes[side], &volume);
    }
    fits(job);
}

static bool take_everything(const sizing *job) {
    const swi_walk *walk = &job->plan->walk;
    if (walk->count > SWI_STAGE_CAPACITY)
        return false;
    for (int axis = 0; axis < walk->rank; axis++)
        job->shape->extents[axis] = walk->axes[axis].size;
    return fits(job);
}

/* A margin is copied twice, so it must be small beside the run. */
static void add_margin(const sizing *job) {
    int axis = job->shape->run_rank - 1;
    int64_t step = job->plan->walk.axes[axis].strides[SWI_TO], extent = job->shape->extents[axis];
    if (is_whole(job, axis) || (swi_is_aligned(&job->plan->walk, SWI_TO, step * extent + 1) &&
                                step * extent % SWI_CACHE_LINE == 0))
        return;
    job->shape->margin = swi_divide_up(SWI_CACHE_LINE, step);
    if (job->shape->margin * MARGINS_IN_RUN > extent || !fits(job))
        job->shape->margin = 0;
}

/* Says whether the kernel writes whole lines of the destination in one go. */
static bool writes_lines(const sizing *job) {
    const swi_copy_plan *plan = job->plan;
    const swi_kernel_choice *choice = job->choice;
    uint64_t bits = (uintptr_t)plan->walk.data[SWI_TO];
    for (int axis = job->shape->column_rank - 1; axis < plan->walk.rank; axis++)
        bits |= plan->walk.axes[axis].strides[SWI_TO] *
                (axis < job->shape->column_rank ? job->shape->extents[axis] : 1);
    if (!choice->shuffles && choice->row_rank == 0)
        bits |= plan->to_size;
    return (bits | (choice->shuffles ? choice->pattern.width : 0)) % SWI_CACHE_LINE == 0 &&
           plan->to_dtype == plan->from_dtype;
}

void swi_choose_tile_shape(swi_tile_shape *shape, swi_copy_plan *plan,
                           const swi_kernel_choice *choice) {
    sizing job = {.shape = shape, .plan = plan, .choice = choice};
    shape->margin = 0;
    shape->streams_directly = false;
    if (!plan->streams && take_everything(&job))
        return;
    if (plan->streams) {
        grow(&job, (run_lengths){.to_run = RUN, .from_run = RUN});
        shape->streams_directly = writes_lines(&job);
        if (shape->streams_directly)
            return;
        plan->streams = swi_outgrows_cache(plan, SWI_STAGED_SHARE);
    }
    grow(&job, (run_lengths){.to_run = RUN, .from_run = RUN / 2});
    if (plan->streams)
        add_margin(&job);
}
