/* Running the plan of a reduction. */
#include <math.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "base/blocks.h"
#include "base/checked.h"
#include "base/cpu.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "base/workspace.h"
#include "kernels/kernels.h"
#include "loop/reduce/plan.h"

enum {
    MANY_LEAVES = 64
};

typedef struct {
    const swi_reduction *reduction;
    const swi_recipe *recipe;
    swi_reduce_plan plan;
    char *segment_partials; /* If there are several segments, each has partials for every group. */
    int64_t group_bytes;    /* The partials of a group take so many. */
    atomic_bool lacks_memory;
} job;

/* One thread's buffers. */
typedef struct {
    alignas(SWI_CACHE_LINE) char bundled[(SWI_BUNDLE + 1) * SWI_NARROW_BYTES];
    alignas(SWI_CACHE_LINE) char stacked[SWI_MOST_STACKED * SWI_MAX_ELEMENT_SIZE];
    union {
        alignas(SWI_CACHE_LINE) char stage[SWI_REDUCE_STAGE_BYTES];
        double results[2 * SWI_MAX_PARTIALS_BYTES / sizeof(double)];
    };
    char partials[]; /* Each level of the tree has those of one group. */
} buffers;

static buffers *take_buffers(job *work) {
    int levels = 64 - __builtin_clzll(work->plan.leaves.walk.count);
    buffers *room = swi_workspace_take(sizeof *room + (size_t)(levels * work->group_bytes));
    if (!room)
        work->lacks_memory = true;
    return room;
}

/* A span is a group or a leaf. */
typedef struct {
    int64_t offset, place, length;
} span;

static inline span span_at(const swi_cut_walk *part, const swi_odometer *odometer) {
    return (span){.offset = part->start[SWI_ELEMENTS] + odometer->offsets[SWI_ELEMENTS],
                  .place = part->start[SWI_PLACES] + odometer->offsets[SWI_PLACES],
                  .length = swi_min(part->length,
                                    part->whole.size - odometer->index[part->cut] * part->length)};
}

static void seek(swi_odometer *odometer, const swi_cut_walk *part, int64_t position) {
    swi_seek(odometer, part->walk.axes, part->walk.rank, position);
}

/* Returns the reducer that goes on from this one's partial results, where those are elements. */
static const swi_reducer *second_reducer(const job *work) {
    swi_fold fold = work->recipe->fold == SWI_FOLD_SQUARES ? SWI_FOLD_SUM : work->recipe->fold;
    return &swi_active_kernels()->reducers[fold][work->plan.folded];
}

static void fold_bundles(const job *work, char *totals, swi_block block, void *partials) {
    int64_t bundles = block.depth / SWI_BUNDLE, left = block.depth % SWI_BUNDLE, step = block.step;
    swi_fold_kernel *fold = work->plan.reducer->across;
    fold(totals, &(swi_block){.data = block.data,
                              .width = SWI_BUNDLE * block.width,
                              .depth = bundles,
                              .step = SWI_BUNDLE * step});
    if (left)
        fold(totals + SWI_BUNDLE * step,
             &(swi_block){.data = block.data + (block.depth - left) * step,
                          .width = block.width,
                          .depth = left,
                          .step = step});
    second_reducer(work)->across(partials, &(swi_block){.data = totals,
                                                        .width = block.width,
                                                        .depth = left ? SWI_BUNDLE + 1 : SWI_BUNDLE,
                                                        .step = step});
}

static void fold_lines(const job *work, buffers *room, const swi_block *block, void *partials) {
    const swi_reduce_plan *plan = &work->plan;
    if (plan->is_bundled && block->depth >= SWI_BUNDLE)
        fold_bundles(work, room->bundled, *block, partials);
    else
        (plan->is_along ? plan->reducer->along : plan->reducer->across)(partials, block);
}

/* Copies `count` lines like `first`, which are `step` bytes apart, to lie end to end. */
static void stage_lines(char *stage, const swi_recipe *recipe, swi_strided_run first, int64_t count,
                        int64_t step) {
    if (count > 1 && (recipe->via == first.dtype || recipe->via == recipe->working)) {
        int64_t size = swi_dtypes[first.dtype].size;
        swi_copy(
            2, (int64_t[]){count, first.count},
            (swi_operand){stage, recipe->working, (int64_t[]){first.count, 1}},
            (swi_operand){first.data, first.dtype, (int64_t[]){step / size, first.step / size}});
        return;
    }
    for (int64_t n = 0; n < count; n++) {
        swi_strided_run line = {.data = first.data + n * step,
                                .dtype = first.dtype,
                                .step = first.step,
                                .count = first.count};
        swi_load_run(stage + n * line.count * swi_dtypes[recipe->working].size, recipe->working,
                     recipe->via, line);
    }
}

static void fold_staged(const job *work, buffers *room, swi_block block, void *partials) {
    char *stage = room->stage;
    const swi_recipe *recipe = work->recipe;
    const swi_reduce_plan *plan = &work->plan;
    int64_t lines = plan->is_along ? block.width : block.depth;
    int64_t length = plan->is_along ? block.depth : block.width;
    swi_strided_run first = {.data = (char *)block.data,
                             .dtype = work->reduction->input.dtype,
                             .step = plan->line_step,
                             .count = length};
    stage_lines(stage, recipe, first, lines, block.step);
    if (recipe->raises)
        swi_raise_magnitudes(stage, recipe->working, lines * length, recipe->power);
    block.data = stage;
    block.step = length * swi_dtypes[plan->folded].size;
    fold_lines(work, room, &block, partials);
}

static void fold_block(const job *work, buffers *room, const swi_block *block, void *partials) {
    if (work->plan.is_staged)
        fold_staged(work, room, *block, partials);
    else
        fold_lines(work, room, block, partials);
}

/* Folds each of `count` runs, and then their totals. */
static void fold_stack(const job *work, buffers *room, const char *data, int64_t count,
                       void *partial) {
    char *totals = room->stacked;
    const swi_reduce_plan *plan = &work->plan;
    swi_block runs = {.data = data,
                      .width = count,
                      .depth = plan->stacked.size,
                      .step = plan->leaves.whole.strides[SWI_ELEMENTS]};
    fold_block(work, room, &runs, totals);
    second_reducer(work)->along(partial, &(swi_block){.data = totals, .width = 1, .depth = count});
}

static void fold_leaf(const job *work, buffers *room, const span *group, swi_odometer *odometer,
                      void *partials) {
    const swi_reduce_plan *plan = &work->plan;
    span leaf = span_at(&plan->leaves, odometer);
    swi_advance(odometer);
    const swi_cut_walk *lines = plan->is_along ? &plan->groups : &plan->leaves;
    swi_block block = {.data = work->reduction->input.data + (group->offset + leaf.offset),
                       .width = group->length,
                       .depth = leaf.length,
                       .step = lines->whole.strides[SWI_ELEMENTS],
                       .first = leaf.place,
                       .index_step = plan->leaves.whole.strides[SWI_PLACES]};
    if (plan->stacked.size)
        fold_stack(work, room, block.data, leaf.length, partials);
    else
        fold_block(work, room, &block, partials);
}

/* Says whether no further bool can change a result: `any` has met a true for each, or `all` a
 * false. */
static bool are_settled(const swi_recipe *recipe, const char *partials, int64_t count) {
    if (recipe->working != SW_BOOL ||
        (recipe->fold != SWI_FOLD_MAX && recipe->fold != SWI_FOLD_MIN))
        return false;
    if (recipe->fold == SWI_FOLD_MAX)
        return !memchr(partials, 0, (size_t)count);
    return partials[0] == 0 && memcmp(partials, partials + 1, (size_t)count - 1) == 0;
}

static void skip_leaves(swi_odometer *odometer, const swi_cut_walk *leaves, int64_t count) {
    int64_t position = 0;
    for (int axis = odometer->rank - 1; axis >= 0; axis--)
        position = position * odometer->axes[axis].size + odometer->index[axis];
    seek(odometer, leaves, (position + count) % leaves->walk.count);
}

/* Folds the next `count` leaves. `others` has room for the partials of log2(count) groups. */
static void fold_tree(const job *work, buffers *room, const span *group, swi_odometer *odometer,
                      int64_t count, char *partials, char *others) {
    if (count == 1) {
        fold_leaf(work, room, group, odometer, partials);
        return;
    }
    if (count >= MANY_LEAVES && swi_is_abandoned())
        return;
    fold_tree(work, room, group, odometer, count - count / 2, partials, others);
    if (are_settled(work->recipe, partials, group->length)) {
        skip_leaves(odometer, &work->plan.leaves, count / 2);
        return;
    }
    fold_tree(work, room, group, odometer, count / 2, others, others + work->group_bytes);
    work->plan.reducer->merge(partials, others, group->length);
}

static void scale(double *totals, int64_t count, const swi_recipe *recipe) {
    double divisor = recipe->divisor, exponent = recipe->exponent;
    for (int64_t i = 0; divisor != 1 && i < count; i++)
        totals[i] /= divisor;
    for (int64_t i = 0; exponent != 1 && i < count; i++)
        totals[i] = exponent == 0.5 ? sqrt(totals[i]) : pow(totals[i], exponent);
}

static void write_values(const job *work, double *buffer, swi_strided_run to,
                         swi_strided_run totals) {
    if (work->recipe->scales) {
        bool is_complex = swi_dtypes[totals.dtype].kind == SW_NUMBER_COMPLEX;
        sw_dtype wide = is_complex ? SW_COMPLEX128 : SW_FLOAT64;
        swi_load_run(buffer, wide, wide, totals);
        scale(buffer, is_complex ? 2 * totals.count : totals.count, work->recipe);
        swi_store_run(to, buffer, wide);
    } else if (totals.step != swi_dtypes[totals.dtype].size) {
        swi_load_run(buffer, totals.dtype, totals.dtype, totals);
        swi_store_run(to, buffer, totals.dtype);
    } else {
        swi_store_run(to, totals.data, totals.dtype);
    }
}

static void write_results(const job *work, buffers *room, const span *group, char *partials) {
    const swi_reduction *reduction = work->reduction;
    int64_t step = work->plan.groups.whole.strides[SWI_PLACES];
    for (int64_t i = 0; reduction->indices && i < group->length; i++)
        reduction->indices[group->place + i * step] = ((const swi_candidate *)partials)[i].index;
    if (!reduction->values)
        return;
    int64_t size = swi_dtypes[reduction->dtype].size;
    sw_dtype dtype = work->recipe->fold == SWI_FOLD_MOMENTS ? SW_FLOAT64 : work->plan.folded;
    write_values(work, room->results,
                 (swi_strided_run){.data = reduction->values + group->place * size,
                                   .dtype = reduction->dtype,
                                   .step = step * size,
                                   .count = group->length},
                 (swi_strided_run){.data = partials,
                                   .dtype = dtype,
                                   .step = work->plan.partial_size,
                                   .count = group->length});
}

static void reduce_groups(void *context, int64_t begin, int64_t end) {
    job *work = context;
    buffers *room = take_buffers(work);
    if (!room)
        return;
    char *partials = room->partials;
    swi_odometer groups, leaves;
    seek(&groups, &work->plan.groups, begin);
    seek(&leaves, &work->plan.leaves, 0);
    for (; begin < end; begin++, swi_advance(&groups)) {
        span group = span_at(&work->plan.groups, &groups);
        fold_tree(work, room, &group, &leaves, work->plan.leaves.walk.count, partials,
                  partials + work->group_bytes);
        write_results(work, room, &group, partials);
    }
    swi_workspace_release(room);
}

static void reduce_segments(void *context, int64_t begin, int64_t end) {
    job *work = context;
    buffers *room = take_buffers(work);
    if (!room)
        return;
    const swi_reduce_plan *plan = &work->plan;
    int64_t each = plan->leaves.walk.count / plan->segments;
    int64_t longer = plan->leaves.walk.count % plan->segments;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t segment = piece / plan->groups.walk.count;
        swi_odometer groups, leaves;
        seek(&groups, &plan->groups, piece % plan->groups.walk.count);
        seek(&leaves, &plan->leaves, segment * each + swi_min(segment, longer));
        span group = span_at(&plan->groups, &groups);
        fold_tree(work, room, &group, &leaves, segment < longer ? each + 1 : each,
                  work->segment_partials + piece * work->group_bytes, room->partials);
    }
    swi_workspace_release(room);
}

static void merge_segments(const job *work, buffers *room) {
    const swi_reduce_plan *plan = &work->plan;
    int64_t step = plan->groups.walk.count * work->group_bytes;
    swi_odometer groups;
    seek(&groups, &plan->groups, 0);
    for (int64_t n = 0; n < plan->groups.walk.count; n++, swi_advance(&groups)) {
        span group = span_at(&plan->groups, &groups);
        char *partials = work->segment_partials + n * work->group_bytes;
        for (int64_t gap = 1; gap < plan->segments; gap *= 2)
            for (int64_t s = 0; s + gap < plan->segments; s += 2 * gap)
                plan->reducer->merge(partials + s * step, partials + (s + gap) * step,
                                     group.length);
        write_results(work, room, &group, partials);
    }
}

/* Tries the first leaf of the only group, since that often spares waking any thread. */
static bool settles_at_once(const job *work, buffers *room) {
    const swi_reduce_plan *plan = &work->plan;
    if (work->recipe->working != SW_BOOL || plan->groups.walk.count > 1)
        return false;
    char *partials = room->partials;
    swi_odometer groups, leaves;
    seek(&groups, &plan->groups, 0);
    seek(&leaves, &plan->leaves, 0);
    span group = span_at(&plan->groups, &groups);
    fold_leaf(work, room, &group, &leaves, partials);
    if (!are_settled(work->recipe, partials, group.length))
        return false;
    write_results(work, room, &group, partials);
    return true;
}

static bool reduce_by_segments(job *work, buffers *room) {
    if (settles_at_once(work, room))
        return true;
    int64_t pieces = work->plan.segments * work->plan.groups.walk.count;
    size_t nbytes = (size_t)(pieces * work->group_bytes);
    work->segment_partials = swi_block_allocate(nbytes, false);
    if (!work->segment_partials)
        return false;
    swi_parallel_for(pieces, 1, reduce_segments, work);
    if (!work->lacks_memory)
        merge_segments(work, room);
    swi_block_free(work->segment_partials, nbytes);
    return !work->lacks_memory;
}

bool swi_reduce_directly(const swi_reduction *reduction, const swi_recipe *recipe) {
    job work;
    work.reduction = reduction;
    work.recipe = recipe;
    atomic_init(&work.lacks_memory, false);
    const swi_reduce_plan *plan = &work.plan;
    swi_plan_reduction(&work.plan, reduction, recipe);
    work.group_bytes =
        swi_divide_up(plan->groups.length * plan->partial_size, SWI_CACHE_LINE) * SWI_CACHE_LINE;
    if (plan->segments == 1) {
        int64_t block = plan->groups.length * plan->leaves.length;
        int64_t group = swi_multiply_saturating(block, plan->leaves.walk.count);
        swi_parallel_for(plan->groups.walk.count, swi_divide_up(plan->grain, group), reduce_groups,
                         &work);
        return !work.lacks_memory;
    }
    buffers *room = take_buffers(&work);
    bool succeeded = room && reduce_by_segments(&work, room);
    swi_workspace_release(room);
    return succeeded;
}
