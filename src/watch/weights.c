/* A softmax along the wrong dim.
 *
 * Some are plain at once: along the one output of a layer, or along a loader's samples. The rest
 * show only in use, so the result is marked with the dim along which it sums to 1. A loss must then
 * find its classes there, and a product must sum over it. Clustering, slot attention and routing do
 * sum over another dim, so a product is suspect only if its weights are plainly those of attention,
 * or sum to 1 along their first dim, which the values have too. */
#include "history/axes.h"
#include "watch/rules.h"

enum {
    ATTENTION_RANK = 4 /* These are the batch, the heads, the queries and the keys. */
};

static unsigned roles_at(const swi_step *step, int dim) {
    return swi_axis_roles(swi_axis_of(step, dim));
}

static int dim_of(const swi_step *softmax) {
    return swi_wrapped(softmax->call.numbers[0], softmax->rank);
}

/* Begins a warning at the softmax, which is along `what`. It returns NULL if that is no news. */
static sw_finding *begin(sw_error *draft, swi_mark weights, const char *what) {
    swi_attempt attempt = swi_attempt_of(weights.site);
    if (!swi_warning_begin(draft, &attempt, SW_WRONG_AXIS))
        return NULL;
    sw_finding *finding = &draft->finding;
    swi_text_tuples(&finding->message, "the softmax of shape {}",
                    SWI_TUPLES(swi_step_shape(weights.site)));
    swi_text_fill(&finding->message, " is along dim {0}, ", SWI_FACTS(dim_of(weights.site)));
    swi_text_add(&finding->message, what);
    if (weights.cause)
        swi_text_add(swi_blame_step(finding, weights.cause), "built the layer, and chose its dim");
    return finding;
}

/* `meant` is the dim that the softmax should have been along, or -1 if that is not known. */
static void finish(sw_error *draft, swi_mark weights, int meant) {
    swi_attempt attempt = swi_attempt_of(weights.site);
    swi_text code = {0};
    swi_text_fill(&code, swi_dialect_of(&draft->finding)->dim, SWI_FACTS(meant));
    if (meant >= 0)
        swi_try_fix(swi_search_on(&draft->finding, weights.site, swi_text_string(&code)),
                    (swi_proposal){0});
    swi_text_free_scratch(&code, &draft->finding.message);
    swi_warning_finish(draft, &attempt);
}

/* Returns the last dim of the softmax, other than its own, with this size, or -1. */
static int dim_with_size(const swi_step *softmax, int64_t size) {
    int dim = softmax->rank - 1;
    while (dim >= 0 && (dim == dim_of(softmax) || swi_step_size(softmax, dim) != size))
        dim--;
    return dim;
}

/* A later call shows the mistake. Its `reason` has the size of the axis that it looks along. */
static void warn_in_use(const swi_attempt *later, swi_mark weights, const char *what,
                        const char *reason, int64_t size) {
    sw_error draft;
    bool is_one = swi_step_size(weights.site, dim_of(weights.site)) == 1;
    sw_finding *finding = begin(&draft, weights, is_one ? "which has size 1" : what);
    if (!finding)
        return;
    int meant = dim_with_size(weights.site, size);
    const char *because =
        meant < 0 ? "its results sum to 1 along dim {0}, and are used as if they did along another"
                  : "its results sum to 1 along dim {0}, and are used as if they did along dim {1}";
    swi_text_fill(&finding->because, is_one ? "every weight is 1, whatever the scores" : because,
                  SWI_FACTS(dim_of(weights.site), meant));
    swi_text *text = swi_finding_add_related(finding, later->site, later->call);
    if (text)
        swi_text_fill(text, reason, &size);
    swi_follow_dims(finding, swi_original_of(weights.site, later->input),
                    swi_bit(dim_of(weights.site)));
    finish(&draft, weights, meant);
}

/* ---- At the softmax ---- */

static bool has_other_dims(const swi_step *step, int dim) {
    return swi_long_dims(step) & ~swi_bit(dim);
}

/* Returns the one long dim besides the first and `dim`, or -1 if there is a choice. */
static int only_other_dim(const swi_step *step, int dim) {
    uint64_t dims = swi_long_dims(step) & ~swi_bit(dim) & ~swi_bit(0);
    return __builtin_popcountll(dims) == 1 ? swi_first_dim(dims) : -1;
}

/* Attention over a single key is sound, and so is a first step of decoding. */
static bool is_always_one(const swi_use *use, int dim) {
    const swi_step *scores = use->steps[0];
    const swi_axis *axis = swi_axis_of(scores, dim);
    bool is_kept_dim =
        swi_call_has(&axis->origin->call, SWI_REDUCES) && axis->origin->dtype == scores->dtype;
    bool is_lone_sample = scores->rank == 2 && dim == 0 && roles_at(scores, 1) & SWI_ROLE_FEATURES;
    return !(swi_mark_of(use, 0, SWI_MARK_KEYS).dims & swi_bit(dim)) &&
           has_other_dims(scores, dim) &&
           (swi_axis_roles(axis) == SWI_ROLE_FEATURES || is_kept_dim || is_lone_sample);
}

/* Scores of each sample against each other are sound along either dim. A convolution's batch may be
 * a bag of instances to pool, but not that of a sequence whose steps are still there. */
static bool is_along_samples(const swi_step *scores, int dim) {
    unsigned own = roles_at(scores, dim), others = 0;
    for (int d = 0; d < scores->rank; d++)
        others |= d == dim ? 0 : roles_at(scores, d);
    if (own == SWI_ROLE_BATCH)
        return others & SWI_ROLE_TIME && !(others & SWI_ROLE_BATCH);
    return (own & (SWI_ROLE_SAMPLES | SWI_ROLE_CLASSES | SWI_ROLE_FEATURES)) == SWI_ROLE_SAMPLES &&
           !(others & SWI_ROLE_SAMPLES) && has_other_dims(scores, dim);
}

/* With no role to go by, the first dim is taken for the batch only in a row or a matrix of scores
 * for each sample. */
static bool starts_with_batch(const swi_step *scores) {
    unsigned roles = roles_at(scores, 0);
    return has_other_dims(scores, 0) && !(roles & (SWI_ROLE_FEATURES | SWI_ROLE_TIME)) &&
           (scores->rank < ATTENTION_RANK || roles & SWI_ROLE_BATCH);
}

static bool is_heads(const swi_axis *axis) {
    return axis->making == SWI_MADE_FACTOR && !axis->is_last_factor &&
           swi_axis_roles(axis->sources[0]) & SWI_ROLE_FEATURES;
}

/* The queries and the keys are both the heads if nothing moved the tokens into their place. */
static bool attends_across_heads(const swi_step *queries, int query, const swi_step *keys,
                                 int key) {
    return queries->rank == ATTENTION_RANK && is_heads(swi_axis_of(queries, query)) &&
           is_heads(swi_axis_of(keys, key)) && swi_step_size(queries, 1) > 1 &&
           swi_axis_of(queries, 1)->making != SWI_MADE_FACTOR;
}

static void warn_of_heads(const swi_attempt *attempt, const swi_step *step, int dim) {
    const swi_axis *heads = swi_axis_of(step, dim);
    swi_axis_add_roles(heads, SWI_ROLE_TIME);
    sw_error draft;
    if (swi_judge_heads_as_tokens(attempt, step, heads) ||
        !swi_warning_begin(&draft, attempt, SW_WRONG_AXIS))
        return;
    sw_finding *finding = &draft.finding;
    swi_text_fill(&finding->message,
                  "attention runs across the {0} heads of each token, and not across the tokens",
                  &heads->size);
    swi_text_add(&finding->because,
                 "attention looks for the tokens in dim -2, and the heads are still there");
    swi_text_fill(swi_blame_step(finding, heads->origin),
                  "split {0} features into {1} heads, in dim {2}",
                  SWI_FACTS(heads->sources[0]->size, heads->size, heads->dim));
    swi_follow_dims(finding, step, swi_bit(dim));
    swi_warning_finish(&draft, attempt);
}

static void judge_softmax(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *scores = use->steps[0], *result = use->steps[SWI_RESULT];
    int64_t given = use->call->numbers[0];
    if (scores->numel == 0 || given < -scores->rank || given >= scores->rank ||
        scores->rank != result->rank)
        return;
    int dim = dim_of(result);
    swi_mark weights = {.dims = swi_bit(dim),
                        .site = swi_excerpt_for_mark(result),
                        .cause = swi_excerpt_of_layer(use),
                        .is_sure = dim == 0 && starts_with_batch(scores)};
    bool is_one = swi_step_size(scores, dim) == 1;
    uint64_t queries = swi_mark_of(use, 0, SWI_MARK_QUERIES).dims;
    if (queries && swi_mark_of(use, 0, SWI_MARK_KEYS).dims == weights.dims &&
        attends_across_heads(scores, swi_first_dim(queries), scores, dim))
        warn_of_heads(attempt, scores, swi_first_dim(queries));
    sw_error draft;
    if (weights.site && (is_one ? is_always_one(use, dim) : is_along_samples(scores, dim))) {
        sw_finding *finding =
            begin(&draft, weights, is_one ? "which has size 1" : "which is the batch");
        if (finding) {
            swi_text_add(
                &finding->because,
                is_one ? "every weight is 1, whatever the scores"
                       : "the result for each sample depends on the other samples in its batch");
            swi_finding_relate(finding,
                               (swi_blame){.step = scores, .fault = SW_FAULT_SIZE, .dims = {dim}});
            swi_follow_dims(finding, result, swi_bit(dim));
            finish(&draft, weights, only_other_dim(scores, dim));
        }
        weights.dims = 0;
    }
    swi_mark_result(use, SWI_MARK_WEIGHTS, weights);
    swi_set_mark(result, SWI_MARK_QUERIES, swi_mark_of(use, 0, SWI_MARK_QUERIES));
    swi_set_mark(result, SWI_MARK_KEYS, swi_mark_of(use, 0, SWI_MARK_KEYS));
}

/* ---- In use ---- */

/* Returns the dims of an operand that the other of a pair has too. */
static uint64_t shared_dims(const swi_use *use, int operand) {
    const swi_step *own = use->steps[operand], *other = use->steps[1 - operand];
    uint64_t dims = 0;
    for (int d = 0; d < own->rank; d++)
        for (int e = 0; e < other->rank; e++)
            if (swi_same_label(use->labels[operand][d], use->labels[1 - operand][e]) &&
                swi_step_size(other, e) == swi_step_size(own, d))
                dims |= swi_bit(d);
    return dims;
}

static uint64_t summed_dims(const swi_use *use, int operand) {
    uint64_t dims = shared_dims(use, operand);
    for (int d = 0; d < use->steps[operand]->rank; d++)
        if (swi_use_carry(use, operand, swi_bit(d)))
            dims &= ~swi_bit(d);
    return dims;
}

static void judge_factor(const swi_attempt *attempt, const swi_use *use, int operand) {
    const swi_step *step = use->steps[operand];
    swi_mark weights = swi_mark_of(use, operand, SWI_MARK_WEIGHTS);
    uint64_t long_dims = swi_long_dims(step), summed = summed_dims(use, operand);
    if (!weights.site || weights.dims & summed)
        return;
    bool is_one = !(weights.dims & long_dims), is_shared = weights.dims & shared_dims(use, operand);
    if (!summed && swi_call_has(use->call, SWI_SCALES) &&
        (is_one || (is_shared && weights.is_sure))) {
        weights.dims = swi_use_carry(use, operand, weights.dims);
        swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_WEIGHTED, weights);
    }
    if (!(summed &= long_dims))
        return;
    uint64_t queries = swi_mark_of(use, operand, SWI_MARK_QUERIES).dims & long_dims;
    bool is_attention = queries && swi_mark_of(use, operand, SWI_MARK_KEYS).dims & summed;
    const swi_axis *along = swi_axis_of(step, swi_first_dim(weights.dims)),
                   *keys = swi_axis_of(step, swi_first_dim(summed));
    const char *what = NULL;
    if (is_one || (is_shared && (weights.is_sure || is_attention)))
        what = dim_of(weights.site) == 0 ? "which is the batch" : "which is the heads";
    else if (is_attention && weights.dims & queries &&
             (step->rank == ATTENTION_RANK || swi_axes_are_one(along, keys)))
        what = "which is the queries";
    if (what)
        warn_in_use(attempt, weights, what, "sums over the other dim, of size {0}", keys->size);
}

/* A product of two tensors gives its result rows and columns, which attention takes for its queries
 * and its keys. */
static void judge_product(const swi_attempt *attempt, const swi_use *use) {
    judge_factor(attempt, use, 0);
    judge_factor(attempt, use, 1);
    uint64_t own[2] = {0};
    for (int k = 0; k < 2; k++)
        for (int d = 0; d < use->steps[k]->rank; d++)
            own[k] |=
                shared_dims(use, k) & swi_bit(d) || use->labels[k][d].from_right ? 0 : swi_bit(d);
    if (!summed_dims(use, 0) || __builtin_popcountll(own[0]) != 1 ||
        __builtin_popcountll(own[1]) != 1)
        return;
    swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_QUERIES,
                 (swi_mark){.dims = swi_use_carry(use, 0, own[0])});
    swi_set_mark(use->steps[SWI_RESULT], SWI_MARK_KEYS,
                 (swi_mark){.dims = swi_use_carry(use, 1, own[1])});
}

/* Weights that are summed along the keys, to be divided by that sum, are being normalised again. */
static void excuse_renormalising(const swi_use *use) {
    const swi_step *result = use->steps[SWI_RESULT];
    swi_mark weights = swi_mark_of(use, 0, SWI_MARK_WEIGHTS);
    if (!weights.site || !swi_call_has(use->call, SWI_SUMS) ||
        !(result->call.fresh & swi_mark_of(use, 0, SWI_MARK_KEYS).dims))
        return;
    swi_attempt softmax = swi_attempt_of(weights.site);
    if (weights.dims & swi_mark_of(use, 0, SWI_MARK_QUERIES).dims)
        swi_warning_withdraw(&softmax, SW_WRONG_AXIS);
    swi_set_mark(use->steps[0], SWI_MARK_WEIGHTS, (swi_mark){0});
}

static void judge_reduction(const swi_attempt *attempt, const swi_use *use) {
    const swi_step *input = use->steps[0], *result = use->steps[SWI_RESULT];
    excuse_renormalising(use);
    uint64_t dropped = result->call.dropped & swi_long_dims(input);
    bool is_choice = result->dtype == SW_INT64;
    swi_mark weights = swi_mark_of(use, 0, is_choice ? SWI_MARK_WEIGHTS : SWI_MARK_WEIGHTED);
    if (!weights.site || !dropped || weights.dims & result->call.dropped)
        return;
    int dim = swi_first_dim(dropped);
    if (is_choice ? weights.is_sure && roles_at(input, dim) & SWI_ROLE_FEATURES
                  : swi_call_has(use->call, SWI_SUMS))
        warn_in_use(attempt, weights, "which is the batch",
                    is_choice ? "chooses among {0} classes, along another dim"
                              : "sums over the other dim, of size {0}",
                    swi_step_size(input, dim));
}

static void judge_loss(const swi_attempt *attempt, const swi_use *use, int classes) {
    const swi_step *input = use->steps[0];
    swi_mark weights = swi_mark_of(use, 0, SWI_MARK_WEIGHTS);
    if (classes < 0 && weights.is_sure && roles_at(input, input->rank - 1) & SWI_ROLE_FEATURES)
        classes = input->rank - 1;
    if (weights.site && classes >= 0 && !(weights.dims & swi_bit(classes)) &&
        swi_step_size(input, classes) > 1)
        warn_in_use(attempt, weights,
                    dim_of(weights.site) == 0 ? "which is the batch" : "which is not the classes",
                    "finds its {0} classes along another dim", swi_step_size(input, classes));
}

void swi_judge_weights(const swi_attempt *attempt, const swi_use *use) {
    int classes = swi_use_dim_called(use, 0, "class"), query = swi_use_dim_called(use, 0, "query");
    int key = use->count > 2 ? swi_use_dim_called(use, 1, "key") : -1;
    if (swi_call_has(use->call, SWI_WEIGHS))
        judge_softmax(attempt, use);
    else if (swi_call_has(use->call, SWI_REDUCES))
        judge_reduction(attempt, use);
    else if (classes >= 0 || swi_call_has(use->call, SWI_LOSS) ||
             swi_use_dim_called(use, 0, "choice") >= 0)
        judge_loss(attempt, use, classes);
    else if (query >= 0 && key >= 0 &&
             attends_across_heads(use->steps[0], query, use->steps[1], key))
        warn_of_heads(attempt, use->steps[0], query);
    else if (use->has_pattern && use->count == 2 && use->steps[1] &&
             !swi_call_has(use->call, SWI_JOINS) && swi_use_dim_called(use, 1, "feature") < 0)
        judge_product(attempt, use);
}
