#include "explain/trails.h"

#include <assert.h>

#include "explain/since.h"
#include "history/axes.h"
#include "history/provenance.h"

enum {
    MOST_ANCESTORS = 32
};

static const double NEGLIGIBLE = 0.2;
static const double GIVEN = 0.99; /* In a tie, a changed size is blamed before a given one. */
static const double BARELY_FADING = 0.9;

/* Keeps the list in order. A step is listed once, with its greatest weight. */
static void add_suspect(swi_inquiry *q, swi_suspect added) {
    swi_suspects *list = q->suspects;
    const swi_step *step = added.origin.step;
    if (!step || step->call.op == &swi_op_omitted || added.weight < NEGLIGIBLE)
        return;
    added.claim = q->claim;
    size_t at = 0;
    while (at < list->count &&
           (list->values[at].origin.step != step || list->values[at].claim != q->claim))
        at++;
    if (at == list->count && at < SWI_MAX_SUSPECTS)
        list->values[list->count++].weight = 0;
    at = at < SWI_MAX_SUSPECTS ? at : at - 1;
    if (list->values[at].weight >= added.weight)
        return;
    for (; at > 0 && list->values[at - 1].weight < added.weight; at--)
        list->values[at] = list->values[at - 1];
    list->values[at] = added;
}

void swi_suspect_step(swi_inquiry *q, swi_blame origin, double weight) {
    add_suspect(q, (swi_suspect){.origin = origin, .weight = weight});
}

/* ---- What made a size ---- */

/* This is a size by a dim of a step, by its axis, or by both. Only a watch knows axes, and they
 * reach where a step's own history does not: to other operands, and past forgotten steps. */
typedef struct lead {
    swi_blame size;
    const swi_axis *axis;
} lead;

/* This is the step that made a size, and the sizes that it made it from. */
typedef struct making {
    swi_blame origin;
    const swi_axis *axis;
    swi_making how;
    int64_t size;
    lead parts[SWI_MAX_SOURCES];
    int count;
} making;

/* This is a size that is yet to be traced. One of no weight ends a trail. */
typedef struct clue {
    lead size;
    int64_t wanted;
    double weight;
} clue;

static void trace_size(swi_inquiry *q, lead size, int64_t wanted, double weight);

static lead lead_of(const swi_step *step, int dim) {
    return (lead){.size = swi_size_property(step, dim), .axis = swi_axis_of(step, dim)};
}

static int64_t size_in(lead size) {
    assert(size.axis || size.size.step);
    return size.axis ? size.axis->size : swi_step_size(size.size.step, size.size.dims[0]);
}

static making making_by_steps(swi_blame origin) {
    making made = {.origin = origin, .size = swi_step_size(origin.step, origin.dims[0])};
    swi_axis_origin old = swi_step_axis(origin.step, origin.dims[0]);
    made.how = old.first < 0                   ? SWI_MADE_AFRESH
               : old.change == SWI_AXIS_SPLIT  ? SWI_MADE_FACTOR
               : old.change == SWI_AXIS_MERGED ? SWI_MADE_PRODUCT
               : old.change == SWI_AXIS_MIXED  ? SWI_MADE_AFRESH
                                               : SWI_MADE_RESIZED;
    for (int d = old.first; d >= 0 && d <= old.last && made.count < SWI_MAX_SOURCES; d++)
        made.parts[made.count++] = lead_of(origin.step->parent, d);
    return made;
}

static making making_by_axis(const swi_axis *axis) {
    making made = {.origin = swi_size_property(axis->origin, axis->dim),
                   .axis = axis,
                   .how = axis->making,
                   .size = axis->size};
    for (; made.count < axis->source_count; made.count++)
        made.parts[made.count].axis = axis->sources[made.count];
    return made;
}

bool swi_made_at_same_site(const swi_step *a, const swi_step *b) {
    return a->site.source == b->site.source && a->site.file == b->site.file &&
           a->site.line == b->site.line;
}

/* Says whether the step made the axis itself, rather than taking one that there was. */
static bool made_axis(const swi_step *step, const swi_axis *axis) {
    return swi_made_at_same_site(step, axis->origin) &&
           swi_dims_equal(swi_step_shape(step), swi_step_shape(axis->origin));
}

/* Says whether `axis` was made from `source`. A sliding window does not count, since it rounds, and
 * so another size at the source could have made the sides agree. */
static bool descends(const swi_axis *axis, const swi_axis *source, int *budget) {
    if ((*budget)-- <= 0 || swi_call_has(&axis->origin->call, SWI_SLIDES))
        return false;
    for (int i = 0; i < axis->source_count; i++)
        if (axis->sources[i] == source || descends(axis->sources[i], source, budget))
            return true;
    return false;
}

bool swi_rival_descends(const swi_inquiry *q, const swi_axis *axis) {
    const swi_blame *rival = q->rival ? &q->rival->property : NULL;
    const swi_axis *other =
        rival && rival->fault == SW_FAULT_SIZE ? swi_axis_of(rival->step, rival->dims[0]) : NULL;
    return axis && other && descends(other, axis, &(int){MOST_ANCESTORS});
}

/* Says whether the other side's size is this one, or merges one like it. Then it cannot be why the
 * sides differ. Two axes that one call made with one size count as the same. */
static bool is_on_both_sides(swi_inquiry *q, const swi_axis *axis, bool is_part) {
    const swi_claim *rival = q->rival;
    if (!axis || !rival || rival->property.fault != SW_FAULT_SIZE)
        return false;
    const swi_axis *other = swi_axis_of(rival->property.step, rival->property.dims[0]);
    /* A loader's full batches are not at fault when its last one is short. */
    if (other && swi_axis_roles(axis) & SWI_ROLE_SAMPLES && axis->size > other->size &&
        swi_made_at_same_site(axis->origin, other->origin))
        return true;
    for (int i = 0; other && other->making == SWI_MADE_PRODUCT && i < other->source_count; i++) {
        const swi_axis *part = other->sources[i];
        if (part->size == axis->size &&
            (is_part || swi_made_at_same_site(part->origin, axis->origin)))
            return true;
    }
    return false;
}

/* Says whether a step broadcast its operands to a shape that none of them had. */
static bool paired_up(const swi_step *step) {
    return swi_call_has(&step->call, SWI_BROADCASTS) && step->parent &&
           step->numel > step->parent->numel;
}

int64_t swi_in_proportion(int64_t part, int64_t whole, int64_t wanted) {
    int64_t scaled;
    bool fits = whole > 0 && swi_multiply(part, wanted, &scaled) && scaled % whole == 0;
    return fits ? scaled / whole : 0;
}

/* Returns the same for a part that is to take up the whole difference. */
static int64_t by_difference(int64_t part, int64_t whole, int64_t wanted) {
    return wanted ? swi_max(swi_add_saturating(part, wanted - whole), 0) : 0;
}

const swi_step *swi_builder_of(const swi_step *step) {
    const swi_provenance *provenance = step->provenance;
    for (int k = 0; provenance && step->site.is_indirect && k < SWI_MAX_LENDERS; k++) {
        const swi_step *made = swi_blame_origin(swi_shape_property(provenance->lenders[k])).step;
        if (made && !made->parent && made->site.is_indirect &&
            !(made->site.module && *made->site.module))
            return made;
    }
    return NULL;
}

static void suspect_maker(swi_inquiry *q, const making *made, double weight) {
    add_suspect(q, (swi_suspect){.origin = made->origin,
                                 .axis = made->axis,
                                 .builder = swi_builder_of(made->origin.step),
                                 .weight = weight});
}

/* A layer that halves or doubles a size usually means to, so it is less suspect than others. When a
 * size is too small and no other is against it, the layers that shrank it are less so than their
 * input.
 */
static clue trace_resizing(swi_inquiry *q, const making *made, int64_t wanted, double weight) {
    int64_t now = made->size, before = size_in(made->parts[0]);
    bool is_regular = now > 0 && before > 0 && (now % before == 0 || before % now == 0);
    bool slides = swi_call_has(&made->origin.step->call, SWI_SLIDES),
         is_usual = slides && is_regular;
    if (slides && !q->rival && now < wanted) {
        suspect_maker(q, made, weight * (is_regular ? SWI_POSSIBLE : SWI_FADING));
        return (clue){.size = made->parts[0], .wanted = INT64_MAX, .weight = weight};
    }
    suspect_maker(q, made, weight * (before == wanted ? SWI_TELLING : is_usual ? SWI_FADING : 1));
    int64_t earlier = (is_regular ? swi_in_proportion : by_difference)(before, now, wanted);
    double fading = before == wanted ? SWI_REMOTE : is_usual ? BARELY_FADING : SWI_FADING;
    return (clue){
        .size = made->parts[0], .wanted = earlier ? earlier : wanted, .weight = weight * fading};
}

/* Returns the size that a part had before a call that is no sliding window changed it, or 0. */
static int64_t size_before_cut(lead part) {
    const swi_axis *axis = part.axis;
    bool is_cut = axis && axis->making == SWI_MADE_RESIZED && axis->source_count &&
                  !swi_call_has(&axis->origin->call, SWI_SLIDES);
    return is_cut ? axis->sources[0]->size : 0;
}

/* A crop of several parts is telling if their product was the wanted size before it. */
static void trace_crop(swi_inquiry *q, const making *made, int64_t wanted, double weight) {
    int64_t product = 1;
    int cut = 0, cuts = 0;
    for (int i = made->count - 1; i >= 0; i--) {
        int64_t before = size_before_cut(made->parts[i]);
        product = swi_multiply_saturating(product, before ? before : size_in(made->parts[i]));
        cut = before ? i : cut;
        cuts += before > 0;
    }
    if (cuts > 1 && product == wanted)
        trace_size(q, made->parts[cut], size_before_cut(made->parts[cut]), weight);
}

/* A merge is telling if it swallowed the batch. A part that could alone account for the wanted
 * size is likelier than one that could not. */
static void trace_merge(swi_inquiry *q, const making *made, int64_t wanted, double weight) {
    int64_t first = size_in(made->parts[0]);
    bool holds_wanted = first == wanted;
    for (int i = 1; i < made->count; i++)
        holds_wanted |= size_in(made->parts[i]) == wanted &&
                        swi_axis_roles(made->parts[i].axis) & (SWI_ROLE_SAMPLES | SWI_ROLE_BATCH);
    const swi_claim *rival = q->rival;
    bool is_features = rival && rival->standing == SWI_WEIGHT;
    bool holds_batch =
        swi_step_axis(made->origin.step, made->origin.dims[0]).first == 0 &&
        (is_features ? made->size == swi_multiply_saturating(first, wanted) : holds_wanted);
    bool knows_parts = is_features || made->parts[0].axis;
    swi_suspect_step(q, made->origin,
                     weight * (holds_batch   ? SWI_TELLING
                               : knows_parts ? SWI_POSSIBLE
                                             : 1));
    trace_crop(q, made, wanted, weight);
    for (int i = 0; i < made->count; i++) {
        int64_t part = size_in(made->parts[i]),
                fitting = swi_in_proportion(part, made->size, wanted);
        if (part != wanted && part > 1 && !is_on_both_sides(q, made->parts[i].axis, true))
            trace_size(q, made->parts[i], fitting, weight * (fitting ? SWI_FADING : SWI_POSSIBLE));
    }
}

static clue trace_making(swi_inquiry *q, const making *made, int64_t wanted, double weight) {
    if (made->count && made->how == SWI_MADE_RESIZED)
        return trace_resizing(q, made, wanted, weight);
    if (made->count && made->how == SWI_MADE_PRODUCT) {
        trace_merge(q, made, wanted, weight);
    } else {
        bool is_sum = made->how == SWI_MADE_SUM;
        bool was_right = false;
        for (int i = 0; is_sum && i < made->count; i++)
            was_right |= size_in(made->parts[i]) == wanted;
        suspect_maker(q, made,
                      weight * (was_right                   ? SWI_TELLING
                                : made->origin.step->parent ? 1
                                                            : GIVEN));
        for (int i = 0; i < made->count; i++) {
            int64_t part = size_in(made->parts[i]);
            int64_t fitting =
                (is_sum ? by_difference : swi_in_proportion)(part, made->size, wanted);
            trace_size(q, made->parts[i], fitting, weight * (fitting ? SWI_FADING : SWI_POSSIBLE));
        }
    }
    return (clue){0};
}

static clue follow(swi_inquiry *q, lead size, int64_t wanted, double weight) {
    if (swi_rival_descends(q, size.axis))
        weight *= SWI_POSSIBLE;
    swi_blame origin = swi_blame_origin(size.size);
    making made = origin.step ? making_by_steps(origin) : (making){0};
    if (size.axis && (!origin.step || !made_axis(origin.step, size.axis))) {
        swi_blame lender = origin.step ? swi_lender_of(origin.step, origin.dims[0]) : origin;
        if (lender.step)
            swi_trace_moves(q, lender, wanted, weight);
        if (origin.step && paired_up(origin.step))
            swi_suspect_step(q, swi_shape_property(origin.step), weight);
        made = making_by_axis(size.axis);
    } else if (size.axis && size.axis->making == SWI_MADE_AFRESH && made.how == SWI_MADE_RESIZED) {
        made = (making){.origin = swi_shape_property(origin.step)};
    } else if (size.axis && size.axis->making == SWI_MADE_SUM) {
        lead first = made.parts[0];
        made = making_by_axis(size.axis);
        made.parts[0].size = first.axis == made.parts[0].axis ? first.size : (swi_blame){0};
    }
    return made.origin.step ? trace_making(q, &made, wanted, weight) : (clue){0};
}

/* A run of resizings may be as long as a history, so it is followed in a loop. The other trails
 * fade within a few levels of recursion. */
static void trace_size(swi_inquiry *q, lead size, int64_t wanted, double weight) {
    clue next = {.size = size, .wanted = wanted, .weight = weight};
    while (next.weight >= NEGLIGIBLE && !is_on_both_sides(q, next.size.axis, false) &&
           q->budget-- > 0)
        next = follow(q, next.size, next.wanted, next.weight);
}

void swi_trace_size(swi_inquiry *q, swi_blame size, int64_t wanted, double weight) {
    trace_size(q, lead_of(size.step, size.dims[0]), wanted, weight);
}

/* ---- What put an axis where it is ---- */

/* Returns the parent's dim that `dim` is, though its size may have changed, or -1. */
static int dim_before(const swi_step *step, int dim) {
    swi_axis_origin axis = swi_step_axis(step, dim);
    bool is_same = axis.change == SWI_AXIS_KEPT || axis.change == SWI_AXIS_CUT ||
                   axis.change == SWI_AXIS_STRETCHED;
    return is_same ? axis.first : -1;
}

/* Returns the parent's dim of that size which a reduction or an index took away, or -1. */
static int dim_lost(const swi_step *step, int64_t size) {
    if (step->rank >= step->parent->rank || swi_call_has(&step->call, SWI_REGROUPS))
        return -1;
    uint64_t kept = 0;
    for (int d = 0; d < step->rank; d++) {
        int before = dim_before(step, d);
        kept |= before < 0 ? 0 : swi_bit(before);
    }
    for (int d = 0; d < step->parent->rank; d++)
        if (!(kept & swi_bit(d)) && swi_step_size(step->parent, d) == size)
            return d;
    return -1;
}

static bool is_on_failed_line(swi_inquiry *q, const swi_step *step) {
    swi_place place = {0};
    swi_place_set(&place, &step->site, &step->call);
    bool is_same = swi_same_line(&place.view, q->site);
    q->suspects->failed |= swi_place_failed(&place);
    swi_place_free(&place);
    return is_same;
}

/* A step took away the parent's dim `lost`, which had the wanted size, and left `left`. Either it
 * took the wrong one, or the data has the two in the wrong order. An index that is written beside
 * the failed call shows what the author expects of the data, so then the order is likelier. */
static void trace_loss(swi_inquiry *q, const swi_step *step, int lost, int left, double weight) {
    const swi_step *whole = step->parent;
    bool is_data = !swi_is_from_layer(swi_size_property(whole, lost)) &&
                   !swi_is_from_layer(swi_size_property(whole, left));
    bool blames_order = is_data && step->effect == SWI_SHARED && is_on_failed_line(q, step);
    if (blames_order)
        swi_trace_order(q, whole, lost, left, weight);
    swi_suspect_step(q, swi_shape_property(step), weight * (blames_order ? 1 : SWI_TELLING));
}

static bool has_size(const swi_step *step, int64_t size) {
    for (int d = 0; d < step->rank; d++)
        if (swi_step_size(step, d) == size)
            return true;
    return false;
}

/* Returns the dim of size 1 that a regrouping merged into `dim` from the front, or -1. */
static int merged_one(const swi_step *step, int dim, int before) {
    bool follows_one = before > 0 && swi_step_size(step->parent, before - 1) == 1;
    bool is_lost = dim == 0 || dim_before(step, dim - 1) != before - 1;
    return swi_call_has(&step->call, SWI_REGROUPS) && follows_one && is_lost ? before - 1 : -1;
}

void swi_trace_moves(swi_inquiry *q, swi_blame size, int64_t wanted, double weight) {
    int dim = size.dims[0];
    for (const swi_step *step = size.step; step->parent; step = step->parent) {
        int before = dim_before(step, dim);
        if (before < 0)
            return;
        int64_t length = swi_step_size(step, dim);
        int64_t times = length > 0 && wanted > length && wanted % length == 0 ? wanted / length : 0;
        int one = times ? merged_one(step, dim, before) : -1;
        if (one >= 0)
            trace_size(q, lead_of(step->parent, one), times, weight);
        if (paired_up(step))
            swi_suspect_step(q, swi_shape_property(step), weight);
        /* A join is telling if the same parts, joined along this dim, give the wanted size. */
        if (times && swi_call_has(&step->call, SWI_JOINS)) {
            bool would_fit = step->numel == swi_multiply_saturating(step->parent->numel, times);
            swi_suspect_step(q, swi_shape_property(step), weight * (would_fit ? SWI_TELLING : 1));
        }
        /* A reordering can be the slip only if another would have put a size there that fits. */
        bool could_fit = (!wanted || has_size(step, wanted) || has_size(step, 1)) &&
                         !swi_dims_equal(swi_step_shape(step), swi_step_shape(step->parent));
        if (one < 0 && (step->rank != step->parent->rank || (before != dim && could_fit))) {
            int lost = wanted > 1 ? dim_lost(step, wanted) : -1;
            if (lost >= 0)
                trace_loss(q, step, lost, before, weight);
            else
                swi_suspect_step(q, swi_shape_property(step), weight * SWI_POSSIBLE);
            weight *= SWI_FADING;
        }
        dim = before;
    }
}

/* A mask has the shape of the data that it was made from, but it is the mask that an author
 * reshapes. So its history of shapes is taken to begin here. */
static bool made_mask(const swi_step *step) {
    return step->dtype == SW_BOOL && step->parent && step->parent->dtype != SW_BOOL;
}

void swi_trace_order(swi_inquiry *q, const swi_step *step, int one, int other, double weight) {
    for (; step->parent && !made_mask(step); step = step->parent) {
        int one_before = dim_before(step, one), other_before = dim_before(step, other);
        if (one_before < 0 || other_before < 0)
            break;
        if ((one < other) != (one_before < other_before)) {
            swi_suspect_step(q, swi_shape_property(step), weight * SWI_TELLING);
            weight *= SWI_POSSIBLE;
        }
        one = one_before;
        other = other_before;
    }
    bool is_given = !step->parent || made_mask(step) || step->effect == SWI_COPIED;
    swi_suspect_step(q, swi_shape_property(step), weight * (is_given ? SWI_LIKELY : SWI_TELLING));
}

/* Says whether a loader made the step, by putting samples together. */
static bool is_collation(const swi_step *step) {
    const swi_axis *first = step->parent && step->rank > 0 ? swi_axis_of(step, 0) : NULL;
    return first && swi_axis_roles(first) & SWI_ROLE_SAMPLES && step->site.is_indirect &&
           made_axis(step, first);
}

/* Says whether the step looked entries up in a table, and kept none of the table's dims. The result
 * then has the index's rank, whatever the table's is. */
static bool looked_up(const swi_step *step) {
    bool is_new = step->parent && swi_call_has(&step->call, SWI_MOVES | SWI_GATHERS) &&
                  !swi_call_has(&step->call, SWI_JOINS | SWI_REGROUPS);
    for (int d = 0; is_new && d < step->rank; d++)
        is_new = swi_step_axis(step, d).change != SWI_AXIS_KEPT;
    return is_new;
}

void swi_trace_changes(swi_inquiry *q, swi_blame property, double weight) {
    const swi_step *start = property.fault == SW_FAULT_RANK ? property.step : NULL;
    while (start && !made_mask(start) && !looked_up(start))
        start = start->parent;
    for (; (property = swi_blame_origin(property)).step; property.step = property.step->parent) {
        if (start && start->depth > property.step->depth) {
            swi_suspect_step(q, swi_shape_property(start), weight);
            weight *= SWI_FADING;
            start = NULL;
        }
        /* What a loader does is not the author's choice, so the blame passes on to the sample. */
        bool is_loaders = is_collation(property.step) ||
                          (property.step->parent && property.step->site.is_indirect &&
                           property.step->effect == SWI_SHARED);
        swi_suspect_step(q, property, weight * (is_loaders ? SWI_REMOTE : 1));
        weight *= is_loaders ? 1 : SWI_POSSIBLE;
    }
}

void swi_trace_last_lines(swi_inquiry *q, const swi_step *step, double weight) {
    swi_place later = {0};
    swi_place_copy(&later, q->site);
    for (int lines = 0; step && lines < 2; step = step->parent) {
        if (!(step = swi_blame_origin(swi_shape_property(step)).step))
            break;
        swi_place place = {0};
        swi_place_set(&place, &step->site, &step->call);
        if (!swi_same_line(&place.view, &later.view) && !swi_same_line(&place.view, q->site)) {
            swi_suspect_step(q, swi_shape_property(step), weight);
            weight *= SWI_POSSIBLE;
            lines++;
        }
        q->suspects->failed |= swi_place_failed(&place) || swi_place_failed(&later);
        swi_place_free(&later);
        later = place;
    }
    swi_place_free(&later);
}
