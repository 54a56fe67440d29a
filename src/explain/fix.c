#include "explain/fix.h"

#include <string.h>

#include "explain/spelling.h"
#include "history/axes.h"
#include "history/provenance.h"
#include "history/regrouping.h"

/* ---- Proposals that run, and do harm ---- */

/* Renumbers `dims` as the parent's, if the step did nothing but move them or their elements. */
static bool only_moves(const swi_step *step, int *dims, int count) {
    if (!step->parent || step->effect == SWI_ALLOCATED || step->numel != step->parent->numel)
        return false;
    for (int i = 0; i < count; i++) {
        swi_axis_origin axis = swi_step_axis(step, dims[i]);
        if (axis.change != SWI_AXIS_KEPT)
            return false;
        dims[i] = axis.first;
    }
    return true;
}

static bool is_ascending(const int *dims, int count) {
    for (int i = 1; i < count; i++)
        if (dims[i] < dims[i - 1])
            return false;
    return true;
}

/* Says whether the step puts dims back in an order that the program took them out of, with nothing
 * computed in between. */
static bool undoes_reordering(const swi_step *step) {
    int dims[SW_MAX_DIMS], count = 0;
    for (int d = 0; d < step->rank; d++)
        if (swi_step_size(step, d) != 1)
            dims[count++] = d;
    if (!only_moves(step, dims, count) || is_ascending(dims, count))
        return false;
    for (step = step->parent; only_moves(step, dims, count); step = step->parent)
        if (is_ascending(dims, count))
            return true;
    return false;
}

/* Says whether some new dim takes parts of several old ones, as when one sample spills into the
 * next one's row. */
static bool mixes_axes(const swi_step *step) {
    for (int d = 0; d < step->rank; d++)
        if (swi_step_axis(step, d).change == SWI_AXIS_MIXED)
            return true;
    return false;
}

/* The proposal's calls are recorded as if the program had made them, and their steps are judged.
 * The fix for a warning is exempt, since putting back a forgotten transpose is its whole point. */
static bool does_harm(const swi_search *search, const swi_proposal *proposal) {
    if (search->finding->severity != SW_SEVERITY_ERROR)
        return false;
    bool is_harmful = false;
    swi_step *step = swi_step_retain(search->operand);
    for (size_t i = 0; i < SWI_COUNT(proposal->calls) && proposal->calls[i].op && step; i++) {
        sw_layout before, after;
        bool copies;
        swi_step *parent = step;
        swi_step_layout(parent, &before);
        swi_call_apply(&proposal->calls[i], &before, &after, &copies, NULL);
        step = swi_step_new(parent, NULL, &proposal->calls[i], &after, parent->dtype,
                            copies ? SWI_COPIED : SWI_SHARED);
        swi_step_release(parent);
        is_harmful |= step && (undoes_reordering(step) || swi_is_scramble(step) ||
                               (!proposal->same_values && mixes_axes(step)));
    }
    search->finding->message.failed |= !step;
    swi_step_release(step);
    return is_harmful;
}

/* ---- Trying a proposal ---- */

static bool run(const swi_call *call, sw_layout *layout, sw_dtype *dtype, int64_t *copied) {
    sw_layout next;
    bool copies;
    if (!swi_call_apply(call, layout, &next, &copies, NULL))
        return false;
    swi_layout_copy(layout, &next);
    if (call->op == &swi_op_to)
        *dtype = (sw_dtype)call->numbers[0];
    int64_t nbytes = swi_multiply_saturating(sw_layout_numel(layout), sw_dtype_size(*dtype));
    return !copies || swi_add(*copied, nbytes, copied);
}

static bool retry_test(const swi_search *search, const sw_layout *changed, sw_dtype dtype,
                       sw_layout *result) {
    const swi_call *test = search->context;
    swi_layout_copy(result, changed);
    return !test->op || !test->op->layout || run(test, result, &dtype, &(int64_t){0});
}

swi_search swi_search_before(swi_search search, const swi_call *test) {
    search.retry = retry_test;
    search.context = test;
    return search;
}

static void write_code(swi_text *code, const swi_search *search, const swi_proposal *proposal) {
    swi_text_add(code, search->before ? search->before : "");
    for (size_t i = 0; i < SWI_COUNT(proposal->calls) && proposal->calls[i].op; i++) {
        bool follows = i > 0 || search->before;
        swi_text_add(code, follows && proposal->calls[i].op != &swi_op_index ? "." : "");
        swi_call_write(code, NULL, &proposal->calls[i]);
    }
    swi_text_add(code, search->after ? search->after : "");
}

static void write_effect(swi_fix *fix, const swi_search *search, const swi_proposal *proposal,
                         const sw_layout *result) {
    swi_text *effect = &fix->effect;
    int64_t copied = fix->view.bytes_copied;
    if (proposal->calls[0].op && swi_dialect_for(search)->has_strides)
        swi_text_fill(effect, copied ? "copies {0:bytes}; " : "copies nothing; ", &copied);
    const char *remark = proposal->remark;
    if (!remark && copied && proposal->same_values)
        remark = "writes no longer reach the original";
    if (remark)
        swi_text_add(effect, remark);
    if (!remark || search->tells_result) {
        swi_text_add(effect, remark ? ", and gives shape " : "gives shape ");
        swi_text_tuple(effect, swi_shape(result));
    }
}

static bool is_offered(const sw_finding *finding, const swi_text *code) {
    for (size_t i = 0; i < finding->fix_count && !code->failed; i++)
        if (strcmp(swi_text_string(&finding->fixes[i].code), swi_text_string(code)) == 0)
            return true;
    return false;
}

bool swi_try_fix(swi_search search, swi_proposal proposal) {
    swi_fix fix = {.view.same_values = proposal.same_values};
    sw_layout changed, result;
    sw_dtype dtype = search.operand->dtype;
    swi_step_layout(search.operand, &changed);
    for (size_t i = 0; i < SWI_COUNT(proposal.calls) && proposal.calls[i].op; i++)
        if (!run(&proposal.calls[i], &changed, &dtype, &fix.view.bytes_copied))
            return false;
    if (search.retry && !search.retry(&search, &changed, dtype, &result))
        return false;
    const sw_layout *told = search.retry && search.tells_result ? &result : &changed;
    if (does_harm(&search, &proposal))
        return true;
    sw_finding *finding = search.finding;
    const swi_dialect *dialect = swi_dialect_for(&search);
    if (!dialect->spellings || !proposal.calls[0].op) {
        write_code(&fix.code, &search, &proposal);
        swi_fix_set_subject(&fix, search.before, search.operand);
    } else if (swi_spell(&fix, dialect, &search, &proposal)) {
        search.tells_result = false; /* The code is only the operand. */
        told = &changed;
    } else {
        return false;
    }
    if (finding->fix_count == SWI_MAX_FIXES || is_offered(finding, &fix.code)) {
        swi_text_free(&fix.code);
        swi_text_free(&fix.subject_shape);
        return true;
    }
    if (!dialect->has_strides)
        fix.view.bytes_copied = 0;
    write_effect(&fix, &search, &proposal, told);
    finding->fixes[finding->fix_count++] = fix;
    return true;
}

/* ---- Shared guesses ---- */

static swi_call swap_last_dims(const swi_step *operand) {
    return (swi_call){.op = operand->rank == 2 ? &swi_op_T : &swi_op_mT};
}

bool swi_try_transposes(swi_search search) {
    if (swi_try_call(search, swap_last_dims(search.operand), NULL))
        return true;
    for (int b = search.operand->rank - 1; b > 0; b--)
        for (int a = b - 1; a >= 0; a--)
            if (swi_try_call(search, (swi_call){.op = &swi_op_transpose, .numbers = {a, b}}, NULL))
                return true;
    return false;
}

bool swi_try_moves(swi_search search, int64_t place, int64_t wanted) {
    const swi_step *operand = search.operand;
    for (int64_t d = operand->rank - 1; d >= 0 && place >= 0 && wanted > 1; d--) {
        swi_call move = operand->rank == 2 ? swap_last_dims(operand) : swi_movedim_call(&d, &place);
        if (d != place && swi_step_size(operand, (int)d) == wanted &&
            swi_try_call(search, move, NULL))
            return true;
    }
    return false;
}

/* Lists the dims of size 1 after the first, which may be a batch, and returns their count. */
static size_t list_inner_ones(const swi_step *step, int64_t *dims) {
    size_t count = 0;
    for (int d = 1; d < step->rank; d++)
        if (swi_step_size(step, d) == 1)
            dims[count++] = d;
    return count;
}

static swi_call squeeze_call(const int64_t *dims, size_t count) {
    return (swi_call){.op = &swi_op_squeeze_dims, .lists = {sw_dims_of(dims, count)}};
}

bool swi_try_squeezes(swi_search search, const char *remark) {
    for (int64_t d = 0; d < search.operand->rank; d++)
        if (swi_step_size(search.operand, (int)d) == 1 &&
            swi_try_call(search, swi_squeeze_call(&d), remark))
            return true;
    int64_t dims[SW_MAX_DIMS];
    size_t count = list_inner_ones(search.operand, dims);
    return count > 1 && swi_try_call(search, squeeze_call(dims, count), NULL);
}

/* Where channels are last, images with no colours lack that dim, and so does a batch unless a layer
 * has made its features. Returns the dim that is likeliest to be missing. */
static int missing_dim(const swi_search *search) {
    const swi_step *step = search->operand;
    int last = step->rank - 1;
    if (last < 0 || !swi_dialect_of(search->finding)->has_channels_last)
        return 0;
    bool has_batch = swi_is_unknown_size(swi_step_size(step, 0)) ||
                     swi_axis_roles(swi_axis_of(step, 0)) & (SWI_ROLE_SAMPLES | SWI_ROLE_BATCH);
    if (swi_axis_roles(swi_axis_of(step, last)) & SWI_ROLE_FEATURES)
        return has_batch ? 1 : 0;
    return has_batch || (last == 2 && swi_step_size(step, last) > SWI_MOST_COLOURS) ? step->rank
                                                                                    : 0;
}

bool swi_try_unsqueezes(swi_search search) {
    int likeliest = missing_dim(&search);
    if (likeliest && swi_try_call(search, swi_unsqueeze_call(likeliest), NULL))
        return true;
    for (int d = 0; d <= search.operand->rank; d++)
        if (swi_try_call(search, swi_unsqueeze_call(d), NULL))
            return true;
    return false;
}

/* Returns the squeeze() that gave the operand its rank and dropped a first dim of 1, or NULL. */
static const swi_step *batch_squeezer(const swi_step *operand) {
    const swi_step *step =
        swi_blame_origin((swi_blame){.step = operand, .fault = SW_FAULT_RANK}).step;
    bool is_squeeze = step && step->parent && step->call.op == &swi_op_squeeze;
    return is_squeeze && swi_step_size(step->parent, 0) == 1 ? step : NULL;
}

bool swi_try_keeping_batch(swi_search search) {
    const swi_step *squeeze = batch_squeezer(search.operand);
    int64_t dims[SW_MAX_DIMS];
    size_t count = squeeze ? list_inner_ones(squeeze->parent, dims) : 0;
    sw_layout batch, result;
    swi_call restore = swi_unsqueeze_call(0);
    sw_dtype dtype = search.operand->dtype;
    swi_step_layout(search.operand, &batch);
    if (count == 0 || !run(&restore, &batch, &dtype, &(int64_t){0}) ||
        !search.retry(&search, &batch, dtype, &result))
        return false;
    return swi_try_call(swi_search_earlier(search.finding, squeeze->parent),
                        squeeze_call(dims, count),
                        "in place of that squeeze(), it keeps a batch of one");
}

/* A dim that is added on either side of one of size 1 gives the same shape. Swapping the last dims
 * of a mask such as (N, 1, 1, S) would turn it from the keys to the queries. */
void swi_try_realignments(swi_search search, const swi_call *next) {
    const swi_step *operand = search.operand;
    swi_call then = next ? *next : (swi_call){0};
    for (int d = operand->rank; d > 0; d--)
        if (d == operand->rank || swi_step_size(operand, d) != 1)
            swi_try_fix(search, (swi_proposal){.calls = {swi_unsqueeze_call(d), then}});
    if (operand->rank <= 2 || (swi_step_size(operand, operand->rank - 1) != 1 &&
                               swi_step_size(operand, operand->rank - 2) != 1))
        swi_try_fix(search, (swi_proposal){.calls = {swap_last_dims(operand), then}});
    for (int64_t d = 0; d < operand->rank; d++)
        swi_try_fix(search, (swi_proposal){.calls = {swi_squeeze_call(&d), then}});
}
