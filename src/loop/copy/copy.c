/* Chooses how to copy. */
#include "loop/copy/copy.h"

#include "kernels/portable/copies.h"
#include "loop/copy/writer.h"

enum {
    FEW_ITEMS = 64,         /* So few items are copied sooner than a strategy is planned. */
    SHORT_RUN = 32,         /* With fewer items, starting a run costs more than copying it. */
    STEPPED_RUN = 512,      /* With fewer bytes in a run, a shuffle pattern does better, */
    PATTERNED_ITEMS = 8192, /* if the copy has at least so many items. */
    SMALL_COPY = 16 << 10   /* The nearest cache holds so many bytes twice. */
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
}

static int64_t footprint(const swi_copy_plan *plan) {
    int64_t read = plan->from_size;
    for (const swi_axis *axis = plan->walk.axes; axis < plan->walk.axes + plan->walk.rank; axis++)
        read *= axis->strides[SWI_FROM] ? axis->size : 1;
    return plan->walk.count * plan->to_size / 2 + read / 2;
}

/* Runs must be longer if they come from memory, which is slow to start each. And a pattern whose
 * lanes are whole lines streams a stepped run without a stage. */
static bool suits_runs(const swi_copy_plan *plan) {
    const swi_axis *inner = &plan->walk.axes[0];
    int64_t step = inner->strides[SWI_FROM];
    if (plan->walk.rank == 1)
        return true;
    if (plan->streams && step != 0 && step != plan->from_size &&
        plan->kernels->widest_lane == SWI_CACHE_LINE)
        return false;
    if (inner->size < SHORT_RUN)
        return false;
    int64_t shortest = plan->walk.count < PATTERNED_ITEMS ? 0 : STEPPED_RUN;
    if (step == 0 || swi_outgrows_cache(plan, SWI_NEAR_SHARE))
        shortest = SWI_MAX_ITEM_SIZE;
    return inner->size * plan->to_size >= shortest &&
           (step == 0 || swi_fastest_axis(&plan->walk, SWI_FROM) == 0);
}

/* Listing an offset costs as much as moving a large item within the nearest cache. */
static bool is_too_small_for_tiles(const swi_copy_plan *plan) {
    return plan->from_size >= 8 && plan->walk.axes[0].size >= 2 * SHORT_RUN &&
           plan->walk.count * plan->from_size <= SMALL_COPY;
}

SWI_SPECIALISED void copy_short_run(char *to, const char *from, const swi_axis *along, int64_t size,
                                    int64_t width) {
    for (int64_t i = 0; i < along->size; i++)
        copy_item(to + i * along->strides[SWI_TO], from + i * along->strides[SWI_FROM], size,
                  width);
}

static void copy_few(const swi_walk *walk, int64_t size) {
    const swi_axis inner = walk->axes[0];
    swi_odometer outer;
    swi_seek(&outer, walk->axes + 1, walk->rank - 1, 0);
    for (int64_t done = 0; done < walk->count; done += inner.size, swi_advance(&outer)) {
        char *to = walk->data[SWI_TO] + outer.offsets[SWI_TO];
        const char *from = walk->data[SWI_FROM] + outer.offsets[SWI_FROM];
        WITH_ITEM_SIZE(size, copy_short_run, to, from, &inner);
    }
}

/* Returns false if it leaves a part of the copy in the plan. */
static bool copy_items_of(swi_copy_plan *plan) {
    if (plan->walk.count <= FEW_ITEMS && plan->to_dtype == plan->from_dtype) {
        copy_few(&plan->walk, plan->to_size);
        return true;
    }
    plan->to_step = plan->walk.axes[0].strides[SWI_TO];
    plan->footprint = footprint(plan);
    plan->streams = swi_outgrows_cache(plan, SWI_RUNS_SHARE) && swi_can_stream(plan);
    bool by_runs = suits_runs(plan);
    if (!by_runs && swi_copy_by_channels(plan))
        return true;
    if (!by_runs && !is_too_small_for_tiles(plan))
        return swi_copy_by_tiles(plan);
    swi_copy_by_runs(plan);
    return true;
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
    while (!copy_items_of(&plan))
        continue;
}
