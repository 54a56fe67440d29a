/* Mapping box by box, when runs in the output's order would read some input badly.
 *
 * A box is a range along each axis, chosen so that every operand has runs of several cache lines in
 * it. The copy engine gathers each awkward input's part of the box onto a stage, in the output's
 * order, and the box is then mapped run by run with the stage in that input's place. An input is
 * awkward if it is fastest along another axis, or if it alone keeps the runs short, as the second
 * operand of (1000, 3) + (3,) does. */
#include <stdalign.h>
#include <string.h>

#include "base/pool.h"
#include "loop/map/plan.h"

enum {
    BOX_BYTES = 64 << 10,                    /* of all the staged inputs together */
    STAGE_BYTES = BOX_BYTES + BOX_BYTES / 4, /* with padding */
    PADDED_ROW = 256,                        /* rows a multiple of this long get a line of it */
    SHORT_RUN = 48,                          /* elements */
    SHORT_RUN_BY_NUMBER = 16,
    SHORT_BUFFERED_RUN = 192,
    FEW_ELEMENTS = 256
};

typedef struct boxes {
    swi_map_plan *plan;
    unsigned staged; /* a bit for each operand */
    bool has_short_runs, prefetches;
    int64_t extents[SW_MAX_DIMS];
    swi_axis grid[SW_MAX_DIMS]; /* each axis, in steps of a box */
} boxes;

static int64_t size_of(const boxes *b, int k) {
    return swi_dtypes[b->plan->map->operands[k].dtype].size;
}

static bool runs_on(const swi_walk *walk, int k) {
    return walk->axes[1].strides[k] == walk->axes[0].strides[k] * walk->axes[0].size;
}

/* A run costs more to start if an operand must pass through a buffer. */
static int64_t shortest_run(const boxes *b) {
    const swi_map *map = b->plan->map;
    const swi_walk *walk = &b->plan->walk;
    for (int k = 0; k < map->count; k++) {
        bool is_one_number =
            swi_fastest_axis(walk, k) < 0 || (k == 2 && swi_is_by_number(map, walk->axes));
        if (!is_one_number && (walk->axes[0].strides[k] != size_of(b, k) ||
                               map->operands[k].dtype != map->computed[k]))
            return SHORT_BUFFERED_RUN;
    }
    return swi_is_by_number(map, walk->axes) ? SHORT_RUN_BY_NUMBER : SHORT_RUN;
}

static unsigned awkward_inputs(const boxes *b) {
    const swi_walk *walk = &b->plan->walk;
    unsigned awkward = 0;
    for (int k = 1; k < b->plan->map->count; k++) {
        bool crosses = walk->axes[0].strides[k] != 0 && swi_fastest_axis(walk, k) > 0;
        awkward |= (unsigned)(crosses || (b->has_short_runs && !runs_on(walk, k))) << k;
    }
    return awkward;
}

/* The operand's fastest axis that the box does not span yet, or -1. */
static int axis_to_extend(const boxes *b, int k) {
    const swi_walk *walk = &b->plan->walk;
    int best = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t step = swi_abs(walk->axes[axis].strides[k]);
        if (step != 0 && b->extents[axis] < walk->axes[axis].size &&
            (best < 0 || step < swi_abs(walk->axes[best].strides[k])))
            best = axis;
    }
    return best;
}

/* How many of the operand's elements the box holds along `axis` and the faster ones. */
static int64_t run_length(const boxes *b, int k, int axis) {
    const swi_walk *walk = &b->plan->walk;
    int64_t length = 1, limit = swi_abs(walk->axes[axis].strides[k]);
    for (int other = 0; other < walk->rank; other++)
        if (swi_abs(walk->axes[other].strides[k]) <= limit && walk->axes[other].strides[k] != 0)
            length *= b->extents[other];
    return length;
}

/* Keeps doubling the box for the operand whose runs are shortest, until it holds `room`. */
static void choose_extents(boxes *b, int64_t room) {
    const swi_walk *walk = &b->plan->walk;
    for (int axis = 0; axis < walk->rank; axis++)
        b->extents[axis] = 1;
    for (int64_t volume = 1; 2 * volume <= room;) {
        int chosen = -1;
        int64_t shortest = INT64_MAX;
        for (int k = 0; k < b->plan->map->count; k++) {
            int axis = (b->staged | 1) >> k & 1 ? axis_to_extend(b, k) : -1;
            if (axis >= 0 && run_length(b, k, axis) < shortest)
                shortest = run_length(b, k, chosen = axis);
        }
        if (chosen < 0)
            return;
        volume /= b->extents[chosen];
        b->extents[chosen] = swi_min(2 * b->extents[chosen], walk->axes[chosen].size);
        volume *= b->extents[chosen];
    }
}

/* One box, as a shape and operands over it. Its dims are the walk's axes in reverse. */
typedef struct box {
    int64_t shape[SW_MAX_DIMS];
    int64_t strides[SWI_MAX_OPERANDS][SW_MAX_DIMS];
    swi_operand operands[SWI_MAX_OPERANDS];
} box;

static void open_box(box *part, const boxes *b, const swi_cursor *at) {
    const swi_walk *walk = &b->plan->walk;
    for (int axis = 0; axis < walk->rank; axis++)
        part->shape[walk->rank - 1 - axis] =
            swi_min(b->extents[axis], walk->axes[axis].size - at->index[axis] * b->extents[axis]);
    for (int k = 0; k < b->plan->map->count; k++) {
        for (int axis = 0; axis < walk->rank; axis++)
            part->strides[k][walk->rank - 1 - axis] = walk->axes[axis].strides[k] / size_of(b, k);
        part->operands[k] = (swi_operand){walk->data[k] + at->offsets[k],
                                          b->plan->map->operands[k].dtype, part->strides[k]};
    }
}

/* One thread's stage. It remembers what it holds, since a broadcast input's part often repeats. */
typedef struct stage {
    const char *sources[SWI_MAX_OPERANDS];
    int64_t shape[SW_MAX_DIMS];
    alignas(SWI_CACHE_LINE) char bytes[STAGE_BYTES + SWI_MAX_INPUTS * SWI_CACHE_LINE];
} stage;

/* Moves an input of the box to `to`, and returns the bytes that it takes there. */
static int64_t gather(box *part, const boxes *b, int k, char *to, bool is_there) {
    int rank = b->plan->walk.rank;
    int64_t strides[SW_MAX_DIMS], count = 1, size = size_of(b, k);
    for (int dim = rank - 1; dim >= 0; dim--) {
        strides[dim] = count;
        count *= part->shape[dim];
        if (dim == rank - 1 && !b->has_short_runs && count * size % PADDED_ROW == 0)
            count += SWI_CACHE_LINE / size;
    }
    if (!is_there)
        swi_copy(rank, part->shape, (swi_operand){to, part->operands[k].dtype, strides},
                 part->operands[k]);
    part->operands[k].data = to;
    for (int dim = 0; dim < rank; dim++)
        part->strides[k][dim] = strides[dim];
    return swi_divide_up(count * size, SWI_CACHE_LINE) * SWI_CACHE_LINE;
}

static void stage_inputs(stage *held, box *part, const boxes *b) {
    size_t nbytes = (size_t)b->plan->walk.rank * sizeof *part->shape;
    bool has_same_shape = memcmp(held->shape, part->shape, nbytes) == 0;
    memcpy(held->shape, part->shape, nbytes);
    int64_t used = 0;
    for (int k = 1; k < b->plan->map->count; k++) {
        bool is_there = has_same_shape && held->sources[k] == part->operands[k].data;
        held->sources[k] = part->operands[k].data;
        if (b->staged >> k & 1)
            used += gather(part, b, k, held->bytes + used, is_there);
    }
}

/* The CPU's prefetcher does not foresee so many short runs. So with each run that is mapped, each
 * input's share of the next box is asked for. */
typedef struct lookahead {
    int count;
    struct {
        swi_walk walk;
        int64_t position, share;
    } inputs[SWI_MAX_INPUTS];
} lookahead;

static void prefetch_run(void *walk, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    int64_t length = count * ((const swi_walk *)walk)->axes[0].strides[0];
    for (int64_t offset = 0; offset < length; offset += SWI_CACHE_LINE)
        swi_prefetch(data[0], offset);
}

static void prefetch_share(void *context) {
    lookahead *ahead = context;
    for (int i = 0; i < ahead->count; i++) {
        swi_walk *walk = &ahead->inputs[i].walk;
        int64_t begin = ahead->inputs[i].position;
        int64_t end = ahead->inputs[i].position =
            swi_min(begin + ahead->inputs[i].share, walk->count);
        if (begin < end)
            swi_visit_runs(walk, begin, end, prefetch_run, walk);
    }
}

static void look_ahead(lookahead *ahead, const boxes *b, const box *next, int64_t runs) {
    for (int k = 1; k < b->plan->map->count; k++) {
        swi_walk *walk = &ahead->inputs[ahead->count].walk;
        swi_plan_walk(walk, b->plan->walk.rank, next->shape, 1, &next->operands[k], 0);
        ahead->inputs[ahead->count].position = 0;
        ahead->inputs[ahead->count].share = swi_divide_up(walk->count, runs);
        ahead->count += walk->axes[0].strides[0] != 0 && walk->axes[0].strides[0] <= SWI_CACHE_LINE;
    }
}

static void map_box(const boxes *b, const box *part, const box *next) {
    int count = b->plan->map->count;
    swi_walk walk;
    swi_plan_walk(&walk, b->plan->walk.rank, part->shape, count, part->operands, 0);
    lookahead ahead;
    ahead.count = 0;
    if (next)
        look_ahead(&ahead, b, next, walk.count / walk.axes[0].size);
    swi_map_runs(b->plan, &walk, 0, walk.count, next ? prefetch_share : NULL, &ahead);
}

static void map_boxes(void *context, int64_t begin, int64_t end) {
    const boxes *b = context;
    swi_cursor at;
    box parts[2];
    stage held;
    memset(&held, 0, offsetof(stage, bytes));
    swi_seek(&at, b->grid, b->plan->walk.rank, begin);
    open_box(&parts[begin % 2], b, &at);
    for (int64_t number = begin; number < end && !b->plan->refuted; number++) {
        box *next = &parts[(number + 1) % 2];
        swi_advance(&at);
        open_box(next, b, &at);
        stage_inputs(&held, &parts[number % 2], b);
        map_box(b, &parts[number % 2], b->prefetches && number + 1 < end ? next : NULL);
    }
    if (b->plan->streams)
        b->plan->kernels->end_streaming();
}

bool swi_map_by_boxes(swi_map_plan *plan) {
    const swi_walk *walk = &plan->walk;
    boxes b;
    b.plan = plan;
    b.has_short_runs = walk->axes[0].size < shortest_run(&b) && runs_on(walk, 0);
    if (walk->count <= FEW_ELEMENTS || !(b.staged = awkward_inputs(&b)))
        return false;
    int64_t staged_size = 0, count = 1;
    for (int k = 1; k < plan->map->count; k++)
        staged_size += b.staged >> k & 1 ? size_of(&b, k) : 0;
    choose_extents(&b, BOX_BYTES / swi_max(staged_size, 1));
    b.prefetches = !b.has_short_runs && walk->count > swi_usable_cache() / 8 / size_of(&b, 0);
    for (int axis = 0; axis < walk->rank; axis++) {
        count *= b.grid[axis].size = swi_divide_up(walk->axes[axis].size, b.extents[axis]);
        for (int k = 0; k < SWI_MAX_OPERANDS; k++)
            b.grid[axis].strides[k] = walk->axes[axis].strides[k] * b.extents[axis];
    }
    swi_parallel_for(count, 1, map_boxes, &b);
    return true;
}
