#include "explain/claims.h"

#include "base/escape.h"
#include "explain/follow.h"
#include "explain/since.h"
#include "explain/suspects.h"
#include "ops/view/descriptors.h"

enum {
    MOST_LINES = 4 /* A finding names no more than this, with the line that failed. */
};

static void write_claim(swi_text *text, swi_claim claim) {
    const swi_step *step = claim.property.step;
    int dim = claim.property.dims[0];
    swi_text_plain(text, claim.name);
    bool is_whole =
        claim.property.fault == SW_FAULT_SHAPE || claim.property.fault == SW_FAULT_VALUES;
    swi_text_tuples(text, is_whole ? " has shape {}" : ", of shape {}, ",
                    SWI_TUPLES(swi_step_shape(step)));
    switch (claim.property.fault) {
    case SW_FAULT_SHAPE:
    case SW_FAULT_VALUES:
        break;
    case SW_FAULT_RANK:
        swi_text_fill(text, "has {0 dim}", SWI_FACTS(step->rank));
        break;
    case SW_FAULT_COUNT:
        swi_text_fill(text, "has {0 element}", &step->numel);
        break;
    case SW_FAULT_SIZE:
        swi_text_fill(text, "has size {0} in dim {1}", SWI_FACTS(swi_step_size(step, dim), dim));
        break;
    case SW_FAULT_DTYPE:
        swi_text_fill(text, "is of {0:dtype}", SWI_FACTS(step->dtype));
        break;
    case SW_FAULT_DEVICE:
        swi_text_printf(text, "is on %s", step->device);
        break;
    default:
        swi_text_tuples(text, "has strides {}", SWI_TUPLES(swi_step_strides(step)));
    }
}

void swi_state_claims(sw_finding *finding, const swi_claim *claims, size_t count) {
    for (size_t k = 0; k < count; k++) {
        swi_text_add(&finding->because, finding->because.length ? "\n" : "");
        write_claim(&finding->because, claims[k]);
    }
}

static bool names_line(const sw_finding *finding, const sw_place *place) {
    for (size_t i = 0; i < finding->related_count; i++)
        if (swi_same_line(&finding->related[i].place.view, place))
            return true;
    return swi_same_line(&finding->site.view, place) || swi_same_line(&finding->cause.view, place);
}

static bool has_room(const sw_finding *finding) {
    const sw_place *cause = sw_finding_cause(finding), *site = &finding->site.view;
    size_t lines = cause == site || swi_same_line(cause, site) ? 1 : 2;
    return lines + finding->related_count < MOST_LINES;
}

/* The place of a layer's work is the line that built it, since that is the one to change. */
static const swi_step *step_to_name(const swi_suspect *suspect) {
    return suspect->builder ? suspect->builder : suspect->origin.step;
}

static void write_deed(swi_text *text, const swi_suspect *suspect) {
    const swi_axis *axis = suspect->axis;
    swi_text_add(text, suspect->builder ? "built the layer that " : "");
    if (!axis || axis->making != SWI_MADE_SUM) {
        swi_write_origin(text, suspect->origin);
        return;
    }
    swi_text_fill(text, "made dim {0}, of size {1} =", SWI_FACTS(axis->dim, axis->size));
    for (int i = 0; i < axis->source_count; i++)
        swi_text_fill(text, i == 0 ? " {0}" : " + {0}", &axis->sources[i]->size);
}

/* Relates a suspect if there is room, and the finding does not name its line already. */
static bool relate(sw_finding *finding, const swi_suspect *suspect) {
    const swi_step *step = step_to_name(suspect);
    swi_place place = {0};
    swi_place_set(&place, &step->site, &step->call);
    bool is_wanted = has_room(finding) && !names_line(finding, &place.view);
    finding->message.failed |= swi_place_failed(&place);
    swi_place_free(&place);
    swi_text *text = is_wanted ? swi_finding_add_related(finding, &step->site, &step->call) : NULL;
    if (text)
        write_deed(text, suspect);
    return text != NULL;
}

void swi_blame_claims(sw_finding *finding, const swi_claim *claims, size_t count,
                      bool blames_first) {
    swi_suspects suspects;
    swi_find_suspects(&suspects, &finding->site.view, claims, count);
    finding->message.failed |= suspects.failed;
    const swi_suspect *end = suspects.values + suspects.count, *cause = suspects.values;
    while (blames_first && cause < end && cause->claim != 0)
        cause++;
    if (count) {
        size_t blamed = cause < end ? cause->claim : 0;
        swi_follow_claims(finding, claims, count, blamed);
        swi_finding_show(finding, claims[blamed].property.step);
    }
    if (cause < end && !suspects.blames_call) {
        swi_place_set(&finding->cause, &step_to_name(cause)->site, &step_to_name(cause)->call);
        write_deed(&finding->since, cause);
    }
    /* Either side may be the wrong one, so another side is heard before any is heard twice. */
    for (const swi_suspect *other = suspects.values; cause < end && other < end; other++)
        if (other->claim != cause->claim && relate(finding, other))
            break;
    for (const swi_suspect *next = suspects.values; next < end; next++)
        if (next != cause || suspects.blames_call)
            relate(finding, next);
}

void swi_relate_claim(sw_finding *finding, swi_claim claim) {
    swi_suspects suspects;
    swi_find_suspects(&suspects, &finding->site.view, &claim, 1);
    finding->message.failed |= suspects.failed;
    for (size_t i = 0; i < suspects.count; i++)
        if (relate(finding, &suspects.values[i]))
            break;
}

void swi_word_claims(sw_finding *finding, const swi_claim *claims, size_t count,
                     bool blames_first) {
    swi_state_claims(finding, claims, count);
    swi_blame_claims(finding, claims, count, blames_first);
}

void swi_blame_refusal(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why) {
    const swi_op *op = attempt->call->op;
    swi_claim claim = {.property = {.step = attempt->input,
                                    .fault = why->fault,
                                    .dims = {why->dims[0], why->dims[1]}}};
    if (op == &swi_op_view || op == &swi_op_reshape)
        claim.wanted_shape = attempt->call->lists[0];
    swi_blame_claims(finding, &claim, 1, true);
}
