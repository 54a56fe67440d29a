/* Mapping tile by tile, when runs in the output's order would read some input badly.
 *
 * A tile is a range along each axis, chosen so that every operand has runs of several cache lines
 * in it. The copy engine gathers each awkward input's part of the tile onto a stage, in the
 * output's order, and the tile is then mapped run by run with the stage in that input's place. An
 * input is awkward if it is fastest along another axis, or if it alone keeps the runs short, as the
 * second operand of (1000, 3) + (3,) does. */
#include <stdalign.h>
#include <string.h>

#include "base/pool.h"
#include "base/workspace.h"
#include "loop/map/plan.h"

enum {
    TILE_BYTES = 64 << 10,                     /* All the staged inputs share so many bytes. */
    STAGE_BYTES = TILE_BYTES + TILE_BYTES / 4, /* The stage has room for padding. */
    /* A row whose bytes are a multiple of this is padded by a line. */
    PADDED_ROW = 256,
    SHORT_RUN = 48, /* These four count elements. */
    SHORT_RUN_BY_NUMBER = 16,
    SHORT_BUFFERED_RUN = 192,
    FEW_ELEMENTS = 256
};

typedef struct tiling {
    swi_map_plan *plan;
    unsigned staged; /* It has a bit for each operand that is staged. */
    bool has_short_runs, prefetches;
    int64_t extents[SW_MAX_DIMS];
    swi_axis grid[SW_MAX_DIMS]; /* These are the walk's axes, in steps of a tile. */
} tiling;

static int64_t size_of(const tiling *job, int k) {
    return swi_dtypes[job->plan->map->operands[k].dtype].size;
}

static bool runs_on(const swi_walk *walk, int k) {
    return walk->axes[1].strides[k] == walk->axes[0].strides[k] * walk->axes[0].size;
}

/* A run costs more to start if an operand must pass through a buffer. */
static int64_t shortest_run(const tiling *job) {
    const swi_map *map = job->plan->map;
    const swi_walk *walk = &job->plan->walk;
    for (int k = 0; k < map->count; k++) {
        bool is_one_number =
            swi_fastest_axis(walk, k) < 0 || (k == 2 && swi_is_by_number(map, walk->axes));
        if (!is_one_number && (walk->axes[0].strides[k] != size_of(job, k) ||
                               map->operands[k].dtype != map->computed[k]))
            return SHORT_BUFFERED_RUN;
    }
    return swi_is_by_number(map, walk->axes) ? SHORT_RUN_BY_NUMBER : SHORT_RUN;
}

static unsigned awkward_inputs(const tiling *job) {
    const swi_walk *walk = &job->plan->walk;
    unsigned awkward = 0;
    for (int k = 1; k < job->plan->map->count; k++) {
        bool crosses = walk->axes[0].strides[k] != 0 && swi_fastest_axis(walk, k) > 0;
        if (crosses || (job->has_short_runs && !runs_on(walk, k)))
            awkward |= 1U << k;
    }
    return awkward;
}

/* Returns the operand's fastest axis that the tile does not span yet, or -1. */
static int axis_to_extend(const tiling *job, int k) {
    const swi_walk *walk = &job->plan->walk;
    int best = -1;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t step = swi_abs(walk->axes[axis].strides[k]);
        if (step != 0 && job->extents[axis] < walk->axes[axis].size &&
            (best < 0 || step < swi_abs(walk->axes[best].strides[k])))
            best = axis;
    }
    return best;
}

/* Returns how many of the operand's elements the tile holds along `axis` and the faster ones. */
static int64_t run_length(const tiling *job, int k, int axis) {
    const swi_walk *walk = &job->plan->walk;
    int64_t length = 1, limit = swi_abs(walk->axes[axis].strides[k]);
    for (int other = 0; other < walk->rank; other++)
        if (swi_abs(walk->axes[other].strides[k]) <= limit && walk->axes[other].strides[k] != 0)
            length *= job->extents[other];
    return length;
}

/* Keeps doubling the tile for the operand whose runs are shortest, until it holds `room`. */
static void choose_extents(tiling *job, int64_t room) {
    const swi_walk *walk = &job->plan->walk;
    for (int axis = 0; axis < walk->rank; axis++)
        job->extents[axis] = 1;
    for (int64_t volume = 1; 2 * volume <= room;) {
        int chosen = -1;
        int64_t shortest = INT64_MAX;
        for (int k = 0; k < job->plan->map->count; k++) {
            int axis = k == 0 || job->staged >> k & 1 ? axis_to_extend(job, k) : -1;
            if (axis >= 0 && run_length(job, k, axis) < shortest)
                shortest = run_length(job, k, chosen = axis);
        }
        if (chosen < 0)
            return;
        volume /= job->extents[chosen];
        job->extents[chosen] = swi_min(2 * job->extents[chosen], walk->axes[chosen].size);
        volume *= job->extents[chosen];
    }
}

/* One tile, as a shape and operands over it. Its dims are the walk's axes in reverse. */
typedef struct tile {
    int64_t shape[SW_MAX_DIMS];
    int64_t strides[SWI_MAX_OPERANDS][SW_MAX_DIMS];
    swi_operand operands[SWI_MAX_OPERANDS];
} tile;

static void open_tile(tile *part, const tiling *job, const swi_odometer *at) {
    const swi_walk *walk = &job->plan->walk;
    for (int axis = 0; axis < walk->rank; axis++)
        part->shape[walk->rank - 1 - axis] = swi_min(
            job->extents[axis], walk->axes[axis].size - at->index[axis] * job->extents[axis]);
    for (int k = 0; k < job->plan->map->count; k++) {
        for (int axis = 0; axis < walk->rank; axis++)
            part->strides[k][walk->rank - 1 - axis] = walk->axes[axis].strides[k] / size_of(job, k);
        part->operands[k] = (swi_operand){walk->data[k] + at->offsets[k],
                                          job->plan->map->operands[k].dtype, part->strides[k]};
    }
}

/* One thread's stage. It remembers what it holds, since a broadcast input's part often repeats. */
typedef struct stage {
    const char *sources[SWI_MAX_OPERANDS];
    int64_t shape[SW_MAX_DIMS];
    alignas(SWI_CACHE_LINE) char bytes[STAGE_BYTES + SWI_MAX_INPUTS * SWI_CACHE_LINE];
} stage;

/* Moves an input of the tile to `to`, and returns the bytes that it takes there. */
static int64_t gather(tile *part, const tiling *job, int k, char *to, bool is_there) {
    int rank = job->plan->walk.rank;
    int64_t strides[SW_MAX_DIMS], count = 1, size = size_of(job, k);
    for (int dim = rank - 1; dim >= 0; dim--) {
        strides[dim] = count;
        count *= part->shape[dim];
        if (dim == rank - 1 && !job->has_short_runs && count * size % PADDED_ROW == 0)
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

static void stage_inputs(stage *held, tile *part, const tiling *job) {
    size_t nbytes = (size_t)job->plan->walk.rank * sizeof *part->shape;
    bool has_same_shape = memcmp(held->shape, part->shape, nbytes) == 0;
    memcpy(held->shape, part->shape, nbytes);
    int64_t used = 0;
    for (int k = 1; k < job->plan->map->count; k++) {
        bool is_there = has_same_shape && held->sources[k] == part->operands[k].data;
        held->sources[k] = part->operands[k].data;
        if (job->staged >> k & 1)
            used += gather(part, job, k, held->bytes + used, is_there);
    }
}

/* The CPU's prefetcher does not foresee so many short runs. So with each run that is mapped, each
 * input's share of the next tile is asked for. */
typedef struct prefetcher {
    int count;
    struct {
        swi_walk walk;
        int64_t position, share;
    } inputs[SWI_MAX_INPUTS];
} prefetcher;

static void prefetch_run(void *walk, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    int64_t length = count * ((const swi_walk *)walk)->axes[0].strides[0];
    for (int64_t offset = 0; offset < length; offset += SWI_CACHE_LINE)
        swi_prefetch(data[0], offset);
}

static void prefetch_share(void *context) {
    prefetcher *ahead = context;
    for (int i = 0; i < ahead->count; i++) {
        swi_walk *walk = &ahead->inputs[i].walk;
        int64_t begin = ahead->inputs[i].position;
        int64_t end = ahead->inputs[i].position =
            swi_min(begin + ahead->inputs[i].share, walk->count);
        if (begin < end)
            swi_visit_runs(walk, begin, end, prefetch_run, walk);
    }
}

static void look_ahead(prefetcher *ahead, const tiling *job, const tile *next, int64_t runs) {
    for (int k = 1; k < job->plan->map->count; k++) {
        swi_walk *walk = &ahead->inputs[ahead->count].walk;
        swi_plan_walk(walk, job->plan->walk.rank, next->shape, 1, &next->operands[k], 0);
        ahead->inputs[ahead->count].position = 0;
        ahead->inputs[ahead->count].share = swi_divide_up(walk->count, runs);
        if (walk->axes[0].strides[0] != 0 && walk->axes[0].strides[0] <= SWI_CACHE_LINE)
            ahead->count++;
    }
}

/* All that one thread needs to map tiles. */
typedef struct tile_mapper {
    tile parts[2];
    swi_walk walk;
    prefetcher ahead;
    stage held;
} tile_mapper;

static void plan_walk(swi_walk *walk, const tiling *job, const tile *part) {
    swi_plan_walk(walk, job->plan->walk.rank, part->shape, job->plan->map->count, part->operands,
                  0);
}

static void map_tile(tile_mapper *self, const tiling *job, tile *part, const tile *next) {
    swi_walk *walk = &self->walk;
    stage_inputs(&self->held, part, job);
    plan_walk(walk, job, part);
    self->ahead.count = 0;
    if (next)
        look_ahead(&self->ahead, job, next, walk->count / walk->axes[0].size);
    swi_map_runs(job->plan, walk, 0, walk->count, next ? prefetch_share : NULL, &self->ahead);
}

static void map_staged(tile_mapper *self, const tiling *job, swi_odometer *at, int64_t count) {
    memset(&self->held, 0, offsetof(stage, bytes));
    open_tile(&self->parts[0], job, at);
    for (int64_t number = 0; number < count && !job->plan->found_false; number++) {
        tile *next = &self->parts[(number + 1) % 2];
        swi_advance(at);
        open_tile(next, job, at);
        map_tile(self, job, &self->parts[number % 2],
                 job->prefetches && number + 1 < count ? next : NULL);
    }
}

/* Without memory for a stage, the inputs are read where they lie. */
static __attribute__((noinline)) void map_unstaged(const tiling *job, swi_odometer *at,
                                                   int64_t count) {
    for (; count > 0; count--, swi_advance(at)) {
        tile part;
        swi_walk walk;
        open_tile(&part, job, at);
        plan_walk(&walk, job, &part);
        swi_map_runs(job->plan, &walk, 0, walk.count, NULL, NULL);
    }
}

static void map_tiles(void *context, int64_t begin, int64_t end) {
    const tiling *job = context;
    swi_odometer at;
    swi_seek(&at, job->grid, job->plan->walk.rank, begin);
    tile_mapper *self = swi_workspace_take(sizeof *self);
    if (self)
        map_staged(self, job, &at, end - begin);
    else
        map_unstaged(job, &at, end - begin);
    swi_workspace_release(self);
    if (job->plan->streams)
        job->plan->kernels->end_streaming();
}

bool swi_map_by_tiles(swi_map_plan *plan) {
    const swi_walk *walk = &plan->walk;
    tiling job;
    job.plan = plan;
    job.has_short_runs = walk->axes[0].size < shortest_run(&job) && runs_on(walk, 0);
    if (walk->count <= FEW_ELEMENTS || !(job.staged = awkward_inputs(&job)))
        return false;
    int64_t staged_size = 0, count = 1;
    for (int k = 1; k < plan->map->count; k++)
        staged_size += job.staged >> k & 1 ? size_of(&job, k) : 0;
    choose_extents(&job, TILE_BYTES / swi_max(staged_size, 1));
    job.prefetches = !job.has_short_runs &&
                     walk->count > swi_usable_cache() / SWI_TILED_SHARE / size_of(&job, 0);
    for (int axis = 0; axis < walk->rank; axis++) {
        count *= job.grid[axis].size = swi_divide_up(walk->axes[axis].size, job.extents[axis]);
        for (int k = 0; k < SWI_MAX_OPERANDS; k++)
            job.grid[axis].strides[k] = walk->axes[axis].strides[k] * job.extents[axis];
    }
    swi_parallel_for(count, 1, map_tiles, &job);
    return true;
}
