/* A padding mask along the queries.
 *
 * A softmax is the same if one number is added to all its scores, so a mask that is constant along
 * the keys hides no key. A tensor of bools is marked on the dims along which it varies, and
 * so is any other that meets the scores, unless it is worked out from them. The marks of all the
 * masks that reach the scores add up, so one for the queries is sound beside one for the keys. So
 * is one for queries that are not as many as the keys, since it cannot have been meant for those.
 */
#include "history/axes.h"
#include "watch/rules.h"

/* Returns the dims that are longer than 1 and are not copies. If `trusts_strides`, copies with
 * memory of their own count as varying, since they may have been written to. */
static uint64_t distinct_dims(const swi_step *step, bool trusts_strides) {
    uint64_t dims = swi_long_dims(step);
    for (int d = 0; d < step->rank; d++)
        if (swi_axis_of(step, d)->making == SWI_MADE_COPIES &&
            (!trusts_strides || swi_step_stride(step, d) == 0))
            dims &= ~swi_bit(d);
    return dims;
}

static uint64_t varying_dims(const swi_step *step) {
    return distinct_dims(step, true);
}

/* A maximum or a norm is taken from the scores for good reason, and so is a term of positions. */
static bool is_given(const swi_step *step) {
    while (step->parent && (step->effect != SWI_ALLOCATED || step->call.keeps_order))
        step = step->parent;
    return !step->parent && !swi_call_has(&step->call, SWI_ENUMERATES);
}

static swi_step *excerpt_of_alignment(const swi_step *mask) {
    return swi_excerpt_for_mark(
        swi_blame_origin((swi_blame){.step = mask, .fault = SW_FAULT_RANK}).step);
}

static void warn(const swi_attempt *attempt, const swi_step *cause, int64_t keys) {
    sw_error draft;
    if (!swi_warning_begin(&draft, attempt, SW_WRONG_AXIS))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_add(&finding->message, "the mask lies along the queries, and hides no key");
    swi_text_fill(&finding->because,
                  "the softmax is along the {0} keys, for all of which the mask is the same,\nso "
                  "each real query still attends to the padding",
                  &keys);
    if (cause)
        swi_text_tuples(swi_blame_step(finding, cause), "gave the mask shape {}",
                        SWI_TUPLES(swi_step_shape(cause)));
    if (cause && cause->rank > 1)
        swi_follow_dims(finding, swi_original_of(cause, attempt->input), swi_bit(cause->rank - 2));
    if (cause && cause->rank > 1 && swi_step_size(cause, cause->rank - 1) == 1 &&
        swi_step_size(cause, cause->rank - 2) == keys)
        swi_try_call(swi_search_on(finding, cause, "mask"), (swi_call){.op = &swi_op_mT}, NULL);
    swi_warning_finish(&draft, attempt);
}

/* Fused attention names the dims of its mask. */
static void judge_fused(const swi_attempt *attempt, const swi_use *use, int query) {
    for (int k = 1; k < use->count; k++) {
        int key = swi_use_dim_called(use, k, "key");
        if (key < 1 || !swi_same_label(use->labels[k][key - 1],
                                       swi_use_label_at(use, (swi_used_dim){0, query})))
            continue;
        uint64_t varies = swi_mark_of(use, k, SWI_MARK_MASK).dims;
        varies = varies ? varies : varying_dims(use->steps[k]);
        int64_t keys = swi_use_axis(use, swi_use_find(use, use->labels[k][key]))->size;
        if (keys > 1 && keys == swi_step_size(use->steps[0], query) && varies & swi_bit(key - 1) &&
            !(varies & swi_bit(key))) {
            swi_step *cause = excerpt_of_alignment(use->steps[k]);
            warn(attempt, cause, keys);
            swi_step_release(cause);
        }
    }
}

/* A comparison varies along the dims that its operands do, but not along mere copies. */
static void note_comparison(const swi_use *use) {
    const swi_step *result = use->steps[SWI_RESULT];
    swi_mark mask = swi_mark_of(use, SWI_RESULT, SWI_MARK_MASK);
    for (int k = 0; k < use->count; k++) {
        uint64_t dims = use->steps[k] ? distinct_dims(use->steps[k], false) : 0;
        mask.dims |= dims ? swi_use_carry(use, k, dims) : 0;
    }
    swi_set_mark(result, SWI_MARK_MASK, mask);
}

/* Remembers where a mask met scores, for the softmax to name. Whatever else varies along the keys
 * may be a mask for them. */
static void note_meeting(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *result = use->steps[SWI_RESULT], *mask = NULL;
    swi_mark met = swi_mark_of(use, SWI_RESULT, SWI_MARK_MASK);
    uint64_t queries = swi_mark_of(use, SWI_RESULT, SWI_MARK_QUERIES).dims,
             keys = swi_mark_of(use, SWI_RESULT, SWI_MARK_KEYS).dims;
    if (!queries || !keys)
        return;
    for (int k = 0; k < use->count; k++) {
        const swi_step *operand = use->steps[k];
        if (!operand || operand->rank == 0 || swi_mark_of(use, k, SWI_MARK_KEYS).dims)
            continue;
        bool is_marked = swi_mark_of(use, k, SWI_MARK_MASK).dims;
        bool is_mask = (is_marked || is_given(operand)) && !swi_call_has(use->call, SWI_SCALES);
        if (!is_marked)
            met.dims |=
                swi_use_carry(use, k, varying_dims(operand)) & (is_mask ? UINT64_MAX : keys);
        mask = is_mask ? operand : mask;
    }
    if (swi_step_size(result, swi_first_dim(queries)) != swi_step_size(result, swi_first_dim(keys)))
        mask = NULL;
    if (mask && !met.site && met.dims & queries && !(met.dims & keys)) {
        met.site = swi_step_new(NULL, attempt->site, attempt->call, &(sw_layout){0}, result->dtype,
                                SWI_SHARED);
        met.cause = excerpt_of_alignment(mask);
        if (!met.site)
            swi_watch_miss();
        swi_mark_result(use, SWI_MARK_MASK, met);
    } else {
        swi_set_mark(result, SWI_MARK_MASK, met);
    }
}

static void judge_softmax(const swi_use *use) {
    const swi_step *scores = use->steps[0];
    swi_mark mask = swi_mark_of(use, 0, SWI_MARK_MASK);
    uint64_t keys = swi_mark_of(use, 0, SWI_MARK_KEYS).dims & swi_long_dims(scores);
    if (mask.site && keys &&
        swi_wrapped(use->call->numbers[0], scores->rank) == swi_first_dim(keys) &&
        !(mask.dims & keys)) {
        swi_attempt meeting = swi_attempt_of(mask.site);
        warn(&meeting, mask.cause, swi_step_size(scores, swi_first_dim(keys)));
    }
    swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_MASK, (swi_mark){0});
}

void swi_judge_masks(const swi_attempt *attempt, const swi_use *use) {
    int query =
        (int)swi_max(swi_use_dim_called(use, 0, "query"), swi_use_dim_called(use, 0, "time"));
    if (swi_call_has(use->call, SWI_WEIGHS))
        judge_softmax(use);
    else if (query >= 0)
        judge_fused(attempt, use, query);
    else if (use->steps[SWI_RESULT]->dtype == SW_BOOL && swi_call_has(use->call, SWI_BROADCASTS))
        note_comparison(use);
    else
        note_meeting(attempt, use);
}

void swi_mark_masks(const swi_use *use) {
    for (int k = 0; k < use->count; k++) {
        const swi_step *step = use->steps[k];
        if (step && step->dtype == SW_BOOL && !swi_mark_of(use, k, SWI_MARK_MASK).dims)
            swi_set_mark(step, SWI_MARK_MASK, (swi_mark){.dims = swi_long_dims(step)});
    }
}
