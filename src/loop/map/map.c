/* Mapping in the output's order, one run at a time.
 *
 * A kernel takes adjacent elements of its own dtypes. An operand that has those is used where it
 * lies. Any other passes through a small buffer, a batch at a time: one that is strided, repeats
 * one element, or has another dtype. A few kernels can take a repeated element as it is. */
#include <stdalign.h>
#include <string.h>

#include "base/pool.h"
#include "base/workspace.h"
#include "loop/map/plan.h"

enum {
    BATCH_BYTES = 4096,
    SMALL_BATCH_BYTES = 512, /* Buffers of this size fit on the stack. */
    FEW_ELEMENTS = 1024,
    FEW_ROWS = 4,
    UNIT = 64,                 /* elements */
    READ_AHEAD = 1024,         /* bytes */
    STREAMED_BATCH_BYTES = 512 /* Reading one such batch overlaps writing the one before. */
};

/* Each operand has a buffer, and these two follow them. */
enum {
    SCRATCH = SWI_MAX_OPERANDS,
    MIDDLE,
    BUFFER_COUNT
};

/* One thread's state. */
typedef struct mapper {
    swi_map_plan *plan;
    const swi_walk *walk;
    swi_map_kernel *kernel;
    const int64_t *steps;
    int64_t batch;
    bool streams, is_by_number;
    unsigned direct; /* It has a bit for each operand that needs no buffer. */
    void (*between)(void *context);
    void *context;
    const char *repeated[SWI_MAX_OPERANDS]; /* Each is the element that fills a buffer, or NULL. */
    int64_t repeats[SWI_MAX_OPERANDS];
    char *buffers;
    int64_t buffer_size;
} mapper;

static char *buffer(const mapper *self, int number) {
    return self->buffers + number * self->buffer_size;
}

static int64_t size_of(sw_dtype dtype) {
    return swi_dtypes[dtype].size;
}

static void convert_through(mapper *self, void *to, sw_dtype to_dtype, sw_dtype middle,
                            const void *from, sw_dtype from_dtype, int64_t count) {
    if (middle != from_dtype && middle != to_dtype) {
        swi_convert(buffer(self, MIDDLE), middle, from, from_dtype, count);
        from = buffer(self, MIDDLE);
        from_dtype = middle;
    }
    swi_convert(to, to_dtype, from, from_dtype, count);
}

static const void *read_batch(mapper *self, int k, const char *from, int64_t count) {
    const swi_map *map = self->plan->map;
    sw_dtype own = map->operands[k].dtype, computed = map->computed[k];
    int64_t step = self->steps[k], size = size_of(own);
    char *batch = buffer(self, k), *scratch = buffer(self, SCRATCH);
    if (step == 0) {
        if (k == 2 && self->is_by_number)
            count = 1;
        if (self->repeated[k] == from && self->repeats[k] >= count)
            return batch;
        convert_through(self, scratch, computed, map->rounded[k], from, own, 1);
        self->plan->kernels->copy_run(batch, size_of(computed), scratch, 0, count,
                                      size_of(computed));
        self->repeated[k] = from;
        self->repeats[k] = count;
        return batch;
    }
    if (step != size) {
        char *gathered = own == computed && own == map->rounded[k] ? batch : scratch;
        self->plan->kernels->copy_run(gathered, size, from, step, count, size);
        from = gathered;
    }
    if (from != batch)
        convert_through(self, batch, computed, map->rounded[k], from, own, count);
    return batch;
}

static void write_batch(mapper *self, char *to, int64_t count) {
    swi_map_plan *plan = self->plan;
    const swi_map *map = plan->map;
    sw_dtype own = map->operands[0].dtype;
    const char *batch = self->buffers;
    if (plan->only_tests) {
        if (memchr(batch, 0, (size_t)count))
            plan->found_false = true;
        return;
    }
    int64_t size = size_of(own);
    if (own != map->computed[0] || own != map->rounded[0]) {
        char *converted = self->steps[0] == size && !self->streams ? to : buffer(self, SCRATCH);
        convert_through(self, converted, own, map->rounded[0], batch, map->computed[0], count);
        batch = converted;
    }
    if (self->streams)
        plan->kernels->stream(to, batch, count * size);
    else if (batch != to)
        plan->kernels->copy_run(to, self->steps[0], batch, size, count, size);
}

/* Streaming part of a line is slow, so a batch ends on one. */
static int64_t batch_at(const mapper *self, const char *to) {
    return self->streams ? self->batch - (int64_t)((uintptr_t)to % SWI_CACHE_LINE) / self->steps[0]
                         : self->batch;
}

/* Keeps memory busy with an input while the batch is being written. */
static void read_ahead(const char *from, int64_t nbytes) {
    for (int64_t offset = 0; offset < nbytes; offset += SWI_CACHE_LINE)
        swi_prefetch(from, READ_AHEAD + offset);
}

static void map_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    mapper *self = context;
    const swi_map *map = self->plan->map;
    const void *in[SWI_MAX_OPERANDS] = {NULL};
    in[map->count - 1] = map->settings;
    if (self->between)
        self->between(self->context);
    for (int64_t done = 0, length; done < count; done += length) {
        if (atomic_load_explicit(&self->plan->found_false, memory_order_relaxed))
            return;
        char *to = data[0] + done * self->steps[0];
        length = swi_min(batch_at(self, to), count - done);
        for (int k = 1; k < map->count; k++) {
            const char *from = data[k] + done * self->steps[k];
            if (self->streams && self->direct >> k & 1)
                read_ahead(from, length * self->steps[k]);
            in[k - 1] = self->direct >> k & 1 ? from : read_batch(self, k, from, length);
        }
        self->kernel(self->direct & 1 ? to : self->buffers, in, length);
        if (!(self->direct & 1))
            write_batch(self, to, length);
    }
}

/* Maps whole runs, one after another along the second axis, when no operand needs a buffer. */
static void map_rows(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const mapper *self = context;
    const swi_map *map = self->plan->map;
    const swi_axis *inner = &self->walk->axes[0];
    const int64_t *steps = inner[1].strides;
    const void *in[SWI_MAX_OPERANDS] = {NULL};
    in[map->count - 1] = map->settings;
    for (int64_t row = 0; row < count; row++) {
        for (int k = 1; k < map->count; k++)
            in[k - 1] = data[k] + row * steps[k];
        self->kernel(data[0] + row * steps[0], in, inner->size);
    }
}

/* Short runs take longer to find one by one than to compute. */
static __attribute__((noinline)) void map_by_rows(mapper *self, int64_t begin, int64_t end) {
    const swi_walk *walk = self->walk;
    int64_t length = walk->axes[0].size, first = swi_divide_up(begin, length), last = end / length;
    swi_walk rows;
    rows.rank = walk->rank - 1;
    memcpy(rows.data, walk->data, sizeof rows.data);
    memcpy(rows.axes, walk->axes + 1, (size_t)rows.rank * sizeof *rows.axes);
    swi_visit_runs(walk, begin, first * length, map_run, self);
    swi_visit_runs(&rows, first, last, map_rows, self);
    swi_visit_runs(walk, last * length, end, map_run, self);
}

static int64_t widest_element(const swi_map *map) {
    int64_t widest = 1;
    for (int k = 0; k < map->count; k++)
        widest =
            swi_max(widest, swi_max(size_of(map->operands[k].dtype), size_of(map->computed[k])));
    return widest;
}

static unsigned direct_operands(const mapper *self, const swi_axis *inner) {
    const swi_map *map = self->plan->map;
    unsigned direct = 0;
    for (int k = self->streams || self->plan->only_tests ? 1 : 0; k < map->count; k++) {
        sw_dtype own = map->operands[k].dtype;
        bool is_adjacent =
            inner->strides[k] == size_of(own) || inner->size == 1 || (k == 2 && self->is_by_number);
        if (is_adjacent && own == map->computed[k] && own == map->rounded[k])
            direct |= 1U << k;
    }
    return direct;
}

/* A few elements, or a lack of memory, make do with small batches. */
static __attribute__((noinline)) void map_through_buffers(mapper *self, int64_t begin,
                                                          int64_t end) {
    alignas(SWI_CACHE_LINE) char small[BUFFER_COUNT * SMALL_BATCH_BYTES];
    int64_t widest = widest_element(self->plan->map);
    bool is_few = end - begin <= SMALL_BATCH_BYTES && (end - begin) * widest <= SMALL_BATCH_BYTES;
    char *large = is_few ? NULL : swi_workspace_take(BUFFER_COUNT * BATCH_BYTES);
    self->buffers = large ? large : small;
    self->buffer_size = large ? BATCH_BYTES : SMALL_BATCH_BYTES;
    self->batch = self->buffer_size / widest;
    self->streams = self->streams && large;
    if (self->streams)
        self->batch = swi_min(self->batch, STREAMED_BATCH_BYTES / self->steps[0]);
    memset(self->repeated, 0, sizeof self->repeated);
    swi_visit_runs(self->walk, begin, end, map_run, self);
    swi_workspace_release(large);
}

void swi_map_runs(swi_map_plan *plan, const swi_walk *walk, int64_t begin, int64_t end,
                  void (*between)(void *context), void *context) {
    mapper self;
    self.plan = plan;
    self.walk = walk;
    self.steps = walk->axes[0].strides;
    /* A tile at the edge may be one element wide, and its runs then lie along another axis. */
    self.streams = plan->streams && self.steps[0] == plan->walk.axes[0].strides[0];
    self.is_by_number = swi_is_by_number(plan->map, &walk->axes[0]);
    self.kernel = self.is_by_number ? plan->map->kernel_by_number : plan->map->kernel;
    self.direct = direct_operands(&self, &walk->axes[0]);
    self.between = between;
    self.context = context;
    self.batch = INT64_MAX;
    if (self.direct + 1 != 1U << plan->map->count)
        map_through_buffers(&self, begin, end);
    else if (!between && (end - begin) / FEW_ROWS > walk->axes[0].size)
        map_by_rows(&self, begin, end);
    else
        swi_visit_runs(walk, begin, end, map_run, &self);
}

static void map_range(void *context, int64_t begin, int64_t end) {
    swi_map_plan *plan = context;
    swi_map_runs(plan, &plan->walk, begin, end, NULL, NULL);
    if (plan->streams)
        plan->kernels->end_streaming();
}

/* Threads get whole units, so that their vectors straddle no more cache lines than one thread's. */
static void map_units(void *context, int64_t begin, int64_t end) {
    const swi_map_plan *plan = context;
    map_range(context, begin * UNIT, end > plan->walk.count / UNIT ? plan->walk.count : end * UNIT);
}

/* A map streams when a copy would, except that an output which is also an input is cached
 * already. */
static bool should_stream(const swi_map_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t size = size_of(plan->map->operands[0].dtype);
    if (walk->axes[0].size * size < SWI_SHORTEST_STREAM || walk->axes[0].strides[0] != size ||
        walk->count * size <= swi_usable_cache() / SWI_RUNS_SHARE)
        return false;
    for (int k = 1; k < plan->map->count; k++)
        if (walk->data[k] == walk->data[0])
            return false;
    return plan->kernels->stream && BATCH_BYTES / widest_element(plan->map) * size > SWI_CACHE_LINE;
}

static int64_t grain_of(const swi_map *map) {
    return SWI_BYTES_PER_THREAD / widest_element(map) / swi_max(map->cost, 1);
}

static bool run_plan(const swi_map *map, sw_dims shape, bool only_tests) {
    swi_map_plan plan;
    if (!swi_plan_walk(&plan.walk, (int)shape.count, shape.values, map->count, map->operands, 0))
        return true;
    plan.map = map;
    plan.kernels = swi_active_kernels();
    plan.only_tests = only_tests;
    atomic_init(&plan.found_false, false);
    plan.streams = !only_tests && should_stream(&plan);
    if (plan.walk.rank == 1 || !swi_map_by_tiles(&plan)) {
        if (plan.walk.count <= FEW_ELEMENTS)
            map_range(&plan, 0, plan.walk.count);
        else
            swi_parallel_for(swi_divide_up(plan.walk.count, UNIT), grain_of(map) / UNIT, map_units,
                             &plan);
    }
    return !plan.found_false;
}

void swi_run_map(const swi_map *map, sw_dims shape) {
    run_plan(map, shape, false);
}

bool swi_map_holds(const swi_map *map, sw_dims shape) {
    swi_map test = *map;
    test.operands[0] = test.operands[1];
    return run_plan(&test, shape, true);
}
