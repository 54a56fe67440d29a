/* Explaining why an operation's rule refused, and running that rule again to try fixes. */
#include <string.h>

#include "base/memory.h"
#include "explain/shape_rules.h"
#include "explain/shrinking.h"
#include "ops/driver.h"

/* A watch would warn of a loss that runs only because its prediction and its target broadcast. */
static bool broadcasts_loss(const swi_job *job) {
    const swi_call *call = job->attempt.call;
    return swi_call_has(call, SWI_LOSS) && swi_call_has(call, SWI_BROADCASTS) &&
           !swi_dims_equal(swi_step_shape(job->steps[0]), swi_step_shape(job->steps[1]));
}

/* The rule runs on a copy of the job, its settings and its list of operands. */
static bool retry_job(const swi_search *search, const sw_layout *changed, sw_dtype dtype,
                      sw_layout *result) {
    const swi_job *job = search->context;
    size_t settings_size = job->attempt.call->op->settings_size;
    size_t steps_size = job->count * sizeof *job->steps;
    swi_job *trial = swi_allocate(sizeof *trial + steps_size + settings_size);
    swi_step *step = swi_step_new(NULL, NULL, &(swi_call){0}, changed, dtype, SWI_SHARED);
    bool is_accepted = false;
    if (trial && step) {
        *trial = *job;
        trial->steps = memcpy(trial + 1, job->steps, steps_size);
        trial->steps[search->number] = step;
        trial->storages = NULL;
        if (settings_size)
            trial->settings = memcpy(trial->steps + job->count, job->settings, settings_size);
        is_accepted = swi_job_plan(trial) && !broadcasts_loss(trial);
        if (is_accepted)
            swi_layout_copy(result, &trial->results->layout);
        sw_error_release(trial->refusal.error);
        swi_scratch_free(&trial->scratch);
    }
    search->finding->message.failed |= !trial || !step;
    swi_step_release(step);
    swi_free(trial);
    return is_accepted;
}

static const char *name_of(const swi_job *job, int operand) {
    return swi_operand_spec_of(job->attempt.call->op, (size_t)operand)->name;
}

swi_search swi_search_operand(swi_search search, int operand) {
    const char *name = name_of(swi_job_of(search), operand), *space = strrchr(name, ' ');
    search.operand = swi_job_of(search)->steps[operand];
    search.number = (size_t)operand;
    search.before = space ? space + 1 : name;
    return search;
}

void swi_try_settings(swi_search search, void *settings, const char *code, const int64_t *facts,
                      const char *remark) {
    swi_job *altered = swi_allocate(sizeof *altered);
    if (!altered) {
        search.finding->message.failed = true;
        return;
    }
    *altered = *swi_job_of(search);
    altered->settings = settings;
    swi_text text = {0};
    swi_text_fill(&text, code, facts);
    search.context = altered;
    search.tells_result = true;
    search.before = swi_text_string(&text);
    swi_try_fix(search, (swi_proposal){.remark = remark});
    swi_text_free_scratch(&text, &search.finding->message);
    swi_free(altered);
}

static bool is_parameter(const swi_job *job, int operand) {
    return swi_operand_spec_of(job->attempt.call->op, (size_t)operand)->flags & SWI_PARAMETER;
}

bool swi_may_change(const swi_job *job, int operand) {
    const sw_site *site = job->attempt.site;
    return !(site && site->module && is_parameter(job, operand));
}

/* Pooled maps that a layer is given were meant to be flattened. Moving a dim may
 * work too, but leaves the layer's result with their rank. */
static bool try_flattening(swi_search search) {
    const swi_job *job = swi_job_of(search);
    const swi_step *maps = search.operand;
    return maps->rank > 2 && job->refusal.given.dim == maps->rank - 1 &&
           job->refusal.model.operand > 0 && is_parameter(job, job->refusal.model.operand) &&
           swi_step_size(maps, maps->rank - 1) == 1 &&
           swi_try_call(
               search, (swi_call){.op = &swi_op_flatten, .form = "flatten(%a)", .numbers = {1, -1}},
               NULL);
}

/* This is the default guess. It offers to move, drop or add a dim of either side of a mismatch. */
static void guess_rearrangements(swi_search search) {
    const swi_job *job = swi_job_of(search);
    const swi_side sides[] = {job->refusal.given, job->refusal.model};
    for (int k = 0; k < 2 && job->refusal.is_mismatch && sides[k].operand >= 0; k++) {
        if (!swi_may_change(job, sides[k].operand))
            continue;
        search = swi_search_operand(search, sides[k].operand);
        bool is_given_rank = k == 0 && sides[k].dim == SWI_RANK;
        if ((k == 0 && try_flattening(search)) ||
            swi_try_moves(search, sides[k].dim, search.why->facts[k]) ||
            search.finding->fix_count || swi_try_squeezes(search, NULL) ||
            (is_given_rank && swi_try_unsqueezes(search)))
            continue;
        /* A mask for each sample lacks the dims that follow the batch. */
        int missing = job->steps[0]->rank - search.operand->rank;
        swi_call widen = swi_unsqueeze_call(1);
        if (missing == 1 || missing == 2)
            swi_try_fix(search,
                        (swi_proposal){.calls = {widen, missing == 2 ? widen : (swi_call){0}}});
    }
}

static swi_size size_at(const swi_job *job, swi_side side) {
    if (side.operand < 0)
        return (swi_size){0};
    return (swi_size){
        .step = job->steps[side.operand], .dim = side.dim, .name = name_of(job, side.operand)};
}

/* A layer with a window refuses a size of its input, with no other side, only if it is too small.
 * The first fact is then the least that would do. */
static bool is_too_small(const swi_job *job) {
    const swi_refusal *refusal = &job->refusal;
    return swi_call_has(job->attempt.call, SWI_SLIDES) && refusal->given.operand == 0 &&
           refusal->given.dim != SWI_RANK && refusal->model.operand < 0;
}

static void word_too_small(sw_finding *finding, const swi_mismatch *mismatch) {
    swi_write_refuser(&finding->message, mismatch->attempt);
    swi_text_add(&finding->message, " ");
    swi_text_fill(&finding->message, mismatch->why->reason, mismatch->why->facts);
    swi_word_shrinking(finding, mismatch->given, mismatch->why->facts[0]);
}

static void explain_mismatch(swi_search search, const swi_attempt *attempt,
                             void (*guess)(swi_search)) {
    const swi_job *job = swi_job_of(search);
    swi_side given = job->refusal.given, model = job->refusal.model;
    swi_mismatch mismatch = {.attempt = attempt,
                             .why = search.why,
                             .given = size_at(job, given),
                             .model = size_at(job, model),
                             .is_against_weight = given.operand == 0 && given.dim != SWI_RANK &&
                                                  model.operand > 0 &&
                                                  is_parameter(job, model.operand)};
    search = swi_search_operand(search, given.operand);
    if (!swi_try_keeping_batch(search) && swi_may_rearrange(&mismatch))
        guess(search);
    (is_too_small(job) ? word_too_small : swi_word_mismatch)(search.finding, &mismatch);
}

sw_error *swi_explain_job(const swi_job *job) {
    const swi_refusal *refusal = &job->refusal;
    if (refusal->error || !refusal->why.reason)
        return refusal->error ? refusal->error : &swi_out_of_memory_error;
    const swi_op *op = job->attempt.call->op;
    swi_attempt attempt = job->attempt;
    attempt.input = job->count ? job->steps[refusal->given.operand] : NULL;
    sw_error draft;
    sw_finding *finding = &draft.finding;
    swi_error_begin(&draft, &attempt, refusal->why.category, refusal->why.kind);
    swi_search search = {.finding = finding,
                         .retry = retry_job,
                         .context = job,
                         .call = attempt.call,
                         .why = &refusal->why};
    void (*guess)(swi_search) = op->guess ? op->guess : guess_rearrangements;
    if (refusal->is_mismatch) {
        explain_mismatch(search, &attempt, guess);
    } else {
        if (!op->word || !op->word(finding, job))
            swi_word_failure(finding, &attempt, &refusal->why);
        if (job->count)
            guess(swi_search_operand(search, refusal->given.operand));
    }
    return swi_certain(swi_error_finish(&draft));
}
