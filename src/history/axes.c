#include "history/axes.h"

static const swi_axis_origin added = {.change = SWI_AXIS_ADDED, .first = -1, .last = -1},
                             created = {.change = SWI_AXIS_CREATED, .first = -1, .last = -1};

/* `axis` is the parent's axis `from`, whatever became of its size. */
static swi_axis_origin same_axis(const swi_step *step, int axis, int from) {
    if (from < 0)
        return from == SWI_CREATED_AXIS ? created : added;
    int64_t growth = swi_step_size(step, axis) - swi_step_size(step->parent, from);
    swi_axis_change change = growth < 0 ? SWI_AXIS_CUT : SWI_AXIS_STRETCHED;
    return (swi_axis_origin){
        .change = growth ? change : SWI_AXIS_KEPT, .first = from, .last = from};
}

int swi_surviving_axis(uint64_t dropped, int axis) {
    for (int from = 0;; from++)
        if (!(dropped & swi_bit(from)) && axis-- == 0)
            return from;
}

/* Multiplies the sizes before `axis`. An empty dim counts as 2, so that it takes up room. */
static int64_t sizes_before(const swi_step *step, int axis) {
    int64_t product = 1;
    for (int d = 0; d < axis; d++) {
        int64_t size = swi_step_size(step, d);
        product = swi_multiply_saturating(product, size ? size : 2);
    }
    return product;
}

/* The nth axis of size 1 at some point of the new shape is the nth one there in the old. */
static swi_axis_origin regrouped_one(const swi_step *step, int axis) {
    int nth = 0;
    for (int d = axis - 1; d >= 0 && swi_step_size(step, d) == 1; d--)
        nth++;
    int64_t point = sizes_before(step, axis);
    for (int d = 0; d < step->parent->rank; d++)
        if (swi_step_size(step->parent, d) == 1 && sizes_before(step->parent, d) == point && !nth--)
            return same_axis(step, axis, d);
    return added;
}

/* Lay each shape along a line on which an axis runs from the product of the sizes before it to the
 * product including it. A new axis is made from the old ones that it overlaps there. */
static swi_axis_origin regrouped_axis(const swi_step *step, int axis) {
    if (swi_step_size(step, axis) == 1)
        return regrouped_one(step, axis);
    const swi_step *parent = step->parent;
    int64_t start = sizes_before(step, axis), end = sizes_before(step, axis + 1);
    swi_axis_origin result = created;
    for (int d = 0; d < parent->rank; d++)
        if (sizes_before(parent, d) < end && sizes_before(parent, d + 1) > start) {
            result.first = result.first < 0 ? d : result.first;
            result.last = d;
        }
    if (result.first < 0)
        return created;
    int64_t old_start = sizes_before(parent, result.first);
    int64_t old_end = sizes_before(parent, result.last + 1);
    bool is_whole = old_start == start && old_end == end;
    if (result.first != result.last)
        result.change = is_whole ? SWI_AXIS_MERGED : SWI_AXIS_MIXED;
    else if (is_whole)
        result = same_axis(step, axis, result.first);
    else
        result.change = start % old_start || old_end % end ? SWI_AXIS_MIXED : SWI_AXIS_SPLIT;
    return result;
}

static swi_axis_origin omitted_axis(const swi_step *step, int axis) {
    int first = (int)step->call.lists[0].values[axis], last = (int)step->call.lists[1].values[axis];
    return first == last
               ? same_axis(step, axis, first)
               : (swi_axis_origin){.change = SWI_AXIS_MIXED, .first = first, .last = last};
}

/* The axes stay in order, but for those that the call drops and adds. If it names none, they are
 * lined up from the right, as broadcasting does. */
static swi_axis_origin ordered_axis(const swi_step *step, int axis) {
    const swi_call *call = &step->call;
    if (call->fresh & swi_bit(axis))
        return swi_call_has(call, SWI_REDUCES)
                   ? (swi_axis_origin){.change = SWI_AXIS_REDUCED, .first = axis, .last = axis}
                   : created;
    int growth = (int)swi_max(step->rank - step->parent->rank, 0);
    if (!call->fresh && !call->dropped)
        return axis < growth ? added : same_axis(step, axis, axis - growth);
    int fresh_before = __builtin_popcountll(call->fresh & swi_first_bits(axis));
    return same_axis(step, axis, swi_surviving_axis(call->dropped, axis - fresh_before));
}

swi_axis_origin swi_step_axis(const swi_step *step, int axis) {
    const swi_op *op = step->call.op;
    if (!step->parent || swi_call_has(&step->call, SWI_RESTRIDES))
        return created;
    if (swi_call_has(&step->call, SWI_REGROUPS))
        return regrouped_axis(step, axis);
    if (op == &swi_op_omitted)
        return omitted_axis(step, axis);
    return op && op->source_axis ? same_axis(step, axis, op->source_axis(step, axis))
                                 : ordered_axis(step, axis);
}
