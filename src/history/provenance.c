#include "history/provenance.h"

#include <string.h>

#include "base/memory.h"
#include "history/axes.h"

swi_donation swi_donation_of(sw_fault property) {
    switch (property) {
    case SW_FAULT_GAP:
    case SW_FAULT_STRIDE:
        return SWI_DONATED_ORDER;
    case SW_FAULT_DTYPE:
        return SWI_DONATED_DTYPE;
    case SW_FAULT_DEVICE:
        return SWI_DONATED_DEVICE;
    case SW_FAULT_VALUES:
        return SWI_DONATED_VALUES;
    default:
        return SWI_DONATIONS;
    }
}

static bool has_gaps(const swi_step *step) {
    return swi_first_gap(step).fault == SW_FAULT_GAP;
}

/* Returns the property that `step` took from `operand` rather than from its parent, if it did. A
 * result that is out of order in memory got that from an operand that is, as a convolution does
 * from a channels_last weight. */
static swi_blame gift_of(const swi_step *step, const swi_step *operand, swi_donation donation) {
    const swi_step *parent = step->parent;
    if (donation == SWI_DONATED_DTYPE && step->dtype != parent->dtype &&
        step->dtype == operand->dtype)
        return (swi_blame){.step = operand, .fault = SW_FAULT_DTYPE};
    if (donation == SWI_DONATED_DEVICE && strcmp(step->device, parent->device) != 0 &&
        strcmp(step->device, operand->device) == 0)
        return (swi_blame){.step = operand, .fault = SW_FAULT_DEVICE};
    if (donation == SWI_DONATED_ORDER && step->effect == SWI_ALLOCATED &&
        operand->rank == step->rank && has_gaps(step) && has_gaps(operand))
        return swi_first_gap(operand);
    return (swi_blame){0};
}

static bool find_donor(const swi_use *use, swi_donation donation, swi_step **excerpt) {
    const swi_step *step = use->steps[SWI_RESULT];
    for (int k = 0; k < use->count && step->parent; k++) {
        const swi_step *operand = use->steps[k];
        swi_blame gift = operand ? gift_of(step, operand, donation) : (swi_blame){0};
        if (!gift.step)
            continue;
        const swi_step *donor = swi_blame_culprit(gift).step;
        if (!donor || (operand == step->parent && step->call.keeps_order))
            return true;
        return (*excerpt = swi_step_excerpt(donor)) != NULL;
    }
    return true;
}

static bool find_lenders(const swi_use *use, swi_provenance *provenance) {
    const swi_step *step = use->steps[SWI_RESULT];
    for (int d = 0; d < SWI_USED_RANK; d++)
        provenance->loans[d].operand = -1;
    for (int k = 0, count = 0; k < use->count && count < SWI_MAX_LENDERS; k++) {
        const swi_step *operand = use->steps[k];
        if (!operand || operand->rank == 0 || swi_is_parent(operand, step))
            continue;
        swi_step **trail = &operand->provenance->trail;
        if (!*trail && !(*trail = swi_step_trail(operand)))
            return false;
        for (int d = 0; d < step->rank && use->has_pattern; d++) {
            swi_used_dim from = swi_use_find(use, use->labels[SWI_RESULT][d]);
            swi_axis_origin own = swi_step_axis(step, d);
            bool is_kept = own.change == SWI_AXIS_KEPT &&
                           swi_axis_of(step->parent, own.first) == provenance->axes[d];
            if (from.operand == k && !is_kept &&
                swi_step_size(operand, from.dim) == swi_step_size(step, d))
                provenance->loans[d] = (swi_used_dim){count, from.dim};
        }
        provenance->lenders[count++] = swi_step_retain(*trail);
    }
    return true;
}

swi_blame swi_lender_of(const swi_step *step, int dim) {
    const swi_provenance *provenance = step->provenance;
    if (!provenance || dim >= SWI_USED_RANK || provenance->loans[dim].operand < 0)
        return (swi_blame){0};
    swi_used_dim loan = provenance->loans[dim];
    return (swi_blame){
        .step = provenance->lenders[loan.operand], .fault = SW_FAULT_SIZE, .dims = {loan.dim}};
}

/* The step's parent and the operands have theirs already. */
static bool record(const swi_use *use) {
    swi_step *step = (swi_step *)use->steps[SWI_RESULT];
    swi_provenance *provenance =
        swi_allocate_zeroed(1, sizeof *provenance + (size_t)step->rank * sizeof(swi_axis *));
    if (!provenance)
        return false;
    atomic_init(&provenance->count, 1);
    provenance->rank = step->rank;
    bool is_whole = swi_derive_axes(use, provenance->axes) && find_lenders(use, provenance);
    for (swi_donation donation = 0; donation < SWI_DONATIONS; donation++)
        is_whole &= find_donor(use, donation, &provenance->donors[donation]);
    if (is_whole)
        step->provenance = provenance;
    else
        swi_provenance_release(provenance);
    return is_whole;
}

/* A step that no watch saw being made is taken to owe everything to its parent. */
static bool catch_up(const swi_step *step) {
    const swi_step *unseen[SWI_MAX_DEPTH];
    int count = 0;
    for (; step && !step->provenance; step = step->parent)
        unseen[count++] = step;
    while (count > 0) {
        swi_use use = {.call = &unseen[--count]->call};
        use.steps[SWI_RESULT] = unseen[count];
        if (!record(&use))
            return false;
    }
    return true;
}

bool swi_provenance_record(const swi_use *use) {
    const swi_step *step = use->steps[SWI_RESULT];
    for (int k = 0; k < use->count; k++)
        if (!catch_up(use->steps[k]))
            return false;
    return !step || step->provenance || (catch_up(step->parent) && record(use));
}

static void release_mark(swi_mark mark) {
    swi_step_release(mark.site);
    swi_step_release(mark.cause);
}

void swi_set_mark(const swi_step *step, swi_mark_kind kind, swi_mark mark) {
    swi_mark *held = &step->provenance->marks[kind], old = *held;
    *held = mark.dims ? mark : (swi_mark){0};
    if (held->site)
        swi_step_retain(held->site);
    if (held->cause)
        swi_step_retain(held->cause);
    release_mark(old);
}

swi_provenance *swi_provenance_retain(swi_provenance *provenance) {
    if (provenance)
        swi_covered_count_up(&provenance->count);
    return provenance;
}

void swi_provenance_release(swi_provenance *provenance) {
    if (!provenance || !swi_covered_count_down(&provenance->count))
        return;
    for (swi_donation donation = 0; donation < SWI_DONATIONS; donation++)
        swi_step_release(provenance->donors[donation]);
    for (swi_mark_kind kind = 0; kind < SWI_MARKS; kind++)
        release_mark(provenance->marks[kind]);
    for (int k = 0; k < SWI_MAX_LENDERS; k++)
        swi_step_release(provenance->lenders[k]);
    swi_step_release(provenance->trail);
    for (int d = 0; d < provenance->rank; d++)
        swi_axis_release(provenance->axes[d]);
    swi_free(provenance);
}
