#include "explain/suspects.h"

#include <string.h>

#include "explain/trails.h"
#include "history/axes.h"
#include "history/provenance.h"
#include "ops/view/descriptors.h"

enum {
    MOST_SIZES_TRACED = 256
};

static const double STANDINGS[] = {
    [SWI_PEER] = 1, [SWI_MODEL] = 0.8, [SWI_FOLLOWS] = 1.05, [SWI_WEIGHT] = 1.1};
static const double BORNE_OUT = 0.75; /* More sources agree with this side than with the other. */

static int64_t value_of(swi_blame property) {
    return property.fault == SW_FAULT_RANK ? property.step->rank
                                           : swi_step_size(property.step, property.dims[0]);
}

/* Returns a dim but `except` that has the size, or -1. Later dims are tried first, since the batch
 * is the likeliest to have it by chance. */
static int dim_of_size(const swi_step *step, int64_t size, int except) {
    int dim = step->rank - 1;
    while (dim >= 0 && (dim == except || swi_step_size(step, dim) != size))
        dim--;
    return dim;
}

bool swi_is_from_layer(swi_blame size) {
    swi_blame origin = swi_blame_origin(size);
    const swi_step *step = origin.step;
    return step && step->parent && origin.fault == SW_FAULT_SIZE && step->effect != SWI_COPIED &&
           !swi_call_has(&step->call, SWI_JOINS) &&
           swi_step_axis(step, origin.dims[0]).change == SWI_AXIS_CREATED;
}

int swi_dim_meant(swi_blame size, int64_t wanted) {
    const swi_step *step = size.step;
    for (int d = 1; d < step->rank; d++)
        if (d != size.dims[0] && swi_step_size(step, d) == wanted &&
            (wanted > 1 || d == step->rank - 1) &&
            (!swi_is_from_layer(size) || swi_is_from_layer(swi_size_property(step, d))))
            return d;
    return -1;
}

static int64_t support_of(swi_blame size) {
    return swi_axis_support(swi_axis_of(size.step, size.dims[0]));
}

static int64_t wanted_by(const swi_inquiry *q, const swi_claim *claim) {
    return claim->wanted || !q->rival ? claim->wanted : value_of(q->rival->property);
}

/* Looks for the wanted size in another dim, which is a sign that the dims are out of order. */
static void examine_order(swi_inquiry *q, const swi_claim *claim, double weight) {
    swi_blame size = claim->property;
    const swi_step *step = size.step;
    int64_t wanted = wanted_by(q, claim);
    int dim = size.dims[0], meant = wanted ? dim_of_size(step, wanted, dim) : -1;
    /* A size that windows shrank is only held against a bound, which another dim has by chance. */
    const swi_step *origin = swi_blame_origin(size).step;
    if (meant < 0 || (!q->rival && origin && swi_call_has(&origin->call, SWI_SLIDES)))
        return;
    bool is_sure = !q->rival                          ? !swi_is_from_layer(size)
                   : q->rival->standing == SWI_WEIGHT ? swi_dim_meant(size, wanted) >= 0
                                                      : q->rival->standing != SWI_FOLLOWS;
    /* If only dims of size 1 follow the wanted size, they are left over rather than misplaced. */
    if (is_sure && meant < dim && swi_next_long_dim(step, meant) == step->rank &&
        swi_is_derived(size))
        swi_suspect_step(q, swi_blame_origin(size), weight * SWI_TELLING);
    swi_trace_order(q, step, dim, meant, weight * (is_sure ? 1 : SWI_POSSIBLE));
    swi_trace_last_lines(q, step, weight * (is_sure ? SWI_FADING : SWI_POSSIBLE));
}

/* Looks for signs that the size is right, and that a dim too many or too few put it out of line. */
static void examine_alignment(swi_inquiry *q, const swi_claim *claim, double weight) {
    swi_blame size = claim->property, other = q->rival->property;
    const swi_step *step = size.step;
    swi_standing against = q->rival->standing;
    int dim = size.dims[0], last = step->rank - 1;
    /* A dim is missing if a layer takes the batch for its channels, or if a mask would fit the
     * larger operand elsewhere. */
    bool takes_batch = against == SWI_WEIGHT && dim == 0 && last > 0;
    if (takes_batch ||
        (claim->standing == SWI_FOLLOWS && dim_of_size(other.step, value_of(size), -1) >= 0)) {
        swi_trace_changes(q, (swi_blame){.step = step, .fault = SW_FAULT_RANK},
                          weight * (takes_batch ? SWI_TELLING : SWI_LIKELY));
        swi_trace_last_lines(q, step, weight * SWI_FADING);
        /* A layer works on the last dim, so dims that are to follow it can only be added later. */
        if (dim == last && swi_is_from_layer(size))
            swi_suspect_step(q, swi_blame_origin(size), weight * SWI_TELLING);
    }
    /* A last dim of size 1 pushes the smaller operand out of line. */
    if (against == SWI_FOLLOWS && other.step->rank == last && swi_step_size(step, last) == 1)
        swi_suspect_step(q, swi_blame_origin(swi_size_property(step, last)), weight * SWI_TELLING);
}

static void examine_size(swi_inquiry *q, const swi_claim *claim, double weight) {
    swi_blame size = claim->property;
    int64_t against = q->rival ? support_of(q->rival->property) : 0;
    if (against && support_of(size) > against)
        weight *= BORNE_OUT;
    if (q->rival && value_of(size) == 0) /* Nobody asks for a size of 0. */
        weight *= SWI_TELLING;
    swi_trace_size(q, size, wanted_by(q, claim), weight);
    if (claim->standing == SWI_WEIGHT)
        return;
    swi_trace_moves(q, size, wanted_by(q, claim), weight);
    examine_order(q, claim, weight);
    if (q->rival)
        examine_alignment(q, claim, weight);
    /* This side may lack the step that the other has had since they parted. */
    if (swi_rival_descends(q, swi_axis_of(size.step, size.dims[0])))
        swi_trace_last_lines(q, size.step, weight * SWI_POSSIBLE);
}

/* Returns the latest step that left the tensor a dim of size 1. Its step is NULL if none did. */
static swi_blame origin_of_spare_dim(const swi_step *step) {
    swi_blame latest = {0};
    for (int d = 0; d < step->rank; d++) {
        swi_blame origin = swi_blame_origin(swi_size_property(step, d));
        if (swi_step_size(step, d) == 1 && origin.step &&
            (!latest.step || origin.step->depth >= latest.step->depth))
            latest = origin;
    }
    return latest;
}

static int count_ones(const swi_step *step) {
    int count = 0;
    for (int d = 0; d < step->rank; d++)
        count += swi_step_size(step, d) == 1;
    return count;
}

/* With a dim too many, the origin of a dim of size 1 matters more than the last change of rank. */
static void examine_rank(swi_inquiry *q, const swi_claim *claim, double weight) {
    const swi_step *step = claim->property.step;
    int64_t wanted = wanted_by(q, claim);
    if (!wanted && claim->standing == SWI_MODEL)
        return;
    const swi_step *origin = swi_blame_origin(claim->property).step;
    bool was_right = origin && origin->parent && wanted && origin->parent->rank == wanted;
    swi_blame spare = origin_of_spare_dim(step);
    /* A dim of size 1 is not spare if the other side has one as well. */
    bool is_matched = q->rival && count_ones(q->rival->property.step) >= count_ones(step);
    bool has_spare = spare.step && wanted && step->rank > wanted && !is_matched;
    /* Whatever rank is wanted, a step that kept a dim at size 1 could have changed the rank. */
    if (has_spare || (spare.step && !wanted && origin && spare.step->depth > origin->depth))
        swi_suspect_step(q, spare, weight * (has_spare ? SWI_TELLING : SWI_LIKELY));
    bool lost_batch = origin && origin->parent && origin->call.op == &swi_op_squeeze &&
                      step->rank < wanted && origin->parent->rank > 0 &&
                      swi_step_size(origin->parent, 0) == 1;
    if (has_spare && !was_right)
        return;
    swi_trace_changes(q, claim->property,
                      weight * (lost_batch  ? SWI_TELLING * SWI_TELLING
                                : was_right ? SWI_LIKELY
                                            : 1));
    swi_trace_last_lines(q, step, weight * SWI_POSSIBLE);
}

swi_leftovers swi_leftovers_of(sw_dims have, sw_dims want) {
    size_t first = 0;
    while (first < have.count && first < want.count && have.values[first] == want.values[first])
        first++;
    /* At the far end, runs of dims may be split or merged, so their products are compared. */
    size_t have_end = have.count, want_end = want.count, i = have.count, k = want.count;
    for (int64_t have_run = 1, want_run = 1;;) {
        if (have_run <= want_run && i > first)
            have_run = swi_multiply_saturating(have_run, have.values[--i]);
        else if (k > first && want.values[k - 1] > 0)
            want_run = swi_multiply_saturating(want_run, want.values[--k]);
        else
            break;
        if (have_run == want_run) {
            have_end = i;
            want_end = k;
            have_run = want_run = 1;
        }
    }
    return (swi_leftovers){.have = sw_dims_of(have.values + first, have_end - first),
                           .want = sw_dims_of(want.values + first, want_end - first),
                           .first = (int)first};
}

/* Returns 0 if a size is -1. */
static int64_t product_of(sw_dims sizes) {
    int64_t product = 1;
    for (size_t i = 0; i < sizes.count; i++)
        product = swi_multiply_saturating(product, swi_max(sizes.values[i], 0));
    return product;
}

/* Says whether a view to `want` would take this many elements. */
static bool would_fit(int64_t count, sw_dims want) {
    int64_t known = 1;
    for (size_t i = 0; i < want.count; i++)
        known = swi_multiply_saturating(known, want.values[i] < 0 ? 1 : want.values[i]);
    return count == known || (product_of(want) == 0 && known > 0 && count % known == 0);
}

/* Returns the latest step that changed the count, if it cut, padded or joined what would have fit.
 */
static const swi_step *spoiler_of(const swi_step *step, sw_dims want) {
    while (step->parent && step->parent->numel == step->numel)
        step = step->parent;
    if (!step->parent || step->parent->rank != step->rank || step->site.is_indirect)
        return NULL;
    bool fitted = would_fit(step->parent->numel, want);
    for (int d = 0; d < step->rank; d++) {
        const swi_axis *axis = swi_axis_of(step, d);
        if (swi_step_axis(step, d).change == SWI_AXIS_CREATED)
            return NULL;
        bool is_joined = axis && axis->making == SWI_MADE_SUM && axis->size > 0 &&
                         swi_step_axis(step, d).change == SWI_AXIS_STRETCHED;
        for (int i = 0; is_joined && i < axis->source_count; i++)
            fitted |= would_fit(step->numel / axis->size * axis->sources[i]->size, want);
    }
    return fitted ? step : NULL;
}

/* A cut or a padding that leaves a size one off from what the view asks for is a fencepost error.
 */
static void suspect_near_miss(swi_inquiry *q, swi_blame size, int64_t wanted, double weight) {
    swi_blame origin = swi_blame_origin(size);
    if (!origin.step || origin.step->site.is_indirect || wanted < 2 ||
        (value_of(size) - 1 != wanted && value_of(size) != wanted - 1))
        return;
    swi_axis_change change = swi_step_axis(origin.step, origin.dims[0]).change;
    if (change == SWI_AXIS_CUT || change == SWI_AXIS_STRETCHED)
        swi_suspect_step(q, origin, weight * SWI_TELLING);
}

/* The sizes that a view asks for are written on its line alone, while the tensor's have passed
 * through the program. So the view is to blame, unless some step lost a size that would fit. */
static void examine_count(swi_inquiry *q, const swi_claim *claim, double weight) {
    const swi_step *step = claim->property.step;
    swi_leftovers left = swi_leftovers_of(swi_step_shape(step), claim->wanted_shape);
    for (size_t i = 0; i < left.have.count; i++) {
        int dim = left.first + (int)i;
        int64_t fitting =
            swi_in_proportion(left.have.values[i], product_of(left.have), product_of(left.want));
        swi_trace_size(q, swi_size_property(step, dim), fitting,
                       weight * (fitting || dim > 0 ? 1 : SWI_FADING));
        if (left.have.count == left.want.count)
            suspect_near_miss(q, swi_size_property(step, dim), left.want.values[i], weight);
    }
    const swi_step *spoiler = spoiler_of(step, claim->wanted_shape);
    swi_suspect_step(q, swi_shape_property(spoiler), weight * SWI_TELLING);
    swi_suspect_step(q, swi_blame_origin(claim->property), weight * SWI_REMOTE);
    q->suspects->blames_call =
        q->suspects->count == 0 || q->suspects->values[0].weight < weight * SWI_TELLING;
}

/* No dim is known to matter, so those are suspected that no other operand shares. */
static void examine_shape(swi_inquiry *q, const swi_claim *claims, size_t count, double weight) {
    const swi_step *step = claims[q->claim].property.step;
    swi_trace_changes(q, claims[q->claim].property, weight);
    for (int d = 0; d < step->rank; d++) {
        bool is_shared = false;
        for (size_t k = 0; k < count; k++)
            is_shared |= k != q->claim && claims[k].property.step &&
                         dim_of_size(claims[k].property.step, swi_step_size(step, d), -1) >= 0;
        if (!is_shared)
            swi_trace_size(q, swi_size_property(step, d), 0, weight * SWI_POSSIBLE);
    }
}

/* Most programs compute in float32, and leave a tensor behind on the CPU rather than move it. */
static bool departs(swi_blame property) {
    if (property.fault == SW_FAULT_DTYPE)
        return property.step->dtype != SW_FLOAT32;
    if (property.fault == SW_FAULT_DEVICE)
        return strcmp(property.step->device, "cpu") == 0;
    return swi_is_derived(property);
}

static void examine(swi_inquiry *q, const swi_claim *claims, size_t count) {
    const swi_claim *claim = &claims[q->claim];
    double weight = STANDINGS[claim->standing];
    sw_fault fault = claim->property.fault;
    if (claim->last_write)
        swi_suspect_step(q, (swi_blame){.step = claim->last_write, .fault = SW_FAULT_VALUES},
                         weight);
    else if (fault == SW_FAULT_SIZE)
        examine_size(q, claim, weight);
    else if (fault == SW_FAULT_RANK)
        examine_rank(q, claim, weight);
    else if (fault == SW_FAULT_COUNT && claim->wanted_shape.count && swi_is_watching())
        examine_count(q, claim, weight);
    else if (fault == SW_FAULT_SHAPE || fault == SW_FAULT_COUNT)
        examine_shape(q, claims, count, weight);
    else
        swi_suspect_step(q, swi_blame_culprit(claim->property),
                         weight * (departs(claim->property) ? 1 : SWI_FADING));
}

const swi_claim *swi_rival_of(swi_blame own, const swi_claim *claims, size_t count) {
    bool is_number = own.fault == SW_FAULT_SIZE || own.fault == SW_FAULT_RANK;
    for (const swi_claim *other = claims; is_number && other < claims + count; other++)
        if (other->property.step && other->property.fault == own.fault &&
            value_of(other->property) != value_of(own))
            return other;
    return NULL;
}

void swi_find_suspects(swi_suspects *suspects, const sw_place *site, const swi_claim *claims,
                       size_t count) {
    *suspects = (swi_suspects){0};
    for (size_t k = 0; k < count; k++) {
        if (!claims[k].property.step)
            continue;
        swi_inquiry q = {.suspects = suspects,
                         .site = site,
                         .claim = k,
                         .rival = swi_rival_of(claims[k].property, claims, count),
                         .budget = MOST_SIZES_TRACED};
        examine(&q, claims, count);
    }
}
