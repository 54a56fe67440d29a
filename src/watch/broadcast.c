/* Broadcasts that work by accident. There are two kinds.
 *
 * A column against a row: (N, 1) and (N,) give (N, N). That is meant when the program added the
 * dim of size 1 itself, as in a[:, None] * b, and an accident when the dim is left over from a
 * layer with one output, a keepdim or a slice.
 *
 * A misplaced reduction: x / x.sum(1) divides each column, not each row, and fails only if x is not
 * square. It shows when two axes that broadcasting pairs trace back to different axes of one
 * earlier tensor. */
#include "history/axes.h"
#include "watch/rules.h"

static int64_t size_from_right(const swi_step *step, int place) {
    return place <= step->rank ? swi_step_size(step, step->rank - place) : 1;
}

static bool both_stretch(const swi_step *a, const swi_step *b) {
    bool a_stretches = false, b_stretches = false;
    for (int place = 1; place <= a->rank || place <= b->rank; place++) {
        a_stretches |= size_from_right(a, place) == 1 && size_from_right(b, place) > 1;
        b_stretches |= size_from_right(b, place) == 1 && size_from_right(a, place) > 1;
    }
    return a_stretches && b_stretches;
}

/* Returns the dim of size 1 without which `column` has the shape of `row`, or -1. */
static int extra_dim(const swi_step *column, const swi_step *row) {
    int extra = 0;
    if (column->rank != row->rank + 1)
        return -1;
    while (extra < row->rank && swi_step_size(column, extra) == swi_step_size(row, extra))
        extra++;
    for (int d = extra; d < row->rank; d++)
        if (swi_step_size(column, d + 1) != swi_step_size(row, d))
            return -1;
    return swi_step_size(column, extra) == 1 ? extra : -1;
}

static swi_blame origin_of(const swi_step *step, sw_fault fault, int dim) {
    return swi_blame_origin((swi_blame){.step = step, .fault = fault, .dims = {dim}});
}

static bool is_a_norm(const swi_step *step) {
    return step && swi_call_has(&step->call, SWI_SUMS | SWI_MEASURES);
}

static bool is_deliberate_outer(const swi_step *column, int extra, const swi_step *row) {
    swi_blame one = origin_of(column, SW_FAULT_SIZE, extra);
    if (!one.step || swi_step_axis(one.step, one.dims[0]).change == SWI_AXIS_ADDED)
        return true;
    /* Positions against lengths make a mask, and norms against norms make pairwise distances. */
    const swi_step *source = origin_of(row, SW_FAULT_RANK, 0).step;
    return !source || swi_call_has(&source->call, SWI_ENUMERATES) ||
           (is_a_norm(one.step) && is_a_norm(source));
}

static void write_headline(sw_finding *finding, const swi_step *a, const swi_step *b) {
    int64_t result[SW_MAX_DIMS];
    int rank = a->rank > b->rank ? a->rank : b->rank;
    for (int place = 1; place <= rank; place++)
        result[rank - place] = swi_max(size_from_right(a, place), size_from_right(b, place));
    swi_text_tuples(
        &finding->message, "{} and {} broadcast to {}",
        SWI_TUPLES(swi_step_shape(a), swi_step_shape(b), sw_dims_of(result, (size_t)rank)));
}

static void warn_outer(const swi_attempt *attempt, const swi_step *column, int64_t extra,
                       const swi_step *row) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_SUSPECT_BROADCAST))
        return;
    sw_finding *finding = &draft.finding;
    write_headline(finding, column, row);
    swi_text_add(&finding->because, "each element of the column meets the whole row, where they "
                                    "were probably meant to pair off");
    swi_write_lined_up(&finding->because, (const char *[]){"column", "row"},
                       (sw_dims[]){swi_step_shape(column), swi_step_shape(row)}, 2,
                       extra < 0 ? 1 : column->rank - (int)extra);
    swi_finding_blame(finding, (swi_blame){.step = column,
                                           .fault = extra < 0 ? SW_FAULT_RANK : SW_FAULT_SIZE,
                                           .dims = {(int)extra}});
    swi_try_call(swi_search_on(finding, column, "column"),
                 extra < 0 ? swi_reshape_call(swi_step_shape(row)) : swi_squeeze_call(&extra),
                 NULL);
    swi_warning_finish(&draft, attempt);
}

/* Returns the axis of `ancestor` that is `axis` of `step`, or -1. */
static int trace_to(const swi_step *step, int axis, const swi_step *ancestor) {
    for (; step != ancestor; step = step->parent) {
        swi_axis_origin origin = swi_step_axis(step, axis);
        if (origin.change != SWI_AXIS_KEPT)
            return -1;
        axis = origin.first;
    }
    return axis;
}

static const swi_step *common_ancestor(const swi_step *a, const swi_step *b) {
    while (a && b && a != b) {
        if (a->depth >= b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a == b ? a : NULL;
}

/* Returns the reduction that took dims from `step`, with only elementwise steps since, or NULL. */
static const swi_step *reduction_behind(const swi_step *step) {
    while (step->parent && !swi_call_has(&step->call, SWI_REDUCES) &&
           swi_dims_equal(swi_step_shape(step), swi_step_shape(step->parent)))
        step = step->parent;
    bool drops = step->parent && swi_call_has(&step->call, SWI_REDUCES) && step->call.dropped &&
                 !step->call.fresh;
    return drops ? step : NULL;
}

void swi_notice_realignment(const swi_step *step) {
    swi_step *reduction = (swi_step *)reduction_behind(step->parent);
    if (reduction)
        reduction->is_realigned = true;
}

static void warn_misplaced(const swi_attempt *attempt, const swi_step *whole, const swi_step *part,
                           int axis, int meant) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_SUSPECT_BROADCAST))
        return;
    sw_finding *finding = &draft.finding;
    write_headline(finding, whole, part);
    swi_text_add(&finding->message, " along the wrong dim");
    swi_text_fill(&finding->because,
                  "the reduced tensor has a value for each entry of dim {0}, but lines up with dim "
                  "{1}, which happens to have the same size",
                  SWI_FACTS(meant, axis + whole->rank - part->rank));
    swi_finding_blame(finding, (swi_blame){.step = part, .fault = SW_FAULT_RANK});
    swi_call fits = swi_expand_call(swi_step_shape(whole));
    int64_t last_dropped = SW_MAX_DIMS - 1 - __builtin_clzll(reduction_behind(part)->call.dropped);
    if (part->rank + 1 == whole->rank)
        swi_try_call(swi_search_before(swi_search_on(finding, part, "reduced"), &fits),
                     swi_unsqueeze_call(swi_min(last_dropped, part->rank)),
                     "as would keepdim=True in the reduction");
    swi_warning_finish(&draft, attempt);
}

/* A power of the row sums scales a symmetric matrix from both sides, as in graph convolution. */
static bool is_degree_scaling(const swi_step *part, const swi_step *reduction) {
    for (; part != reduction; part = part->parent)
        if (swi_call_has(&part->call, SWI_RAISES))
            return swi_call_has(&reduction->call, SWI_SUMS);
    return false;
}

static void judge_reduction(const swi_attempt *attempt, const swi_step *whole,
                            const swi_step *part) {
    const swi_step *reduction = reduction_behind(part);
    const swi_step *ancestor = reduction ? common_ancestor(whole, reduction->parent) : NULL;
    if (!ancestor || reduction->is_realigned || both_stretch(whole, part) ||
        is_degree_scaling(part, reduction))
        return;
    for (int axis = 0; axis < part->rank; axis++) {
        int own = trace_to(part, axis, ancestor), paired = axis + whole->rank - part->rank;
        if (own < 0 || swi_step_size(part, axis) == 1 || trace_to(whole, paired, ancestor) < 0)
            continue;
        for (int meant = 0; meant < whole->rank; meant++)
            if (meant != paired && trace_to(whole, meant, ancestor) == own) {
                warn_misplaced(attempt, whole, part, axis, meant);
                return;
            }
    }
}

void swi_judge_broadcast(const swi_attempt *attempt, const swi_step *a, const swi_step *b,
                         bool is_loss) {
    const swi_step *larger = a->rank >= b->rank ? a : b, *smaller = larger == a ? b : a;
    if (smaller->rank == 0 || (!is_loss && attempt->site && attempt->site->is_indirect))
        return;
    if (both_stretch(a, b)) {
        int extra = extra_dim(larger, smaller);
        if (is_loss ? a->numel == b->numel
                    : extra >= 0 && !is_deliberate_outer(larger, extra, smaller))
            warn_outer(attempt, larger, extra, smaller);
    } else if (smaller->rank < larger->rank) {
        judge_reduction(attempt, larger, smaller);
    }
}

void swi_judge_operands(const swi_attempt *attempt, const swi_step *const *steps, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count; j++)
            if (steps[i] && steps[j])
                swi_judge_broadcast(attempt, steps[i], steps[j], false);
}
