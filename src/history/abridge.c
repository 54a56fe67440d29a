/* Keeping a history bounded.
 *
 * When a chain reaches SWI_MAX_DEPTH it is rewritten with only the steps that an explanation could
 * need: the first, the latest few, and the landmarks, which are those that would be blamed for
 * some property of the newest layout. Any property of a later layout either arises later, or is
 * inherited from one of these, so its blame survives. Each run of other steps shrinks to one that
 * holds the layout at the end of the run and says where its axes were at the start. */
#include "history/axes.h"
#include "history/blame.h"
#include "history/provenance.h"

enum {
    LATEST_KEPT = 8,
    MOST_LANDMARKS = 12
};

_Static_assert(2 * MOST_LANDMARKS + LATEST_KEPT + 2 < SWI_MAX_DEPTH, "abridging must shorten");

const swi_op swi_op_omitted = {.form = "(%i more steps)"};

typedef struct {
    const swi_step *steps[SWI_MAX_DEPTH]; /* The oldest comes first. */
    bool kept[SWI_MAX_DEPTH];
    int landmarks;
} selection;

static void keep_origin(selection *chosen, swi_blame property) {
    const swi_step *origin = swi_blame_origin(property).step;
    if (origin && !chosen->kept[origin->depth - 1] && chosen->landmarks++ < MOST_LANDMARKS)
        chosen->kept[origin->depth - 1] = true;
}

static void select_steps(const swi_step *head, selection *chosen) {
    const swi_step *step = head;
    for (int i = SWI_MAX_DEPTH - 1; i >= 0; i--, step = step->parent) {
        chosen->steps[i] = step;
        chosen->kept[i] = i == 0 || i >= SWI_MAX_DEPTH - LATEST_KEPT;
    }
    if (swi_may_overlap_itself(head))
        keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_OVERLAP, .dims = {0}});
    for (int d = 0; d < head->rank; d++)
        if (swi_has_gap(head, d))
            keep_origin(chosen, (swi_blame){.step = head,
                                            .fault = SW_FAULT_GAP,
                                            .dims = {d, swi_next_long_dim(head, d)}});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_COUNT, .dims = {0}});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_RANK, .dims = {0}});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_OFFSET, .dims = {0}});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_DTYPE});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_DEVICE});
    keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_VALUES});
    for (int d = 0; d < head->rank; d++)
        keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_SIZE, .dims = {d}});
    for (int d = head->rank - 1; d >= 0; d--)
        keep_origin(chosen, (swi_blame){.step = head, .fault = SW_FAULT_STRIDE, .dims = {d}});
}

static swi_step *with_marks_of(swi_step *copy, const swi_step *original) {
    if (copy) {
        copy->is_shadow = original->is_shadow;
        copy->is_realigned = original->is_realigned;
        copy->device = original->device;
    }
    return copy;
}

/* Makes a step after `parent` that stands for `last` and the `count - 1` steps before it. */
static swi_step *restate(const swi_step *parent, const swi_step *last, int count) {
    sw_layout layout;
    swi_step_layout(last, &layout);
    if (count == 1)
        return with_marks_of(
            swi_step_new(parent, &last->site, &last->call, &layout, last->dtype, last->effect),
            last);
    swi_memory_effect effect = SWI_SHARED;
    int64_t firsts[SW_MAX_DIMS], lasts[SW_MAX_DIMS];
    size_t rank = (size_t)last->rank;
    for (int d = 0; d < last->rank; d++)
        firsts[d] = lasts[d] = d;
    swi_call omitted = {
        .op = &swi_op_omitted, .keeps_order = true, .lists = {{firsts, rank}, {lasts, rank}}};
    for (const swi_step *step = last; count--; step = step->parent) {
        omitted.numbers[0] += step->call.op == &swi_op_omitted ? step->call.numbers[0] : 1;
        effect = step->effect > effect ? step->effect : effect;
        for (size_t d = 0; d < rank; d++) {
            firsts[d] = firsts[d] < 0 ? -1 : swi_step_axis(step, (int)firsts[d]).first;
            lasts[d] = lasts[d] < 0 ? -1 : swi_step_axis(step, (int)lasts[d]).last;
        }
    }
    return with_marks_of(swi_step_new(parent, NULL, &omitted, &layout, last->dtype, effect), last);
}

/* The oldest step of a copy stands for all that is left out, and has only a layout. */
static swi_step *copy_latest(const swi_step *step, int most) {
    const swi_step *latest[LATEST_KEPT];
    int count = 0;
    for (; step && count < most; step = step->parent)
        latest[count++] = step;
    swi_step *copy = NULL;
    if (step) {
        sw_layout layout;
        swi_step_layout(step, &layout);
        copy = swi_step_new(NULL, NULL, &(swi_call){.op = &swi_op_omitted}, &layout, step->dtype,
                            SWI_SHARED);
        if (!with_marks_of(copy, step))
            return NULL;
    }
    while (count > 0) {
        swi_step *longer = restate(copy, latest[--count], 1);
        swi_step_release(copy);
        if (!(copy = longer))
            return NULL;
    }
    return copy;
}

swi_step *swi_step_excerpt(const swi_step *step) {
    return copy_latest(step, 1);
}

swi_step *swi_step_trail(const swi_step *step) {
    return copy_latest(step, LATEST_KEPT);
}

static swi_step *abridge(const swi_step *head) {
    selection chosen = {0};
    select_steps(head, &chosen);
    swi_step *chain = NULL;
    for (int i = 0, run = 1; i < SWI_MAX_DEPTH; i++, run++) {
        if (!chosen.kept[i] && !chosen.kept[i + 1])
            continue;
        swi_step *longer = restate(chain, chosen.steps[i], run);
        swi_step_release(chain);
        if (!(chain = longer))
            return NULL;
        chain->provenance = swi_provenance_retain(chosen.steps[i]->provenance);
        run = 0;
    }
    return chain;
}

const swi_step *swi_step_abridged(const swi_step *step) {
    _Atomic(swi_step *) *cache = &((swi_step *)step)->abridged;
    swi_step *cached = atomic_load(cache);
    if (cached)
        return cached;
    swi_step *made = abridge(step);
    if (!made || atomic_compare_exchange_strong(cache, &cached, made))
        return made;
    swi_step_release(made);
    return cached;
}
