#include "history/blame.h"

#include "history/axes.h"

int swi_next_long_dim(const swi_step *step, int dim) {
    do
        dim++;
    while (dim < step->rank && swi_step_size(step, dim) == 1);
    return dim;
}

bool swi_has_gap(const swi_step *step, int outer) {
    int inner = swi_next_long_dim(step, outer);
    return inner < step->rank && swi_step_size(step, outer) != 1 &&
           !swi_adjacent(swi_step_stride(step, outer), swi_step_size(step, inner),
                         swi_step_stride(step, inner));
}

swi_blame swi_first_gap(const swi_step *step) {
    for (int d = 0; d < step->rank; d++)
        if (swi_has_gap(step, d))
            return (swi_blame){step, SW_FAULT_GAP, {d, swi_next_long_dim(step, d)}};
    int last = step->rank - 1;
    bool is_stepped =
        last >= 0 && swi_step_size(step, last) > 1 && swi_step_stride(step, last) != 1;
    return (swi_blame){step, is_stepped ? SW_FAULT_STRIDE : SW_FAULT_ARGUMENTS, {last}};
}

/* Whether the step's strides owe nothing to its parent's. */
static bool chose_strides(const swi_step *step) {
    const swi_call *call = &step->call;
    if (call->rule == SWI_RULE_CLONE || call->rule == SWI_RULE_TO)
        return call->numbers[call->rule == SWI_RULE_TO] != SW_PRESERVE_FORMAT;
    if (call->rule == SWI_RULE_AS_STRIDED || call->rule == SWI_RULE_REPLACE)
        return true;
    return step->effect != SWI_SHARED && call->rule != SWI_RULE_NONE &&
           call->rule != SWI_RULE_OMITTED;
}

/* A gap is inherited if the two axes were already neighbours with a gap. A step that brought them
 * together, as a transpose does, is itself to blame. */
static bool inherits_gap(const swi_step *step, int *dims) {
    dims[0] = swi_step_axis(step, dims[0]).last;
    dims[1] = swi_step_axis(step, dims[1]).first;
    return !chose_strides(step) && dims[0] >= 0 &&
           dims[1] == swi_next_long_dim(step->parent, dims[0]) &&
           swi_has_gap(step->parent, dims[0]);
}

/* A stride is inherited if the axis had it before and has not just become the last. A copy that
 * keeps the order of the dims passes on every stride but that of the fastest. */
static bool inherits_stride(const swi_step *step, int *dims) {
    int axis = dims[0], from = dims[0] = swi_step_axis(step, axis).last;
    if (from < 0 || chose_strides(step) ||
        (axis == step->rank - 1 && from != step->parent->rank - 1))
        return false;
    int64_t before = swi_step_stride(step->parent, from);
    return step->effect == SWI_SHARED ? before == swi_step_stride(step, axis) : before != 1;
}

bool swi_may_overlap_itself(const swi_step *step) {
    sw_layout layout;
    swi_step_layout(step, &layout);
    return sw_layout_self_overlap(&layout, SW_OVERLAP_BUDGET) != SW_OVERLAP_NO;
}

/* Whether the parent had the property too; if so, renumbers `dims` as the parent's. */
static bool inherits(const swi_step *step, sw_fault fault, int *dims) {
    switch (fault) {
    case SW_FAULT_RANK:
        return step->rank == step->parent->rank;
    case SW_FAULT_COUNT:
        return step->numel == step->parent->numel;
    case SW_FAULT_SIZE: {
        swi_axis_origin axis = swi_step_axis(step, dims[0]);
        dims[0] = axis.first;
        return axis.change == SWI_AXIS_KEPT;
    }
    case SW_FAULT_STRIDE:
        return inherits_stride(step, dims);
    case SW_FAULT_GAP:
        return inherits_gap(step, dims);
    case SW_FAULT_OFFSET:
        return step->offset == step->parent->offset;
    default:
        return !chose_strides(step) && swi_may_overlap_itself(step->parent);
    }
}

swi_blame swi_blame_origin(swi_blame property) {
    if (!property.step || property.fault == SW_FAULT_ARGUMENTS)
        return (swi_blame){0};
    for (swi_blame earlier = property;
         property.step->parent && inherits(property.step, property.fault, earlier.dims);) {
        earlier.step = property.step->parent;
        property = earlier;
    }
    return property.step->call.rule == SWI_RULE_OMITTED ? (swi_blame){0} : property;
}

swi_blame swi_blame_culprit(swi_blame property) {
    swi_blame origin = swi_blame_origin(property);
    bool is_about_order = origin.fault == SW_FAULT_GAP || origin.fault == SW_FAULT_STRIDE;
    if (origin.step && origin.step->lender && is_about_order)
        origin.step = origin.step->lender;
    return origin;
}
