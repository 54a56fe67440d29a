#include "history/blame.h"

#include <string.h>

#include "history/axes.h"
#include "history/dialect.h"
#include "history/provenance.h"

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
            return (swi_blame){
                .step = step, .fault = SW_FAULT_GAP, .dims = {d, swi_next_long_dim(step, d)}};
    int last = step->rank - 1;
    bool is_stepped =
        last >= 0 && swi_step_size(step, last) > 1 && swi_step_stride(step, last) != 1;
    return (swi_blame){
        .step = step, .fault = is_stepped ? SW_FAULT_STRIDE : SW_FAULT_ARGUMENTS, .dims = {last}};
}

/* Says whether the step's strides owe nothing to its parent's. */
static bool chose_strides(const swi_step *step) {
    return swi_call_has(&step->call, SWI_RESTRIDES) ||
           (step->effect != SWI_SHARED && !step->call.keeps_order);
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

bool swi_imports_array(const swi_step *step) {
    return step->parent && !step->site.is_indirect &&
           swi_dialect_name(&step->site) == SW_DIALECT_PYTORCH &&
           swi_dialect_name(&step->parent->site) == SW_DIALECT_NUMPY;
}

/* Says whether the parent had the property too, and if so renumbers `dims` as the parent's. */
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
    case SW_FAULT_SHAPE:
        return swi_dims_equal(swi_step_shape(step), swi_step_shape(step->parent));
    case SW_FAULT_DTYPE:
        return step->dtype == step->parent->dtype && !swi_call_has(&step->call, SWI_SETS_DTYPE) &&
               !swi_imports_array(step);
    case SW_FAULT_DEVICE:
        return strcmp(step->device, step->parent->device) == 0;
    case SW_FAULT_VALUES:
        return swi_passes_values_on(step) &&
               !(step->provenance && step->provenance->donors[SWI_DONATED_VALUES]);
    case SW_FAULT_OFFSET:
        return step->offset == step->parent->offset;
    default:
        return !chose_strides(step) && swi_may_overlap_itself(step->parent);
    }
}

/* Says whether the two axes lie one after the other in memory, or the one axis has stride 1,
 * wherever they stand among the dims. */
static bool is_sound_in_memory(swi_blame axes) {
    const swi_step *step = axes.step;
    int64_t stride = swi_step_stride(step, axes.dims[0]);
    return axes.fault == SW_FAULT_STRIDE ? stride == 1
                                         : swi_adjacent(stride, swi_step_size(step, axes.dims[1]),
                                                        swi_step_stride(step, axes.dims[1]));
}

static bool is_in_place(swi_blame axes) {
    return axes.fault == SW_FAULT_STRIDE
               ? axes.dims[0] == axes.step->rank - 1
               : axes.dims[1] == swi_next_long_dim(axes.step, axes.dims[0]);
}

/* Says whether the step has no property of this sort, so that no earlier one can be to blame. */
static bool is_clean(const swi_step *step, sw_fault fault) {
    return fault == SW_FAULT_STRIDE ? swi_step_stride(step, step->rank - 1) == 1
                                    : swi_first_gap(step).fault != SW_FAULT_GAP;
}

/* A step that only puts axes back in place is not to blame for how they lie in memory: in
 * x[:, :2].T.T and x.T[:2].T the slice is. This follows the axes back through views, to the step
 * that spoilt them or to an earlier time when they were in place and spoilt already. */
static bool was_spoilt_earlier(swi_blame *property) {
    bool is_pair = property->fault == SW_FAULT_GAP;
    if (!is_pair && (property->fault != SW_FAULT_STRIDE || !is_in_place(*property)))
        return false;
    for (swi_blame axes = *property, before = axes;; axes = before) {
        const swi_step *step = axes.step;
        if (!step->parent || step->effect != SWI_SHARED || chose_strides(step))
            return false;
        before.step = step->parent;
        before.dims[0] = swi_step_axis(step, axes.dims[0]).last;
        before.dims[1] = is_pair ? swi_step_axis(step, axes.dims[1]).first : before.dims[0];
        if (before.dims[0] < 0 || before.dims[1] < 0 ||
            (is_pair && before.dims[0] == before.dims[1]))
            return false;
        bool is_culprit = is_sound_in_memory(before);
        if (is_culprit || is_in_place(before)) {
            if (step == property->step)
                return false;
            *property = is_culprit ? axes : before;
            return true;
        }
        if (is_clean(before.step, property->fault))
            return false;
    }
}

static bool follow_back(swi_blame *property) {
    swi_blame earlier = {.step = property->step->parent,
                         .fault = property->fault,
                         .dims = {property->dims[0], property->dims[1]}};
    if (!earlier.step || !inherits(property->step, property->fault, earlier.dims))
        return was_spoilt_earlier(property);
    *property = earlier;
    return true;
}

swi_blame swi_blame_origin(swi_blame property) {
    if (!property.step || property.fault == SW_FAULT_ARGUMENTS)
        return (swi_blame){0};
    while (follow_back(&property))
        continue;
    return property.step->call.op == &swi_op_omitted ? (swi_blame){0} : property;
}

swi_blame swi_blame_culprit(swi_blame property) {
    swi_blame origin = swi_blame_origin(property);
    const swi_provenance *provenance = origin.step ? origin.step->provenance : NULL;
    swi_donation donation = swi_donation_of(origin.fault);
    if (provenance && donation != SWI_DONATIONS && provenance->donors[donation])
        origin.step = provenance->donors[donation];
    return origin;
}
