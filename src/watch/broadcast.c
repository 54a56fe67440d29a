/* Broadcasts that work by accident. There are two kinds.
 *
 * A column against a row: (N, 1) and (N,) give (N, N). That is meant when the program added the
 * dim of size 1 itself, as in a[:, None] * b, and an accident when the dim is left over from a
 * layer with one output, a keepdim or a slice. A product of two axes that nothing ties together may
 * be an outer product whose sizes are equal by chance, so it is suspect only once it is summed up.
 * The same goes for a dim that was added long before.
 *
 * A misplaced reduction: x / x.sum(1) divides each column, not each row, and fails only if x is not
 * square. It shows when two axes that broadcasting pairs trace back to different axes of one
 * earlier tensor. */
#include <stdlib.h>

#include "explain/claims.h"
#include "history/axes.h"
#include "history/site.h"
#include "watch/rules.h"
#include "watch/usage.h"

enum {
    NEARBY_LINES = 2
};

static int64_t line_of(const sw_site *site) {
    swi_text file = {0};
    int64_t line = swi_site_resolve(site, &file);
    swi_text_free(&file);
    return line;
}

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

static bool is_a_norm(const swi_step *step) {
    return step && swi_call_has(&step->call, SWI_SUMS | SWI_MEASURES);
}

/* Says whether the two vectors run along different axes of one table, as its margins do. */
static bool are_margins(const swi_step *column, const swi_step *row) {
    const swi_step *table = row->rank == 1 ? common_ancestor(column, row) : NULL;
    int down = table ? trace_to(column, 0, table) : -1,
        along = table ? trace_to(row, 0, table) : -1;
    return down >= 0 && along >= 0 && down != along;
}

static bool is_deliberate_outer(const swi_step *column, int extra, const swi_step *row) {
    swi_blame one = origin_of(column, SW_FAULT_SIZE, extra);
    if (!one.step || swi_step_axis(one.step, one.dims[0]).change == SWI_AXIS_ADDED)
        return true;
    /* Positions against lengths make a mask, and norms against norms make pairwise distances. A
     * row that is the column itself, flattened, makes all its pairs. */
    const swi_step *source = origin_of(row, SW_FAULT_RANK, 0).step;
    return !source || swi_call_has(&source->call, SWI_ENUMERATES) ||
           (is_a_norm(one.step) && is_a_norm(source)) || row->parent == column ||
           are_margins(column, row);
}

/* One expression that cuts a column and a row from one table, as in x[:, 0:1] < x[:, 1], spells
 * the two differently on purpose. */
static bool is_cut_in_place(const swi_attempt *attempt, const swi_step *column,
                            const swi_step *row) {
    return attempt->site && column->parent && column->parent == row->parent &&
           !swi_call_has(&column->call, SWI_REDUCES) && row->effect == SWI_SHARED &&
           swi_is_on_same_line(&column->site, attempt->site) &&
           swi_is_on_same_line(&row->site, attempt->site);
}

static void write_headline(sw_finding *finding, sw_dims a, sw_dims b) {
    int64_t result[SW_MAX_DIMS];
    size_t rank = a.count > b.count ? a.count : b.count;
    for (size_t place = 1; place <= rank; place++)
        result[rank - place] = swi_max(place <= a.count ? a.values[a.count - place] : 1,
                                       place <= b.count ? b.values[b.count - place] : 1);
    swi_text_tuples(&finding->message, "{} and {} broadcast to {}",
                    SWI_TUPLES(a, b, sw_dims_of(result, rank)));
}

/* `row_step` may be NULL. If a loss compares the two, either may be changed. */
static void warn_outer(const swi_attempt *attempt, const swi_step *column, int64_t extra,
                       sw_dims row, const swi_step *row_step, bool is_loss) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_SUSPECT_BROADCAST))
        return;
    sw_finding *finding = &draft.finding;
    write_headline(finding, swi_step_shape(column), row);
    swi_text_add(&finding->because, "each element of the column meets the whole row, where they "
                                    "were probably meant to pair off");
    swi_write_lined_up(&finding->because, (const char *[]){"column", "row"},
                       (sw_dims[]){swi_step_shape(column), row}, 2,
                       extra < 0 ? 1 : column->rank - (int)extra);
    swi_claim sides[] = {{.property = {.step = column,
                                       .fault = extra < 0 ? SW_FAULT_RANK : SW_FAULT_SIZE,
                                       .dims = {(int)extra}},
                          .name = "column"},
                         {.property = {.step = row_step, .fault = SW_FAULT_RANK},
                          .name = "row",
                          .wanted = column->rank}};
    swi_follow_claims(finding, sides, SWI_COUNT(sides), 0);
    swi_finding_blame(finding, sides[0].property);
    if (is_loss)
        swi_relate_claim(finding, sides[1]);
    swi_try_call(swi_search_on(finding, column, "column"),
                 extra < 0 ? swi_reshape_call(row) : swi_squeeze_call(&extra), NULL);
    swi_warning_finish(&draft, attempt);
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
    write_headline(finding, swi_step_shape(whole), swi_step_shape(part));
    swi_text_add(&finding->message, " along the wrong dim");
    const swi_step *reduction = reduction_behind(part);
    swi_text_printf(&finding->because, "the %s %s", reduction ? "reduced" : "smaller",
                    swi_dialect_of(finding)->noun);
    swi_text_fill(&finding->because,
                  " has a value for each entry of dim {0}, but lines up with dim {1}, which "
                  "happens to have the same size",
                  SWI_FACTS(meant, axis + whole->rank - part->rank));
    swi_claim sides[] = {{.property = {.step = part, .fault = SW_FAULT_SIZE, .dims = {axis}},
                          .name = reduction ? "reduced" : "smaller"},
                         {.property = {.step = whole,
                                       .fault = SW_FAULT_SIZE,
                                       .dims = {axis + whole->rank - part->rank}},
                          .name = "whole"}};
    swi_follow_claims(finding, sides, SWI_COUNT(sides), 0);
    swi_finding_blame(finding, (swi_blame){.step = part, .fault = SW_FAULT_RANK});
    swi_call fits = swi_expand_call(swi_step_shape(whole));
    int64_t place =
        reduction ? SW_MAX_DIMS - 1 - __builtin_clzll(reduction->call.dropped) : axis + 1;
    swi_text remark = {0};
    swi_text_printf(&remark, "as would %s in the reduction", swi_dialect_of(finding)->keepdim);
    if (part->rank + 1 == whole->rank)
        swi_try_call(swi_search_before(
                         swi_search_on(finding, part, reduction ? "reduced" : "smaller"), &fits),
                     swi_unsqueeze_call(swi_min(place, part->rank)),
                     reduction ? swi_text_string(&remark) : NULL);
    swi_text_free_scratch(&remark, &finding->message);
    swi_warning_finish(&draft, attempt);
}

/* A power of the row sums scales a symmetric matrix from both sides, as in graph convolution. The
 * root of a sum of squares is a norm instead. */
static bool is_degree_scaling(const swi_step *part, const swi_step *reduction,
                              const swi_step *matrix) {
    if (reduction->parent != matrix &&
        swi_call_has(&reduction->parent->call, SWI_RAISES | SWI_SCALES))
        return false;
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
        is_degree_scaling(part, reduction, ancestor))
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
                    : extra >= 0 && !is_deliberate_outer(larger, extra, smaller) &&
                          !is_cut_in_place(attempt, larger, smaller))
            warn_outer(attempt, larger, extra, swi_step_shape(smaller), smaller, is_loss);
    } else if (smaller->rank < larger->rank) {
        judge_reduction(attempt, larger, smaller);
    }
}

/* Returns the column's extra dim if the two make an outer product that may be meant, or else -1. */
static int doubtful_outer(const swi_step *column, const swi_step *row) {
    int extra = both_stretch(column, row) ? extra_dim(column, row) : -1;
    if (extra < 0 || is_deliberate_outer(column, extra, row) ||
        swi_axis_roles(swi_axis_of(column, extra)) & SWI_ROLE_FEATURES)
        return -1;
    for (int d = 0; d < row->rank; d++)
        if (swi_axes_are_one(swi_axis_of(row, d), swi_axis_of(column, d < extra ? d : d + 1)))
            return -1;
    return extra;
}

/* Says whether `adding` gave the column its dim in another function, or by a reshape that is some
 * lines or some arithmetic away. A shift on this line, as in 1 - pos + neg, is part of the sum. */
static bool is_far(const swi_step *adding, const swi_step *column, const sw_site *site) {
    while (column != adding && column->parent &&
           !swi_call_has(&column->call, SWI_SCALES | SWI_RAISES) &&
           swi_is_on_same_line(&column->site, site))
        column = column->parent;
    return adding->site.source != site->source ||
           (swi_call_has(&adding->call, SWI_REGROUPS) &&
            llabs(line_of(&adding->site) - line_of(site)) > (column == adding ? NEARBY_LINES : 0));
}

/* The same for a sum or a difference whose signs of purpose are weak. The dim was added far from
 * here, as when a target is made a column for a fit. Or the row came from a range, unless both
 * are whole positions or they make a mask. An array against itself gives all its pairs. */
static int doubtful_sum(const swi_attempt *attempt, const swi_step *column, const swi_step *row,
                        const swi_step *result) {
    int extra = row->rank == 1 && both_stretch(column, row) ? extra_dim(column, row) : -1;
    swi_blame one = extra < 0 ? (swi_blame){0} : origin_of(column, SW_FAULT_SIZE, extra);
    const swi_step *source = one.step ? origin_of(row, SW_FAULT_RANK, 0).step : NULL;
    if (!source || !attempt->site || row == one.step->parent)
        return -1;
    bool enumerates = swi_call_has(&source->call, SWI_ENUMERATES);
    bool are_positions = row == source && column->dtype <= SW_INT64;
    if (enumerates && (are_positions || result->dtype == SW_BOOL))
        return -1;
    bool is_added = swi_step_axis(one.step, one.dims[0]).change == SWI_AXIS_ADDED;
    return (is_added ? is_far(one.step, column, attempt->site) : enumerates) ? extra : -1;
}

static bool defer_outer(const swi_attempt *attempt, const swi_use *use, const swi_step *a,
                        const swi_step *b) {
    const swi_step *column = a->rank > b->rank ? a : b, *row = column == a ? b : a,
                   *result = use->steps[SWI_RESULT];
    if (!result || swi_call_has(use->call, SWI_LOSS))
        return false;
    int extra = swi_call_has(use->call, SWI_SCALES) ? doubtful_outer(column, row)
                                                    : doubtful_sum(attempt, column, row, result);
    if (extra < 0 || (attempt->site && attempt->site->is_indirect))
        return false;
    swi_step *trail = swi_step_trail(column);
    if (!trail)
        swi_watch_miss();
    swi_mark_result(use, SWI_MARK_OUTER,
                    (swi_mark){.dims = swi_long_dims(result),
                               .site = swi_excerpt_for_mark(result),
                               .cause = trail,
                               .size = extra});
    return true;
}

static void judge_total(const swi_use *use) {
    swi_mark outer = swi_mark_of(use, 0, SWI_MARK_OUTER);
    if (!outer.site || !outer.cause ||
        (use->steps[SWI_RESULT]->call.dropped & outer.dims) != outer.dims)
        return;
    int64_t row[SW_MAX_DIMS];
    for (int d = 0; d + 1 < outer.cause->rank; d++)
        row[d] = swi_step_size(outer.cause, d < outer.size ? d : d + 1);
    swi_attempt product = swi_attempt_of(outer.site);
    warn_outer(&product, outer.cause, outer.size, sw_dims_of(row, (size_t)outer.cause->rank - 1),
               NULL, false);
}

/* The smaller operand has a value for each sample of the larger, and lines up with another dim. */
static void judge_alignment(const swi_attempt *attempt, const swi_step *a, const swi_step *b) {
    const swi_step *whole = a->rank > b->rank ? a : b, *part = whole == a ? b : a;
    const swi_step *reduction = reduction_behind(part);
    bool is_judged = reduction && (reduction->is_realigned ||
                                   common_ancestor(whole, reduction->parent) == reduction->parent);
    if (part->rank == whole->rank || is_judged || both_stretch(a, b) ||
        (attempt->site && attempt->site->is_indirect))
        return;
    for (int axis = 0; axis < part->rank; axis++) {
        const swi_axis *own = swi_axis_of(part, axis);
        int paired = axis + whole->rank - part->rank;
        bool is_known = swi_axis_roles(own) & (SWI_ROLE_SAMPLES | SWI_ROLE_BATCH) ||
                        swi_axis_roles(swi_axis_of(whole, paired)) & SWI_ROLE_FEATURES;
        if (!is_known || swi_axis_roles(own) & SWI_ROLE_FEATURES || own->size == 1 ||
            swi_axes_are_one(own, swi_axis_of(whole, paired)) ||
            !swi_axes_are_one(own, swi_axis_of(whole, 0)))
            continue;
        warn_misplaced(attempt, whole, part, axis, 0);
        return;
    }
}

/* A vector that meets a matrix along each dim in turn, as in m - v - v[:, None], was not misplaced
 * the first time. */
static void excuse_both_sides(const swi_attempt *attempt, const swi_step *whole,
                              const swi_step *part) {
    if (part->rank == whole->rank && part->parent && part->parent->rank < part->rank &&
        reduction_behind(part->parent) && swi_call_has(&whole->call, SWI_BROADCASTS) &&
        whole->parent && whole->parent->numel == whole->numel && attempt->site &&
        swi_is_on_same_line(&whole->site, attempt->site)) {
        swi_attempt first = swi_attempt_of(whole);
        swi_warning_withdraw(&first, SW_SUSPECT_BROADCAST);
    }
}

void swi_judge_operands(const swi_attempt *attempt, const swi_use *use) {
    if (swi_call_has(use->call, SWI_REDUCES) && use->steps[SWI_RESULT])
        judge_total(use);
    if (!swi_call_has(use->call, SWI_BROADCASTS))
        return;
    bool is_loss = swi_call_has(use->call, SWI_LOSS);
    for (int i = 0, count = is_loss ? (int)swi_min(use->count, 2) : use->count; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            const swi_step *a = use->steps[i], *b = use->steps[j];
            if (!a || !b || defer_outer(attempt, use, a, b))
                continue;
            swi_judge_broadcast(attempt, a, b, is_loss);
            judge_alignment(attempt, a, b);
            excuse_both_sides(attempt, a, b);
        }
}
