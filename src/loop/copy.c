/* Chooses how to copy. */
#include "loop/copy.h"

#include "kernels/portable/copies.h"
#include "loop/plan.h"

enum {
    FEW_ITEMS = 64, /* are copied sooner than anything clever is planned */
    SHORT_RUN = 32, /* items, below which starting a run costs more than copying it */
};

/* Only a fill may write an element twice, and once is enough. */
static void drop_repeated_writes(swi_walk *walk) {
    while (walk->axes[0].strides[SWI_TO] == 0 && walk->rank > 1)
        swi_take_axis(walk, 0);
    if (walk->axes[0].strides[SWI_TO] == 0)
        walk->count = walk->axes[0].size = 1;
}

static void choose_item(swi_copy_plan *plan) {
    const swi_axis *inner = &plan->walk.axes[0];
    plan->item_elements = 1;
    plan->to_size = swi_dtypes[plan->to_dtype].size;
    plan->from_size = swi_dtypes[plan->from_dtype].size;
    if (plan->walk.rank > 1 && inner->strides[SWI_TO] == plan->to_size &&
        inner->strides[SWI_FROM] == plan->from_size &&
        inner->size * swi_max(plan->to_size, plan->from_size) <= SWI_MAX_ITEM_SIZE) {
        plan->item_elements = swi_take_axis(&plan->walk, 0).size;
        plan->to_size *= plan->item_elements;
        plan->from_size *= plan->item_elements;
    }
    plan->to_step = inner->strides[SWI_TO];
}

/* Streaming saves reading each line before it is written. That pays once the input and the output
 * together crowd the cache, and only on runs of several lines. */
static bool should_stream(const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    if (walk->count * plan->to_size <= swi_usable_cache() / 3)
        return false;
    int64_t run = plan->to_size;
    for (int axis = 0; axis < walk->rank && walk->axes[axis].strides[SWI_TO] == run; axis++)
        run *= walk->axes[axis].size;
    return plan->kernels->stream && plan->to_step == plan->to_size && run >= SWI_SHORTEST_STREAM;
}

static bool suits_runs(const swi_walk *walk) {
    const swi_axis *inner = &walk->axes[0];
    if (walk->rank == 1)
        return true;
    return inner->size >= SHORT_RUN &&
           (inner->strides[SWI_FROM] == 0 || swi_fastest_axis(walk, SWI_FROM) == 0);
}

SWI_SPECIALISED void copy_short_run(char *to, const char *from, const swi_axis *along, int64_t size,
                                    int64_t width) {
    for (int64_t i = 0; i < along->size; i++)
        copy_item(to + i * along->strides[SWI_TO], from + i * along->strides[SWI_FROM], size,
                  width);
}

static void copy_few(const swi_walk *walk, int64_t size) {
    const swi_axis inner = walk->axes[0];
    swi_cursor outer;
    swi_seek(&outer, walk->axes + 1, walk->rank - 1, 0);
    for (int64_t done = 0; done < walk->count; done += inner.size, swi_advance(&outer)) {
        char *to = walk->data[SWI_TO] + outer.offsets[SWI_TO];
        const char *from = walk->data[SWI_FROM] + outer.offsets[SWI_FROM];
        WITH_ITEM_SIZE(size, copy_short_run, to, from, &inner);
    }
}

void swi_copy(int rank, const int64_t *shape, swi_operand to, swi_operand from) {
    swi_copy_plan plan;
    if (!swi_plan_walk(&plan.walk, rank, shape, 2, (swi_operand[]){to, from}, SWI_TO))
        return;
    plan.kernels = swi_active_kernels();
    plan.to_dtype = to.dtype;
    plan.from_dtype = from.dtype;
    drop_repeated_writes(&plan.walk);
    choose_item(&plan);
    if (plan.walk.count <= FEW_ITEMS && to.dtype == from.dtype) {
        copy_few(&plan.walk, plan.to_size);
        return;
    }
    plan.streams = should_stream(&plan);
    if (suits_runs(&plan.walk))
        swi_copy_by_runs(&plan);
    else if (!swi_copy_by_channels(&plan))
        swi_copy_by_tiles(&plan);
}
