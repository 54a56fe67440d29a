#include "report/flow_rows.h"

#include <string.h>

#include "explain/since.h"

/* A line that makes more steps than this in a row is a long call: it runs a library or a stack of
 * layers, whose inner steps the reader did not write. */
enum {
    MOST_STEPS_OF_A_LINE = 6
};

/* How much a step tells of the fault. */
typedef enum interest {
    NO_INTEREST,
    CHANGES_SHAPE,
    CHANGES_FAULT, /* It changed the property that is followed. */
    ESSENTIAL
} interest;

/* The sets of a run of steps are composed. Dims that are merged and split again would then each
 * seem to come from all, so one that ends in its old place with its old size is taken to be itself.
 */
void swi_row_sources(const sw_flow *flow, swi_flow_row row, uint64_t *sources) {
    const sw_flow_step *last = &flow->steps[row.last];
    for (size_t d = 0; d < last->shape.count; d++) {
        sources[d] = last->sources[d];
        for (size_t i = row.last; i-- > row.first;) {
            uint64_t later = sources[d];
            for (sources[d] = 0; later; later &= later - 1)
                sources[d] |= flow->steps[i].sources[__builtin_ctzll(later)];
        }
        if (row.first < row.last && sources[d] >> d & 1 &&
            flow->steps[row.first - 1].shape.values[d] == last->shape.values[d])
            sources[d] = swi_bit((int)d);
    }
}

bool swi_row_keeps_shape(const sw_flow *flow, swi_flow_row row) {
    const sw_flow_step *last = &flow->steps[row.last];
    if (row.first == 0 || !swi_dims_equal(last->shape, flow->steps[row.first - 1].shape))
        return false;
    uint64_t sources[SW_MAX_DIMS];
    swi_row_sources(flow, row, sources);
    for (size_t d = 0; d < last->shape.count; d++)
        if (sources[d] != swi_bit((int)d))
            return false;
    return true;
}

static bool changes_fault(const sw_flow *flow, size_t index) {
    if (index == 0)
        return true;
    const sw_flow_step *step = &flow->steps[index], *before = step - 1;
    if (flow->property == SW_FAULT_DTYPE)
        return strcmp(step->dtype, before->dtype) != 0;
    if (flow->property == SW_FAULT_DEVICE)
        return strcmp(step->device, before->device) != 0;
    bool changes = step->marked != before->marked ||
                   (flow->property == SW_FAULT_RANK && step->shape.count != before->shape.count);
    for (size_t d = 0; d < step->shape.count && !changes; d++)
        changes = step->marked >> d & 1 && (step->sources[d] != swi_bit((int)d) ||
                                            step->shape.values[d] != before->shape.values[d] ||
                                            (step->strides.count && before->strides.count &&
                                             step->strides.values[d] != before->strides.values[d]));
    return changes;
}

/* ---- Mentions ---- */

const swi_mention *swi_mention_at(const swi_mentions *mentions, const sw_place *anchor) {
    for (size_t i = 0; i < mentions->count; i++)
        if (mentions->values[i].anchor == anchor)
            return &mentions->values[i];
    return NULL;
}

/* Returns 0 if the two are on different lines, and more the surer it is that they are one call. */
static int likeness(const sw_place *a, const sw_place *b) {
    if (!swi_same_line(a, b))
        return 0;
    return 1 + (strcmp(a->code, b->code) == 0 ? 2 : 0) + (strcmp(a->module, b->module) == 0);
}

/* A line may have made many steps, as in a loop. The best is the same call in the same module, then
 * one that changed what is followed, then the latest. */
static const sw_place *find_anchor(const swi_mentions *mentions, const swi_flows *flows,
                                   const sw_place *place) {
    const sw_place *best = NULL;
    int best_score = 1;
    for (const sw_flow *flow = flows->values; flow < flows->values + flows->count; flow++)
        for (size_t i = flow->step_count; i-- > 0;) {
            const sw_place *candidates[] = {&flow->steps[i].place, &flow->steps[i].layer};
            for (size_t k = 0; k < SWI_COUNT(candidates); k++) {
                int score = 2 * likeness(candidates[k], place) + changes_fault(flow, i);
                if (score > best_score && !swi_mention_at(mentions, candidates[k])) {
                    best = candidates[k];
                    best_score = score;
                }
            }
        }
    return best;
}

/* A call that fails makes no step. One that is warned of may be the last of the first flow. */
static const sw_place *anchor_of_site(const sw_finding *finding) {
    const sw_flow *flow = finding->flows.values;
    if (finding->severity == SW_SEVERITY_ERROR || finding->flows.count != 1)
        return NULL;
    const sw_place *last = &flow->steps[flow->step_count - 1].place, *site = &finding->site.view;
    return swi_same_line(last, site) && strcmp(last->code, site->code) == 0 ? last : NULL;
}

void swi_find_mentions(swi_mentions *mentions, const sw_finding *finding) {
    swi_mention site = {.part = SWI_PART_SITE,
                        .place = sw_finding_site(finding),
                        .text = "",
                        .anchor = anchor_of_site(finding)};
    *mentions = (swi_mentions){0};
    if (finding->since.length)
        mentions->values[mentions->count++] = (swi_mention){.part = SWI_PART_CAUSE,
                                                            .place = sw_finding_cause(finding),
                                                            .text = sw_finding_since(finding)};
    for (size_t i = 0; i < finding->related_count; i++)
        mentions->values[mentions->count++] =
            (swi_mention){.part = SWI_PART_RELATED,
                          .place = &finding->related[i].view.place,
                          .text = finding->related[i].view.text};
    mentions->values[mentions->count++] = site;
    for (size_t i = 0; i + 1 < mentions->count; i++)
        mentions->values[i].anchor =
            find_anchor(mentions, &finding->flows, mentions->values[i].place);
}

/* ---- Rows ---- */

/* Stores, for each step in a long call, the call's line. Forgotten steps count as that line's. */
static void find_long_calls(const sw_flow *flow, const sw_place **lines) {
    for (size_t start = 0, end; start < flow->step_count; start = end) {
        const sw_place *line = &flow->steps[start].place;
        for (end = start + 1; end < flow->step_count; end++)
            if (!flow->steps[end].omitted && !swi_same_line(&flow->steps[end].place, line))
                break;
        for (size_t i = start; i < end; i++)
            lines[i] = end - start > MOST_STEPS_OF_A_LINE && line->line > 0 ? line : NULL;
    }
}

static bool look_alike(const sw_flow_step *a, const sw_flow_step *b) {
    if (a->shape.count != b->shape.count || a->marked != b->marked ||
        strcmp(a->dtype, b->dtype) != 0 || strcmp(a->device, b->device) != 0)
        return false;
    for (size_t d = 0; d < a->shape.count; d++)
        if (a->marked >> d & 1 && a->shape.values[d] != b->shape.values[d])
            return false;
    return true;
}

/* Says whether the flow comes back, at this step or later, to where it was before it, as it does
 * when attention splits the heads and merges them again. */
static bool is_detour(const sw_flow *flow, size_t index) {
    for (size_t before = 0; before < index; before++)
        for (size_t after = index; after < flow->step_count; after++)
            if (look_alike(&flow->steps[before], &flow->steps[after]))
                return true;
    return false;
}

static interest interest_of(const sw_flow *flow, size_t index, const swi_mentions *mentions,
                            bool is_in_long_call) {
    const sw_flow_step *step = &flow->steps[index];
    if (index == 0 || swi_mention_at(mentions, &step->place) ||
        swi_mention_at(mentions, &step->layer))
        return ESSENTIAL;
    if (step->omitted || (is_in_long_call && is_detour(flow, index)))
        return NO_INTEREST;
    if (changes_fault(flow, index))
        return CHANGES_FAULT;
    swi_flow_row alone = {.first = index, .last = index};
    return is_in_long_call || swi_row_keeps_shape(flow, alone) ? NO_INTEREST : CHANGES_SHAPE;
}

void swi_choose_rows(swi_flow_rows *rows, const sw_flow *flow, const swi_mentions *mentions,
                     size_t most) {
    const sw_place *lines[SWI_MAX_FLOW_STEPS] = {0};
    find_long_calls(flow, lines);
    bool is_shown[SWI_MAX_FLOW_STEPS] = {0};
    size_t shown = 0;
    for (interest level = ESSENTIAL; level > NO_INTEREST; level--)
        for (size_t i = flow->step_count; i-- > 0;)
            if ((level == ESSENTIAL || shown < most) &&
                interest_of(flow, i, mentions, lines[i] != NULL) == level) {
                is_shown[i] = true;
                shown++;
            }
    rows->count = 0;
    for (size_t i = 0; i < flow->step_count; i++) {
        if (i > 0 && !is_shown[i] && !is_shown[i - 1] && lines[i] == lines[i - 1]) {
            rows->values[rows->count - 1].last = i;
            continue;
        }
        bool opens_call = !is_shown[i] && i > 0 && lines[i] != lines[i - 1];
        rows->values[rows->count++] = (swi_flow_row){
            .first = i, .last = i, .is_folded = !is_shown[i], .line = opens_call ? lines[i] : NULL};
    }
}
