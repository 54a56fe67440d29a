/* Mapping in the output's order, one run at a time.
 *
 * A kernel takes adjacent elements of its own dtypes. An operand that has those is used where it
 * lies. Any other passes through a small buffer, a batch at a time: one that is strided, repeats
 * one element, or has another dtype. A few kernels can take a repeated element as it is. */
#include <stdalign.h>
#include <string.h>

#include "base/pool.h"
#include "loop/map/plan.h"

enum {
    BATCH_BYTES = 4096,
    FEW_ELEMENTS = 1024,
    UNIT = 64,                 /* elements */
    READ_AHEAD = 1024,         /* bytes */
    STREAMED_BATCH_BYTES = 512 /* so that reading one batch overlaps writing the one before */
};

typedef struct buffer {
    alignas(SWI_CACHE_LINE) char bytes[BATCH_BYTES];
} buffer;

/* One thread's state. */
typedef struct mapper {
    swi_map_plan *plan;
    const swi_walk *walk;
    swi_map_kernel *kernel;
    const int64_t *steps;
    int64_t batch;
    bool streams, is_by_number;
    unsigned direct; /* a bit for each operand that needs no buffer */
    void (*between)(void *context);
    void *context;
    const char *repeated[SWI_MAX_OPERANDS]; /* the element that fills a buffer, or NULL */
    int64_t repeats[SWI_MAX_OPERANDS];
    buffer buffers[SWI_MAX_OPERANDS], scratch[2];
} mapper;

static int64_t size_of(sw_dtype dtype) {
    return swi_dtypes[dtype].size;
}

static void convert_through(mapper *m, void *to, sw_dtype to_dtype, sw_dtype middle,
                            const void *from, sw_dtype from_dtype, int64_t count) {
    if (middle != from_dtype && middle != to_dtype) {
        swi_convert(m->scratch[1].bytes, middle, from, from_dtype, count);
        from = m->scratch[1].bytes;
        from_dtype = middle;
    }
    swi_convert(to, to_dtype, from, from_dtype, count);
}

static const void *read_batch(mapper *m, int k, const char *from, int64_t count) {
    const swi_map *map = m->plan->map;
    sw_dtype own = map->operands[k].dtype, computed = map->computed[k];
    int64_t step = m->steps[k], size = size_of(own);
    char *batch = m->buffers[k].bytes, *scratch = m->scratch[0].bytes;
    if (step == 0) {
        if (k == 2 && m->is_by_number)
            count = 1;
        if (m->repeated[k] == from && m->repeats[k] >= count)
            return batch;
        convert_through(m, scratch, computed, map->rounded[k], from, own, 1);
        m->plan->kernels->copy_run(batch, size_of(computed), scratch, 0, count, size_of(computed));
        m->repeated[k] = from;
        m->repeats[k] = count;
        return batch;
    }
    if (step != size) {
        char *gathered = own == computed && own == map->rounded[k] ? batch : scratch;
        m->plan->kernels->copy_run(gathered, size, from, step, count, size);
        from = gathered;
    }
    if (from != batch)
        convert_through(m, batch, computed, map->rounded[k], from, own, count);
    return batch;
}

static void write_batch(mapper *m, char *to, int64_t count) {
    swi_map_plan *plan = m->plan;
    const swi_map *map = plan->map;
    sw_dtype own = map->operands[0].dtype;
    const char *batch = m->buffers[0].bytes;
    if (plan->only_tests) {
        if (memchr(batch, 0, (size_t)count))
            plan->refuted = true;
        return;
    }
    int64_t size = size_of(own);
    if (own != map->computed[0] || own != map->rounded[0]) {
        char *converted = m->steps[0] == size && !m->streams ? to : m->scratch[0].bytes;
        convert_through(m, converted, own, map->rounded[0], batch, map->computed[0], count);
        batch = converted;
    }
    if (m->streams)
        plan->kernels->stream(to, batch, count * size);
    else if (batch != to)
        plan->kernels->copy_run(to, m->steps[0], batch, size, count, size);
}

/* Streaming part of a line is slow, so a batch ends on one. */
static int64_t batch_at(const mapper *m, const char *to) {
    return m->streams ? m->batch - (int64_t)((uintptr_t)to % SWI_CACHE_LINE) / m->steps[0]
                      : m->batch;
}

/* Keeps memory busy with an input while the batch is being written. */
static void read_ahead(const char *from, int64_t nbytes) {
    for (int64_t offset = 0; offset < nbytes; offset += SWI_CACHE_LINE)
        swi_prefetch(from, READ_AHEAD + offset);
}

static void map_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    mapper *m = context;
    const swi_map *map = m->plan->map;
    const void *in[SWI_MAX_OPERANDS] = {NULL};
    in[map->count - 1] = map->settings;
    if (m->between)
        m->between(m->context);
    for (int64_t done = 0, length; done < count; done += length) {
        if (atomic_load_explicit(&m->plan->refuted, memory_order_relaxed))
            return;
        char *to = data[0] + done * m->steps[0];
        length = swi_min(batch_at(m, to), count - done);
        for (int k = 1; k < map->count; k++) {
            const char *from = data[k] + done * m->steps[k];
            if (m->streams && m->direct >> k & 1)
                read_ahead(from, length * m->steps[k]);
            in[k - 1] = m->direct >> k & 1 ? from : read_batch(m, k, from, length);
        }
        m->kernel(m->direct & 1 ? to : m->buffers[0].bytes, in, length);
        if (!(m->direct & 1))
            write_batch(m, to, length);
    }
}

/* The same for whole runs, one after another along `rows`, when no operand needs a buffer. */
static void map_rows(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const mapper *m = context;
    const swi_map *map = m->plan->map;
    const swi_axis *inner = &m->walk->axes[0];
    const int64_t *steps = inner[1].strides;
    const void *in[SWI_MAX_OPERANDS] = {NULL};
    in[map->count - 1] = map->settings;
    for (int64_t row = 0; row < count; row++) {
        for (int k = 1; k < map->count; k++)
            in[k - 1] = data[k] + row * steps[k];
        m->kernel(data[0] + row * steps[0], in, inner->size);
    }
}

/* Short runs take longer to find one by one than to compute. */
static void map_by_rows(mapper *m, int64_t begin, int64_t end) {
    const swi_walk *walk = m->walk;
    int64_t length = walk->axes[0].size, first = swi_divide_up(begin, length), last = end / length;
    swi_walk rows;
    rows.rank = walk->rank - 1;
    memcpy(rows.data, walk->data, sizeof rows.data);
    memcpy(rows.axes, walk->axes + 1, (size_t)rows.rank * sizeof *rows.axes);
    swi_visit_runs(walk, begin, first * length, map_run, m);
    swi_visit_runs(&rows, first, last, map_rows, m);
    swi_visit_runs(walk, last * length, end, map_run, m);
}

static int64_t widest_element(const swi_map *map) {
    int64_t widest = 1;
    for (int k = 0; k < map->count; k++)
        widest =
            swi_max(widest, swi_max(size_of(map->operands[k].dtype), size_of(map->computed[k])));
    return widest;
}

static unsigned direct_operands(const mapper *m, const swi_axis *inner) {
    const swi_map *map = m->plan->map;
    unsigned direct = 0;
    for (int k = m->streams || m->plan->only_tests; k < map->count; k++) {
        sw_dtype own = map->operands[k].dtype;
        bool is_adjacent =
            inner->strides[k] == size_of(own) || inner->size == 1 || (k == 2 && m->is_by_number);
        direct |= (unsigned)(is_adjacent && own == map->computed[k] && own == map->rounded[k]) << k;
    }
    return direct;
}

void swi_map_runs(swi_map_plan *plan, const swi_walk *walk, int64_t begin, int64_t end,
                  void (*between)(void *context), void *context) {
    mapper m;
    m.plan = plan;
    m.walk = walk;
    m.steps = walk->axes[0].strides;
    /* A box at the edge may be one element wide, and its runs then lie along another axis. */
    m.streams = plan->streams && m.steps[0] == plan->walk.axes[0].strides[0];
    m.is_by_number = swi_is_by_number(plan->map, &walk->axes[0]);
    m.kernel = m.is_by_number ? plan->map->kernel_by_number : plan->map->kernel;
    m.direct = direct_operands(&m, &walk->axes[0]);
    bool is_direct = m.direct + 1 == 1U << plan->map->count;
    m.between = between;
    m.context = context;
    m.batch = is_direct ? INT64_MAX : BATCH_BYTES / widest_element(plan->map);
    if (m.streams)
        m.batch = swi_min(m.batch, STREAMED_BATCH_BYTES / m.steps[0]);
    memset(m.repeated, 0, sizeof m.repeated);
    if (is_direct && !between && (end - begin) / 4 > walk->axes[0].size)
        map_by_rows(&m, begin, end);
    else
        swi_visit_runs(walk, begin, end, map_run, &m);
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

/* As for a copy, except that an output which is also an input is in the cache already. */
static bool should_stream(const swi_map_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t size = size_of(plan->map->operands[0].dtype);
    if (walk->axes[0].size * size < SWI_SHORTEST_STREAM || walk->axes[0].strides[0] != size ||
        walk->count * size <= swi_usable_cache() / 3)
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
    atomic_init(&plan.refuted, false);
    plan.streams = !only_tests && should_stream(&plan);
    if (plan.walk.rank == 1 || !swi_map_by_boxes(&plan)) {
        if (plan.walk.count <= FEW_ELEMENTS)
            map_range(&plan, 0, plan.walk.count);
        else
            swi_parallel_for(swi_divide_up(plan.walk.count, UNIT), grain_of(map) / UNIT, map_units,
                             &plan);
    }
    return !plan.refuted;
}

void swi_run_map(const swi_map *map, sw_dims shape) {
    run_plan(map, shape, false);
}

bool swi_map_holds(const swi_map *map, sw_dims shape) {
    swi_map test = *map;
    test.operands[0] = test.operands[1];
    return run_plan(&test, shape, true);
}
