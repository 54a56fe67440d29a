#include "history/axes.h"

#include "layout/part.h"
#include "layout/reorder.h"

static const swi_axis_origin added = {.change = SWI_AXIS_ADDED, .first = -1, .last = -1},
                             created = {.change = SWI_AXIS_CREATED, .first = -1, .last = -1};

/* `axis` is the parent's axis `from`, whatever became of its size. */
static swi_axis_origin same_axis(const swi_step *step, int axis, int from) {
    if (from < 0)
        return added;
    int64_t growth = swi_step_size(step, axis) - swi_step_size(step->parent, from);
    swi_axis_change change = growth < 0 ? SWI_AXIS_CUT : SWI_AXIS_STRETCHED;
    return (swi_axis_origin){
        .change = growth ? change : SWI_AXIS_KEPT, .first = from, .last = from};
}

static int wrap(int64_t dim, int rank) {
    return (int)(dim < 0 ? dim + swi_max(rank, 1) : dim);
}

/* The parent's axis that ends up in place `axis` when those in `dropped` go. */
static int survivor(uint64_t dropped, int axis) {
    for (int from = 0;; from++)
        if (!(dropped >> from & 1) && axis-- == 0)
            return from;
}

static uint64_t bit(int64_t dim, int rank) {
    return (uint64_t)1 << wrap(dim, rank);
}

static uint64_t squeezed(const swi_step *step) {
    const swi_step *parent = step->parent;
    uint64_t named = step->call.rule == SWI_RULE_SQUEEZE ? UINT64_MAX : 0, ones = 0;
    for (size_t i = 0; named != UINT64_MAX && i < step->call.lists[0].count; i++)
        named |= bit(step->call.lists[0].values[i], parent->rank);
    for (int d = 0; d < parent->rank; d++)
        ones |= (uint64_t)(swi_step_size(parent, d) == 1) << d;
    return named & ones;
}

static int indexed_axis(const swi_step *step, int axis) {
    sw_subscripts subscripts = swi_call_subscripts(&step->call);
    int from = 0, unnamed = swi_unnamed_dims(step->parent->rank, subscripts);
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript_kind kind = subscripts.values[i].kind;
        int taken = swi_subscript_width(kind, &unnamed);
        int given = kind == SW_SUBSCRIPT_ELLIPSIS ? taken : kind != SW_SUBSCRIPT_INTEGER;
        if (axis < given)
            return kind == SW_SUBSCRIPT_NEW_AXIS ? -1 : from + axis;
        axis -= given;
        from += taken;
    }
    return from + axis;
}

/* The product of the sizes before `axis`. An empty dim counts as 2, so that it takes up room. */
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

/* For the rules under which an axis is one old axis, or none. */
static int source_axis(const swi_step *step, int axis) {
    const swi_call *call = &step->call;
    int rank = step->parent->rank, order[SW_MAX_DIMS];
    switch (call->rule) {
    case SWI_RULE_SQUEEZE:
    case SWI_RULE_SQUEEZE_DIMS:
        return survivor(squeezed(step), axis);
    case SWI_RULE_UNSQUEEZE: {
        int place = wrap(call->numbers[0], rank + 1);
        return axis == place ? -1 : axis - (axis > place);
    }
    case SWI_RULE_TRANSPOSE: {
        int a = wrap(call->numbers[0], rank), b = wrap(call->numbers[1], rank);
        return axis == a ? b : axis == b ? a : axis;
    }
    case SWI_RULE_T_MATRIX:
    case SWI_RULE_T:
        return rank - 1 - axis;
    case SWI_RULE_MT:
        return axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    case SWI_RULE_PERMUTE:
        return wrap(call->lists[0].values[axis], rank);
    case SWI_RULE_MOVEDIM:
        swi_movedim_order(rank, call->lists[0], call->lists[1], order, NULL);
        return order[axis];
    case SWI_RULE_SELECT:
    case SWI_RULE_UNBIND:
        return survivor(bit(call->numbers[0], rank), axis);
    case SWI_RULE_INDEX:
        return indexed_axis(step, axis);
    case SWI_RULE_DIAGONAL:
        return survivor(bit(call->numbers[1], rank) | bit(call->numbers[2], rank), axis);
    case SWI_RULE_UNFOLD:
    case SWI_RULE_VIEW_AS_REAL:
    case SWI_RULE_VIEW_AS_COMPLEX:
        return axis;
    default:
        return axis - (step->rank - rank);
    }
}

static swi_axis_origin computed_axis(const swi_step *step, int axis) {
    const swi_call *call = &step->call;
    if (call->fresh >> axis & 1)
        return call->rule == SWI_RULE_REDUCE
                   ? (swi_axis_origin){.change = SWI_AXIS_REDUCED, .first = axis, .last = axis}
                   : created;
    uint64_t fresh_before = call->fresh & (((uint64_t)1 << axis) - 1);
    return same_axis(step, axis,
                     survivor(call->dropped, axis - __builtin_popcountll(fresh_before)));
}

swi_axis_origin swi_step_axis(const swi_step *step, int axis) {
    swi_rule rule = step->call.rule;
    if (!step->parent || rule == SWI_RULE_REPLACE || rule == SWI_RULE_AS_STRIDED)
        return created;
    if (rule == SWI_RULE_VIEW || rule == SWI_RULE_RESHAPE || rule == SWI_RULE_FLATTEN ||
        rule == SWI_RULE_UNFLATTEN)
        return regrouped_axis(step, axis);
    if (rule == SWI_RULE_OMITTED)
        return omitted_axis(step, axis);
    if (rule == SWI_RULE_COMPUTE || rule == SWI_RULE_REDUCE)
        return computed_axis(step, axis);
    bool appends_axis =
        rule == SWI_RULE_DIAGONAL || rule == SWI_RULE_UNFOLD || rule == SWI_RULE_VIEW_AS_REAL;
    if (appends_axis && axis == step->rank - 1)
        return created;
    return same_axis(step, axis, source_axis(step, axis));
}
