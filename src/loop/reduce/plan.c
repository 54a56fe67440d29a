#include "loop/reduce/plan.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "kernels/kernels.h"

enum {
    WIDE = 8,    /* So many results are worth vectorising across. */
    LONG = 16,   /* A run of so many elements is worth vectorising along. */
    SHORT = 512, /* Such a run takes no longer to fold than a leaf takes to start. */
    RUN_BYTES = 65536,
    CACHED_BYTES = 16384, /* The nearest cache holds so many with room to spare. */
    FEWEST_LINES = 64,
    MOST_LINES = 256, /* A kernel adds lines in a chain, whose rounding errors pile up. */
    STAGED_LINE_COUNT = 16,
    WIDTH_UNIT = 16,
    ENOUGH_PIECES = 64,
    BYTES_PER_THREAD = 256 << 10,
    SLOW_ELEMENTS_PER_THREAD = 32768
};

static bool is_search(swi_fold fold) {
    return fold == SWI_FOLD_ARGMAX || fold == SWI_FOLD_ARGMIN;
}

/* Plans a walk over the dims in `chosen`, in memory order. It is led by the input's strides without
 * their signs, so no axis is turned round, and the walk moves no pointer. Without places,
 * more axes merge. */
static void plan_part(swi_cut_walk *part, const swi_reduction *reduction, uint64_t chosen,
                      bool needs_places) {
    int64_t shape[SW_MAX_DIMS], places[SW_MAX_DIMS], lead[SW_MAX_DIMS], count = 1;
    swi_operand input = reduction->input;
    for (int d = reduction->rank - 1; d >= 0; d--) {
        shape[d] = chosen >> d & 1 ? reduction->shape[d] : 1;
        lead[d] = swi_abs(input.strides[d]);
        places[d] = needs_places ? count : 0;
        count *= shape[d];
    }
    swi_operand operands[] = {input, {NULL, SW_UINT8, places}, {NULL, SW_UINT8, lead}};
    swi_plan_walk(&part->walk, reduction->rank, shape, 3, operands, 2);
    part->start[SWI_ELEMENTS] = part->start[SWI_PLACES] = 0;
}

/* Returns how far apart an axis's elements are. One that never moves counts as the slowest. */
static int64_t spacing(const swi_axis *axis) {
    return axis->strides[SWI_ELEMENTS] ? swi_abs(axis->strides[SWI_ELEMENTS]) : INT64_MAX;
}

/* Chooses the fastest axis with `enough` entries, or else the longest. */
static void choose_axis(swi_cut_walk *part, int64_t enough, bool may_turn) {
    const swi_axis *axes = part->walk.axes;
    int best = 0;
    for (int axis = 1; axis < part->walk.rank; axis++) {
        bool both_do = axes[axis].size >= enough && axes[best].size >= enough;
        if (both_do ? spacing(&axes[axis]) < spacing(&axes[best])
                    : axes[axis].size > axes[best].size)
            best = axis;
    }
    part->cut = best;
    part->whole = axes[best];
    bool turns = may_turn && axes[best].strides[SWI_ELEMENTS] < 0;
    for (int k = SWI_ELEMENTS; turns && k <= SWI_PLACES; k++) {
        part->start[k] = (part->whole.size - 1) * part->whole.strides[k];
        part->whole.strides[k] = -part->whole.strides[k];
    }
}

static void cut_axis(swi_cut_walk *part, int64_t length) {
    swi_axis *axis = &part->walk.axes[part->cut];
    part->length = swi_min(length, part->whole.size);
    *axis = (swi_axis){.size = swi_divide_up(part->whole.size, part->length)};
    for (int k = SWI_ELEMENTS; axis->size > 1 && k <= SWI_PLACES; k++)
        axis->strides[k] = part->whole.strides[k] * part->length;
    part->walk.count = part->walk.count / part->whole.size * axis->size;
}

/* Says whether the fastest kept axis is short and the reduced one continues it, as with an image's
 * channels. Lines across the results are then adjacent, and are folded a bundle at a time. */
static bool has_narrow_lines(const swi_reduce_plan *plan) {
    const swi_axis *kept = &plan->groups.walk.axes[0], *reduced = &plan->leaves.whole;
    return kept->size > 1 && kept->size <= SWI_NARROW_BYTES / swi_dtypes[plan->folded].size &&
           kept->strides[SWI_ELEMENTS] > 0 && reduced->size >= 2 * SWI_BUNDLE &&
           reduced->strides[SWI_ELEMENTS] == kept->size * kept->strides[SWI_ELEMENTS];
}

/* `is_plain` says that the kernel takes runs of any length well, and that these need no staging. */
static bool prefers_along(const swi_axis *kept, const swi_axis *reduced, bool is_plain) {
    if (kept->size >= WIDE)
        return (is_plain || reduced->size >= LONG) && spacing(reduced) < spacing(kept);
    return reduced->size >= kept->size;
}

/* `room` is the most elements that a block may have. */
static void cut_along(swi_reduce_plan *plan, int64_t most_width, int64_t room, swi_fold fold) {
    const swi_axis *kept = &plan->groups.whole, *reduced = &plan->leaves.whole;
    int64_t size = swi_dtypes[plan->folded].size;
    int64_t longest = is_search(fold) ? SWI_MAX_SEARCH_LENGTH : RUN_BYTES / size;
    int64_t depth = swi_min(reduced->size, swi_min(longest, room));
    /* Interleaved runs are read together. Long ones that lie apart are each read to the end. */
    int64_t width = spacing(kept) < spacing(reduced) ? kept->size
                    : reduced->size > depth          ? 1
                                                     : swi_min(room, RUN_BYTES / size) / depth;
    /* A power of two divides the usual sizes, and so makes groups that share out evenly. */
    if (width > 1 && width < kept->size)
        width = (int64_t)1 << (63 - __builtin_clzll(width));
    cut_axis(&plan->groups, swi_max(1, swi_min(width, most_width)));
    cut_axis(&plan->leaves, swi_min(depth, room / plan->groups.length));
}

static void cut_across(swi_reduce_plan *plan, int64_t most_width, int64_t room, swi_fold fold) {
    cut_axis(&plan->groups, swi_min(most_width, room / STAGED_LINE_COUNT));
    int64_t lines = CACHED_BYTES / (plan->groups.length * swi_dtypes[plan->folded].size) / 8 * 8;
    /* A fold takes eight lines at a time. A search starts from one, and then takes four. */
    int64_t depth = is_search(fold) ? SWI_MAX_SEARCH_DEPTH / 4 * 4 + 1
                                    : swi_min(swi_max(lines, FEWEST_LINES), MOST_LINES);
    if (plan->is_bundled)
        depth = (int64_t)SWI_BUNDLE * MOST_LINES;
    cut_axis(&plan->leaves, swi_min(depth, room / plan->groups.length));
}

/* With one result to a group, short runs would each be a leaf. So the runs become `stacked`, and
 * the leaves are cut from the next axis instead. */
static bool stack_runs(swi_reduce_plan *plan, int64_t room) {
    swi_cut_walk *leaves = &plan->leaves;
    if (plan->groups.whole.size > 1 || leaves->walk.rank == 1 || leaves->whole.size > SHORT)
        return false;
    plan->stacked = leaves->whole;
    swi_take_axis(&leaves->walk, leaves->cut);
    choose_axis(leaves, WIDE, false);
    cut_axis(&plan->groups, 1);
    cut_axis(leaves, swi_min(SWI_MOST_STACKED, room / plan->stacked.size));
    return true;
}

/* Only long lines that are read where they lie go at the speed of the cache. */
static int64_t grain_of(const swi_reduce_plan *plan, swi_fold fold) {
    int64_t size = swi_dtypes[plan->folded].size;
    int64_t line = plan->is_along ? plan->leaves.length : plan->groups.length;
    bool is_slow = plan->is_staged || fold == SWI_FOLD_MOMENTS ||
                   (line * size < 4 * SWI_CACHE_LINE && !plan->is_bundled);
    return swi_min(BYTES_PER_THREAD / size, is_slow ? SLOW_ELEMENTS_PER_THREAD : INT64_MAX);
}

void swi_plan_reduction(swi_reduce_plan *plan, const swi_reduction *reduction,
                        const swi_recipe *recipe) {
    swi_cut_walk *groups = &plan->groups, *leaves = &plan->leaves;
    plan_part(groups, reduction, ~reduction->reduced, true);
    plan_part(leaves, reduction, reduction->reduced, is_search(recipe->fold));
    int64_t count = groups->walk.count * leaves->walk.count;
    choose_axis(leaves, LONG, !is_search(recipe->fold));

    plan->folded = recipe->raises ? swi_real_dtype(recipe->working) : recipe->working;
    plan->folded = plan->folded == SW_BOOL ? SW_UINT8 : plan->folded;
    plan->reducer = &swi_active_kernels()->reducers[recipe->fold][plan->folded];
    plan->partial_size = is_search(recipe->fold)            ? (int)sizeof(swi_candidate)
                         : recipe->fold == SWI_FOLD_MOMENTS ? (int)sizeof(swi_moments)
                                                            : swi_dtypes[plan->folded].size;
    int64_t size = swi_dtypes[recipe->working].size, stage_room = SWI_REDUCE_STAGE_BYTES / size;
    bool converts =
        recipe->raises || reduction->input.dtype != recipe->via || recipe->via != recipe->working;
    bool has_plain_partials = !is_search(recipe->fold) && recipe->fold != SWI_FOLD_MOMENTS;
    bool is_plain = has_plain_partials && !converts && leaves->whole.strides[SWI_ELEMENTS] == size;
    plan->is_bundled = has_plain_partials && has_narrow_lines(plan);
    choose_axis(groups, plan->is_bundled ? 2 : WIDE, true);
    plan->is_along = !plan->is_bundled && prefers_along(&groups->whole, &leaves->whole, is_plain);
    const swi_axis *line = plan->is_along ? &leaves->whole : &groups->whole;
    plan->is_staged = converts || line->strides[SWI_ELEMENTS] != size;

    int64_t most_width = SWI_MAX_PARTIALS_BYTES / plan->partial_size / WIDTH_UNIT * WIDTH_UNIT;
    int64_t room = plan->is_staged ? stage_room : INT64_MAX;
    /* Moments read a run twice, and bools may be settled by its start. */
    if (plan->is_along && (recipe->fold == SWI_FOLD_MOMENTS || recipe->working == SW_BOOL))
        room = CACHED_BYTES / size;
    plan->line_step = line->strides[SWI_ELEMENTS];
    plan->stacked.size = 0;
    if (!plan->is_along)
        cut_across(plan, most_width, room, recipe->fold);
    else if (!has_plain_partials || !stack_runs(plan, room))
        cut_along(plan, most_width, room, recipe->fold);
    plan->grain = grain_of(plan, recipe->fold);
    int64_t pieces = swi_min(ENOUGH_PIECES, count / plan->grain);
    plan->segments = swi_max(1, swi_min(pieces / groups->walk.count, leaves->walk.count));
}
