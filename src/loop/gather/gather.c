#include "loop/gather/gather.h"

#include <stdatomic.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/pool.h"
#include "loop/copy/plan.h"

enum {
    GRAIN = 8192,        /* A thread takes at least so many elements. */
    LONG_ITEM = 16 << 20 /* An item of more bytes is moved a stretch at a time. */
};

/* Returns an operand with no data, whose strides lead a walk in row-major order. */
static swi_operand row_major(sw_dims shape, int64_t *strides) {
    int64_t stride = 1;
    for (size_t d = shape.count; d-- > 0; stride *= shape.values[d])
        strides[d] = stride;
    return (swi_operand){NULL, SW_UINT8, strides};
}

/* ---- Gathering and scattering ---- */

enum {
    STRIDED,
    INDEXED,
    TABLE,
    ORDER
};

typedef struct move {
    swi_walk walk;
    void (*kernel)(const swi_indexed_run *items);
    int64_t size;  /* An item has so many bytes. */
    int64_t block; /* One thread must move so many items in order. */
} move;

static void move_long_items(const move *job, const swi_indexed_run *items) {
    for (int64_t i = 0; i < items->count; i++)
        SWI_EACH_STRETCH (first, stop, items->size)
            job->kernel(
                &(swi_indexed_run){.strided = items->strided + (i * items->strided_step + first),
                                   .indexed = items->indexed + (i * items->indexed_step + first),
                                   .offsets = items->offsets + i * items->offset_step,
                                   .count = 1,
                                   .size = stop - first});
}

static void move_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const move *job = context;
    const int64_t *steps = job->walk.axes[0].strides;
    swi_indexed_run items = {.strided = data[STRIDED],
                             .indexed = data[INDEXED],
                             .offsets = data[TABLE],
                             .strided_step = steps[STRIDED],
                             .indexed_step = steps[INDEXED],
                             .offset_step = steps[TABLE],
                             .count = count,
                             .size = job->size};
    if (job->size > LONG_ITEM)
        move_long_items(job, &items);
    else
        job->kernel(&items);
}

static void move_blocks(void *context, int64_t begin, int64_t end) {
    const move *job = context;
    swi_visit_runs(&job->walk, begin * job->block, end * job->block, move_run, context);
}

/* A run that is adjacent on both sides, with one offset, moves as one item. */
static void choose_item(move *job, sw_dtype dtype) {
    const swi_axis *inner = job->walk.axes;
    job->size = swi_dtypes[dtype].size;
    if (job->walk.rank > 1 && inner->strides[TABLE] == 0 && inner->strides[STRIDED] == job->size &&
        inner->strides[INDEXED] == job->size)
        job->size *= swi_take_axis(&job->walk, 0).size;
}

static void run_move(move *job) {
    int64_t items = swi_min(GRAIN, swi_divide_up(SWI_BYTES_PER_THREAD, job->size));
    swi_parallel_for(job->walk.count / job->block, swi_divide_up(items, job->block), move_blocks,
                     job);
}

void swi_gather(sw_dims shape, swi_operand to, swi_operand indexed, swi_operand table) {
    move job;
    swi_plan_walk(&job.walk, (int)shape.count, shape.values, 3, (swi_operand[]){to, indexed, table},
                  STRIDED);
    job.kernel = swi_gather_items;
    job.block = 1;
    choose_item(&job, to.dtype);
    run_move(&job);
}

/* Writes can collide only along axes where the indexed side stands still. Threads therefore share
 * out only the axes beyond the last of those. */
void swi_scatter(sw_dims shape, swi_operand indexed, swi_operand table, swi_operand from) {
    move job;
    int64_t strides[SW_MAX_DIMS];
    swi_plan_walk(&job.walk, (int)shape.count, shape.values, 4,
                  (swi_operand[]){from, indexed, table, row_major(shape, strides)}, ORDER);
    job.kernel = swi_scatter_items;
    choose_item(&job, indexed.dtype);
    job.block = 1;
    for (int64_t axis = 0, items = 1; axis < job.walk.rank; axis++) {
        items *= job.walk.axes[axis].size;
        job.block = job.walk.axes[axis].strides[INDEXED] == 0 ? items : job.block;
    }
    run_move(&job);
}

/* ---- Tables of indices ---- */

typedef struct tabulation {
    const swi_walk *walk; /* It walks the table and the indices. */
    sw_dtype dtype;
    swi_index_range range;
    bool adds;
    atomic_bool has_bad_index;
    _Atomic(int64_t) bad_index;
} tabulation;

static void tabulate_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    tabulation *job = context;
    int64_t bad_index;
    if (!job->has_bad_index &&
        !swi_index_offsets((int64_t *)data[0], job->adds, data[1], job->dtype,
                           job->walk->axes[0].strides[1], count, job->range, &bad_index)) {
        job->bad_index = bad_index;
        job->has_bad_index = true;
    }
}

static void tabulate_range(void *context, int64_t begin, int64_t end) {
    swi_visit_runs(((tabulation *)context)->walk, begin, end, tabulate_run, context);
}

bool swi_tabulate_offsets(sw_dims shape, int64_t *table, bool adds, swi_operand indices,
                          swi_index_range range, int64_t *bad_index) {
    swi_walk walk;
    int64_t strides[SW_MAX_DIMS];
    swi_operand offsets = {(char *)table, SW_INT64, row_major(shape, strides).strides};
    if (!swi_plan_walk(&walk, (int)shape.count, shape.values, 2, (swi_operand[]){offsets, indices},
                       0))
        return true;
    tabulation job = {.walk = &walk, .dtype = indices.dtype, .range = range, .adds = adds};
    swi_parallel_for(walk.count, 2 * GRAIN, tabulate_range, &job);
    if (!job.has_bad_index || swi_is_abandoned())
        return true;
    /* Which thread found a bad index first is a matter of chance, so look again in order. */
    job.has_bad_index = job.adds = false;
    tabulate_range(&job, 0, walk.count);
    *bad_index = job.bad_index;
    return false;
}

/* ---- Masks ---- */

enum {
    MASK,
    WEIGHT,
    MASK_ORDER
};

enum {
    MASK_STRETCH = 16 * SWI_STRETCH /* Bytes are counted quickly. */
};

typedef struct scan {
    swi_walk walk;
    int64_t part_size;
    int64_t *counts;       /* Counting stores the count of each part here. */
    const int64_t *before; /* Listing finds each part's place in `list` here. */
    int64_t *list;
} scan;

static void scan_part(const scan *job, int64_t part) {
    const swi_walk *walk = &job->walk;
    const swi_axis *inner = walk->axes;
    int64_t position = part * job->part_size, start = position % inner->size, found = 0;
    int64_t left = swi_min(job->part_size, walk->count - position);
    int64_t room = job->list ? job->before[part + 1] - job->before[part] : INT64_MAX;
    int64_t *list = job->list ? job->list + job->before[part] : NULL;
    swi_odometer outer;
    swi_seek(&outer, walk->axes + 1, walk->rank - 1, position / inner->size);
    for (int64_t unasked = 0; left > 0 && found < room;) {
        int64_t step = inner->strides[MASK], weight = inner->strides[WEIGHT];
        int64_t count = swi_min(swi_min(inner->size - start, left), MASK_STRETCH);
        const char *mask = walk->data[MASK] + (outer.offsets[MASK] + start * step);
        found += list ? swi_list_set(list + found, room - found, mask, step, count,
                                     outer.offsets[WEIGHT] + start * weight, weight)
                      : swi_count_set(mask, step, count);
        left -= count;
        if ((start += count) == inner->size) {
            start = 0;
            swi_advance(&outer);
        }
        if ((unasked += count) >= MASK_STRETCH) {
            unasked = 0;
            if (swi_is_abandoned())
                return;
        }
    }
    if (list)
        memset(list + found, 0, (size_t)(room - found) * sizeof *list);
    else
        job->counts[part] = found;
}

static void scan_parts(void *context, int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; part++)
        scan_part(context, part);
}

/* Returns the number of parts, which the shape alone decides. */
static int64_t run_scan(scan *job, sw_dims shape, swi_operand mask, const int64_t *weights) {
    int64_t strides[SW_MAX_DIMS];
    swi_operand operands[] = {mask, {NULL, SW_UINT8, weights}, row_major(shape, strides)};
    swi_plan_walk(&job->walk, (int)shape.count, shape.values, 3, operands, MASK_ORDER);
    job->part_size = swi_max(swi_divide_up(job->walk.count, SWI_MASK_PARTS), 4 * GRAIN);
    int64_t parts = swi_divide_up(job->walk.count, job->part_size);
    swi_parallel_for(parts, 1, scan_parts, job);
    return parts;
}

int64_t swi_count_true(sw_dims shape, swi_operand mask, swi_mask_counts *counts) {
    scan job;
    job.counts = counts->before + 1;
    job.list = NULL;
    int64_t parts = run_scan(&job, shape, mask, mask.strides);
    if (swi_is_abandoned())
        return 0;
    counts->before[0] = 0;
    for (int64_t part = 0; part < parts; part++)
        counts->before[part + 1] += counts->before[part];
    return counts->before[parts];
}

void swi_list_true(sw_dims shape, swi_operand mask, const swi_mask_counts *counts,
                   const int64_t *weights, int64_t *list) {
    scan job;
    job.before = counts->before;
    job.list = list;
    run_scan(&job, shape, mask, weights);
}
