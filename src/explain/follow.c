/* A flow is a history, walked back from the tensor at fault.
 *
 * The marked dims of each step mark the dims that they were made from in the step before. That
 * alone would spread too far: if the heads are split from a merge of the batch and the heads, the
 * batch has no part in them. So each marked dim remembers the axis that is sought in it, and where
 * a merge has that axis among its sources, only that source is marked.
 *
 * A step may have taken the property from another operand, as a product takes its columns or a sum
 * its dtype. The flow then crosses to the trail of that operand, which keeps no trails itself. */
#include "explain/follow.h"

#include <string.h>

#include "explain/suspects.h"
#include "explain/trails.h"
#include "history/axes.h"
#include "history/provenance.h"

enum {
    NO_LENDER = -1
};

/* This is a step of a flow, before it is copied. */
typedef struct stop {
    const swi_step *step;
    uint64_t marked;
    int lender; /* The flow came to the step from this other operand, or from its parent. */
} stop;

typedef struct route {
    stop stops[SWI_MAX_FLOW_STEPS]; /* The newest comes first. */
    size_t count;
} route;

/* ---- Which operand, and which of its dims ---- */

static const swi_step *step_before(stop at) {
    return at.lender == NO_LENDER ? at.step->parent : at.step->provenance->lenders[at.lender];
}

/* Where the layouts do not tell, the axis itself may be found among the parent's. */
static uint64_t sources_in_parent(const swi_step *step, int dim) {
    swi_axis_origin origin = swi_step_axis(step, dim);
    if (origin.first >= 0 && origin.last >= origin.first)
        return swi_first_bits(origin.last + 1) & ~swi_first_bits(origin.first);
    const swi_axis *axis = step->parent ? swi_axis_of(step, dim) : NULL;
    for (int d = 0; axis && d < step->parent->rank; d++)
        if (swi_axis_of(step->parent, d) == axis && swi_lender_of(step, dim).step == NULL)
            return swi_bit(d);
    return 0;
}

/* Besides the dims that it lent, an operand has a part in those that were broadcast, which in a
 * product are all but the last two. */
static uint64_t sources_in_lender(const swi_step *step, int dim, const swi_step *lender) {
    swi_blame loan = swi_lender_of(step, dim);
    if (loan.step == lender)
        return swi_bit(loan.dims[0]);
    int lined_up = dim + lender->rank - step->rank;
    bool is_paired =
        lined_up >= 0 &&
        (swi_call_has(&step->call, SWI_BROADCASTS) ||
         (dim < step->rank - 2 && swi_step_size(lender, lined_up) == swi_step_size(step, dim)));
    return is_paired ? swi_bit(lined_up) : 0;
}

static uint64_t sources_of(stop at, int dim) {
    return at.lender == NO_LENDER ? sources_in_parent(at.step, dim)
                                  : sources_in_lender(at.step, dim, step_before(at));
}

static bool has_same(const swi_step *a, const swi_step *b, sw_fault property) {
    return property == SW_FAULT_DTYPE ? a->dtype == b->dtype : strcmp(a->device, b->device) == 0;
}

static bool lent(const swi_step *lender, stop at, sw_fault property) {
    if (property == SW_FAULT_DTYPE || property == SW_FAULT_DEVICE)
        return !has_same(at.step, at.step->parent, property) && has_same(at.step, lender, property);
    for (uint64_t dims = at.marked; dims; dims &= dims - 1)
        if (swi_lender_of(at.step, __builtin_ctzll(dims)).step != lender)
            return false;
    return at.marked != 0;
}

/* A layer's result stays with its input, and names the line that built the layer instead. */
static int choose_lender(stop at, sw_fault property) {
    const swi_provenance *provenance = at.step->provenance;
    if (!provenance || !at.step->parent || swi_builder_of(at.step))
        return NO_LENDER;
    for (int k = 0; k < SWI_MAX_LENDERS; k++)
        if (provenance->lenders[k] && lent(provenance->lenders[k], at, property))
            return k;
    return NO_LENDER;
}

/* Says whether a dim is the axis, or merges it with others. A trail has no axes, only sizes. */
static bool holds_axis(const swi_step *step, int dim, const swi_axis *part) {
    const swi_axis *whole = swi_axis_of(step, dim);
    if (!whole)
        return part && swi_step_size(step, dim) == part->size;
    for (int i = 0; whole->making == SWI_MADE_PRODUCT && i < whole->source_count; i++)
        if (whole->sources[i] == part)
            return true;
    return whole == part;
}

/* Returns the marked dims of the step before, and moves each axis that is sought to its dim there.
 */
static uint64_t mark_sources(stop at, const swi_axis **sought) {
    const swi_step *before = step_before(at);
    const swi_axis *earlier[SW_MAX_DIMS] = {0};
    uint64_t marked = 0;
    for (uint64_t dims = at.marked; dims; dims &= dims - 1) {
        int dim = __builtin_ctzll(dims);
        const swi_axis *axis = sought[dim] ? sought[dim] : swi_axis_of(at.step, dim);
        uint64_t sources = sources_of(at, dim), holders = 0;
        for (int d = 0; d < before->rank; d++)
            if (sources & swi_bit(d) && holds_axis(before, d, axis))
                holders |= swi_bit(d);
        /* A dim in which two axes are sought is followed whole. */
        for (int d = 0; d < before->rank; d++)
            if (sources & swi_bit(d))
                earlier[d] =
                    (holders & swi_bit(d) || !swi_axis_of(before, d)) && !(marked & swi_bit(d))
                        ? axis
                        : NULL;
        marked |= holders ? holders : sources;
    }
    memcpy((void *)sought, (const void *)earlier, sizeof earlier);
    return marked;
}

static void walk_back(route *way, stop at, sw_fault property) {
    const swi_axis *sought[SW_MAX_DIMS] = {0};
    while (at.step && way->count < SWI_MAX_FLOW_STEPS) {
        at.lender = choose_lender(at, property);
        way->stops[way->count++] = at;
        const swi_step *before = step_before(at);
        at = (stop){.step = before, .marked = before ? mark_sources(at, sought) : 0};
    }
}

/* ---- Copying a route ---- */

static void add_step(swi_flows *flows, stop at, bool shows_strides, bool tells_copies) {
    assert(at.step);
    const swi_step *step = at.step, *builder = swi_builder_of(step);
    bool is_omitted = step->call.op == &swi_op_omitted;
    swi_place place = {0}, layer = {0};
    if (!is_omitted)
        swi_place_set(&place, &step->site, &step->call);
    if (builder)
        swi_place_set(&layer, &builder->site, &builder->call);
    int64_t shape[SW_MAX_DIMS];
    uint64_t sources[SW_MAX_DIMS];
    for (int d = 0; d < step->rank; d++) {
        shape[d] = swi_is_unknown_size(swi_step_size(step, d)) ? -1 : swi_step_size(step, d);
        sources[d] = sources_of(at, d);
    }
    sw_flow_step copy = {.place = place.view,
                         .layer = layer.view,
                         .shape = sw_dims_of(shape, (size_t)step->rank),
                         .strides = shows_strides ? swi_step_strides(step) : (sw_dims){0},
                         .sources = sources,
                         .marked = at.marked,
                         .dtype = sw_dtype_name(step->dtype),
                         .device = step->device,
                         .is_copy = tells_copies && step->effect == SWI_COPIED,
                         .omitted = is_omitted ? step->call.numbers[0] : 0};
    copy.place.source = copy.layer.source = NULL;
    swi_flows_add_step(flows, &copy);
    flows->failed |= swi_place_failed(&place) || swi_place_failed(&layer);
    swi_place_free(&place);
    swi_place_free(&layer);
}

static void add_flow(sw_finding *finding, sw_flow flow, const route *way) {
    bool has_strides = swi_dialect_at(&way->stops[0].step->site)->has_strides;
    bool is_in_strides = flow.property == SW_FAULT_STRIDE || flow.property == SW_FAULT_GAP ||
                         flow.property == SW_FAULT_OVERLAP;
    flow.step_count = way->count;
    if (!swi_flows_begin(&finding->flows, &flow))
        return;
    for (size_t i = way->count; i-- > 0;)
        add_step(&finding->flows, way->stops[i], has_strides && is_in_strides, has_strides);
}

/* ---- Which dims a property lies in ---- */

static uint64_t run_of_dims(int first, size_t count) {
    uint64_t run = 0;
    for (int d = first; d < first + (int)count && d < SW_MAX_DIMS; d++)
        run |= swi_bit(d);
    return run;
}

/* Marks what is left over on each side of a view. A -1 in front is taken to stand for the batch. */
static uint64_t mark_leftovers(const swi_claim *claim, sw_flow *flow) {
    sw_dims have = swi_step_shape(claim->property.step), want = claim->wanted_shape;
    if (want.count == 0 || want.count > SW_MAX_DIMS)
        return 0;
    swi_leftovers left = swi_leftovers_of(have, want);
    bool has_batch = left.have.count > 1 && left.want.count > 1 && left.want.values[0] == -1;
    uint64_t batch = has_batch ? swi_bit(left.first) : 0;
    flow->wanted = want;
    flow->wanted_marked = run_of_dims(left.first, left.want.count) & ~batch;
    return run_of_dims(left.first, left.have.count) & ~batch;
}

static uint64_t bit_if_dim(const swi_step *step, int dim) {
    return dim >= 0 && dim < step->rank ? swi_bit(dim) : 0;
}

/* `wanted` is the rank that would have done, or 0. */
static uint64_t mark_property(swi_blame property, int64_t wanted) {
    const swi_step *step = property.step;
    uint64_t ones = 0, repeats = 0;
    for (int d = 0; d < step->rank; d++) {
        ones |= swi_step_size(step, d) == 1 ? swi_bit(d) : 0;
        repeats |= swi_step_size(step, d) > 1 && swi_step_stride(step, d) == 0 ? swi_bit(d) : 0;
    }
    switch (property.fault) {
    case SW_FAULT_SIZE:
    case SW_FAULT_STRIDE:
        return bit_if_dim(step, property.dims[0]);
    case SW_FAULT_GAP:
        return bit_if_dim(step, property.dims[0]) | bit_if_dim(step, property.dims[1]);
    case SW_FAULT_OVERLAP:
        return repeats;
    case SW_FAULT_RANK:
        return wanted && step->rank - __builtin_popcountll(ones) == wanted ? ones : 0;
    default:
        return 0;
    }
}

static void follow_claim(sw_finding *finding, const swi_claim *claim, const swi_claim *rival) {
    sw_fault property = claim->property.fault;
    bool has_rank = !claim->wanted && rival && rival->property.fault == SW_FAULT_RANK;
    sw_flow flow = {.name = claim->name, .property = property};
    uint64_t marked =
        property == SW_FAULT_COUNT
            ? mark_leftovers(claim, &flow)
            : mark_property(claim->property, has_rank ? rival->property.step->rank : claim->wanted);
    /* A rank is held against a size if too few dims put two sizes in one column of a broadcast. */
    if (property == SW_FAULT_RANK && rival && rival->property.fault == SW_FAULT_SIZE) {
        int column = rival->property.step->rank - rival->property.dims[0];
        marked = finding->kind == SW_BROADCAST_MISMATCH
                     ? bit_if_dim(claim->property.step, claim->property.step->rank - column)
                     : marked;
    }
    route way = {.count = 0};
    walk_back(&way, (stop){.step = claim->property.step, .marked = marked}, property);
    add_flow(finding, flow, &way);
}

/* Says whether a flow of this step is wanted as the finding's first, and makes room for it. */
static bool may_lead(sw_finding *finding, const swi_step *step) {
    swi_flows *flows = &finding->flows;
    if (!step || !swi_is_watching() ||
        (flows->count && flows->values[0].property != SW_FAULT_ARGUMENTS))
        return false;
    swi_flows_free(flows);
    return true;
}

void swi_follow_property(sw_finding *finding, swi_blame property) {
    if (may_lead(finding, property.step))
        follow_claim(finding, &(swi_claim){.property = property}, NULL);
}

const swi_step *swi_original_of(const swi_step *excerpt, const swi_step *descendant) {
    for (const swi_step *step = descendant; step; step = step->parent)
        if (step->call.op == excerpt->call.op && swi_made_at_same_site(step, excerpt) &&
            swi_dims_equal(swi_step_shape(step), swi_step_shape(excerpt)))
            return step;
    return excerpt;
}

void swi_follow_dims(sw_finding *finding, const swi_step *step, uint64_t dims) {
    if (!may_lead(finding, step))
        return;
    route way = {.count = 0};
    walk_back(&way, (stop){.step = step, .marked = dims}, SW_FAULT_SHAPE);
    add_flow(finding, (sw_flow){.property = SW_FAULT_SHAPE}, &way);
}

void swi_follow_scramble(sw_finding *finding, const swi_step *step, swi_scramble found) {
    if (!may_lead(finding, step))
        return;
    const swi_step *old = step->parent;
    uint64_t meant = found.sort == SWI_SCRAMBLE_CHANNELS ? swi_bit(1)
                     : found.sort == SWI_SCRAMBLE_HEADS  ? swi_bit(found.to)
                     : found.sort == SWI_SCRAMBLE_PATCHES
                         ? run_of_dims(found.from, (size_t)found.side_count)
                         : swi_bit(found.from);
    stop view = {.step = step, .lender = NO_LENDER};
    for (int d = 0; d < step->rank; d++)
        view.marked |= sources_of(view, d) & meant ? swi_bit(d) : 0;
    route way = {.stops = {view}, .count = 1};
    walk_back(&way, (stop){.step = old, .marked = meant & swi_first_bits(old->rank)},
              SW_FAULT_SHAPE);
    add_flow(finding, (sw_flow){.property = SW_FAULT_SHAPE}, &way);
}

void swi_follow_claims(sw_finding *finding, const swi_claim *claims, size_t count, size_t blamed) {
    const swi_claim *first = &claims[blamed];
    if (!may_lead(finding, first->property.step))
        return;
    const swi_claim *second = swi_rival_of(first->property, claims, count);
    for (const swi_claim *other = claims; !second && other < claims + count; other++)
        if (other->property.step && other->property.step != first->property.step)
            second = other;
    if (second && first->standing == SWI_WEIGHT) {
        first = second;
        second = &claims[blamed];
    }
    follow_claim(finding, first, second);
    if (second)
        follow_claim(finding, second, first);
}
