/* As in PyTorch, the integers, slices and new axes make a view first, in which each tensor leaves
 * its dims whole. The tensors then choose among those dims, through a selection. */
#include "ops/index/indexing.h"

#include <stridewise/copy.h>

#include "base/workspace.h"
#include "ops/index/selection.h"
#include "ops/view/view.h"
#include "tensor/write.h"

/* The index tensors follow the first two operands. Only an assignment of a tensor has a source. */
enum {
    INPUT,
    SOURCE,
    FIRST_INDEX
};

/* This is what the rule finds out about one index tensor. */
typedef struct index_facts {
    int dim;       /* It chooses in the input's dims from this one on. */
    int64_t count; /* A mask has this many true elements. */
    swi_mask_counts counts;
} index_facts;

/* The subscripts are split into what the call remembers, and the tensors among them. */
typedef struct brackets {
    sw_subscript written[SWI_MAX_SUBSCRIPTS];
    const sw_tensor *operands[FIRST_INDEX + SWI_MAX_SUBSCRIPTS];
    size_t operand_count;
} brackets;

/* These settings are too large for the stack. */
typedef struct indexing {
    swi_selection selection;
    const sw_scalar *value; /* If this is not NULL, it is assigned. */
    int count;              /* There are this many index tensors. */
    index_facts indices[SW_MAX_DIMS];
    swi_advanced_index advanced[SW_MAX_DIMS];
    uint64_t new_axes; /* None made these dims of the view. */
    sw_layout view;
    swi_indexed indexed;
    brackets parts;
    sw_layout layouts[1 + SW_MAX_DIMS];
} indexing;

static bool is_mask(const swi_step *index) {
    return index->dtype == SW_BOOL || index->dtype == SW_UINT8;
}

/* Counts the input's dims that an index tensor chooses in. */
static int width_of(const swi_step *index) {
    return is_mask(index) ? index->rank : 1;
}

/* ---- The rule ---- */

/* Gives a refusal, if `fits` is false, the class that PyTorch raises for brackets. */
static bool or_index_error(swi_job *job, bool fits) {
    if (!fits)
        job->refusal.why.category = SW_INDEX_ERROR;
    return fits;
}

/* Checks the index tensors, and counts the dims that the subscripts name. */
static bool check_tensors(swi_job *job, sw_subscripts subscripts, int *named) {
    *named = 0;
    for (int k = FIRST_INDEX; k < (int)job->count; k++) {
        const swi_step *index = job->steps[k];
        if (!is_mask(index) && index->dtype != SW_INT64 && index->dtype != SW_INT32)
            return or_index_error(job,
                                  swi_refuse_dtype(job, k,
                                                   "an index tensor is of int64 or int32, or a "
                                                   "mask of bool, and this one is of {0:dtype}"));
        if (width_of(index) > swi_max(swi_rank(job, INPUT), 1))
            return or_index_error(job, swi_match(job, (swi_side){k, SWI_RANK},
                                                 (swi_side){INPUT, SWI_RANK},
                                                 "expects a mask of at most {0 dim} and gets {1}"));
        if (!swi_check_index_device(job, k))
            return false;
        *named += width_of(index);
    }
    for (size_t i = 0; i < subscripts.count; i++)
        if (subscripts.values[i].kind == SW_SUBSCRIPT_INTEGER ||
            subscripts.values[i].kind == SW_SUBSCRIPT_SLICE)
            ++*named;
    return *named <= swi_rank(job, INPUT) ||
           SWI_REFUSE_JOB(job, .category = SW_INDEX_ERROR, .fault = SW_FAULT_RANK,
                          .reason = "it has {0 dim}, and the brackets index {1}",
                          .facts = {swi_rank(job, INPUT), *named});
}

/* Makes the view, in which a mask with no dims has a new axis to choose in. */
static bool take_view(swi_job *job, indexing *how, sw_subscripts subscripts) {
    sw_subscript plain[SWI_MAX_SUBSCRIPTS + SW_MAX_DIMS];
    size_t count = 0;
    for (size_t i = 0, k = FIRST_INDEX; i < subscripts.count; i++) {
        bool is_tensor = subscripts.values[i].kind == SW_SUBSCRIPT_TENSOR;
        int width = is_tensor ? width_of(job->steps[k++]) : 0;
        if (width == 0)
            plain[count++] = is_tensor ? SW_NEW_AXIS : subscripts.values[i];
        while (width-- > 0)
            plain[count++] = SW_ALL;
    }
    sw_layout in;
    swi_step_layout(job->steps[INPUT], &in);
    return sw_layout_index(&in, (sw_subscripts){plain, count}, &how->view, &job->refusal.why);
}

/* Finds the dims that each tensor chooses in, and returns those that the input loses. */
static uint64_t locate_tensors(const swi_job *job, indexing *how, sw_subscripts subscripts,
                               int unnamed) {
    uint64_t dropped = how->new_axes = 0;
    int dim = 0, view_dim = 0;
    how->count = 0;
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript_kind kind = subscripts.values[i].kind;
        const swi_step *index =
            kind == SW_SUBSCRIPT_TENSOR ? job->steps[FIRST_INDEX + how->count] : NULL;
        int taken = index ? width_of(index) : swi_subscript_width(kind, &unnamed);
        int given = kind == SW_SUBSCRIPT_ELLIPSIS  ? taken
                    : kind == SW_SUBSCRIPT_INTEGER ? 0
                                                   : (int)swi_max(taken, 1);
        if (index) {
            how->indices[how->count].dim = dim;
            how->advanced[how->count++] =
                (swi_advanced_index){.shape = swi_step_shape(index),
                                     .strides = swi_step_strides(index),
                                     .dim = view_dim,
                                     .width = given,
                                     .is_int32 = index->dtype == SW_INT32};
        }
        for (int d = dim; d < dim + taken && (index || !given); d++)
            dropped |= swi_bit(d);
        if (kind == SW_SUBSCRIPT_NEW_AXIS)
            how->new_axes |= swi_bit(view_dim);
        dim += taken;
        view_dim += given;
    }
    return dropped;
}

/* Dim `dim` of the mask does not have the size of the input's dim `covered`. */
static sw_error *explain_mask(const swi_job *job, const swi_step *mask, int dim, int covered) {
    sw_error draft;
    swi_error_begin(&draft, &job->attempt, SW_INDEX_ERROR, SW_SIZE_MISMATCH);
    swi_text_tuples(&draft.finding.message, "a mask of shape {} cannot index shape {}",
                    SWI_TUPLES(swi_step_shape(mask), swi_shape_of(job, INPUT)));
    swi_claim claims[] = {
        swi_claim_on((swi_argument){.step = mask, .name = "the mask"}, SW_FAULT_SIZE, dim),
        swi_claim_on((swi_argument){.step = job->steps[INPUT], .name = "the input"}, SW_FAULT_SIZE,
                     covered)};
    claims[1].standing = SWI_MODEL;
    swi_word_claims(&draft.finding, claims, SWI_COUNT(claims), false);
    return swi_certain(swi_error_finish(&draft));
}

/* A mask counts as the list of its true elements. With `may_guess`, one on meta is taken to have
 * one. */
static bool count_mask(swi_job *job, indexing *how, int k, bool may_guess) {
    static const int64_t unit = 1;
    index_facts *mask = &how->indices[k];
    const swi_step *step = job->steps[FIRST_INDEX + k];
    for (int d = 0; d < step->rank; d++)
        if (swi_step_size(step, d) != swi_size_of(job, INPUT, mask->dim + d))
            return swi_passes(job, explain_mask(job, step, d, mask->dim + d));
    bool has_values = swi_has_values(job, FIRST_INDEX + k);
    mask->count = swi_min(step->numel, 1);
    if (has_values && !swi_count_mask(job, swi_step_shape(step), swi_elements(job, FIRST_INDEX + k),
                                      &mask->counts, &mask->count))
        return false;
    how->advanced[k].shape = sw_dims_of(&mask->count, 1);
    how->advanced[k].strides = sw_dims_of(&unit, 1);
    return has_values || may_guess ||
           swi_refuse_meta(job, "the shape of what a mask selects depends on its values, and a "
                                "meta tensor has none");
}

/* The dims of the result that owe nothing to the input are the tensors' own, and None's. */
static uint64_t fresh_dims(const indexing *how) {
    uint64_t fresh = 0;
    for (int d = 0; d < how->indexed.rank; d++)
        fresh |= swi_bit(how->indexed.first + d);
    for (int d = 0, k = 0, place = 0; d < how->view.rank; d++) {
        if (k < how->count && d == how->advanced[k].dim) {
            d += how->advanced[k++].width - 1;
            continue;
        }
        if (how->new_axes & swi_bit(d))
            fresh |= swi_bit(place >= how->indexed.first ? place + how->indexed.rank : place);
        place++;
    }
    return fresh;
}

static bool lay_out(swi_job *job, bool may_guess, swi_result_plan *out) {
    indexing *how = job->settings;
    sw_subscripts subscripts = swi_call_subscripts(job->attempt.call);
    int named;
    if (!check_tensors(job, subscripts, &named) || !take_view(job, how, subscripts))
        return false;
    out->dropped = locate_tensors(job, how, subscripts, swi_rank(job, INPUT) - named);
    for (int k = 0; k < how->count; k++)
        if (is_mask(job->steps[FIRST_INDEX + k]) && !count_mask(job, how, k, may_guess))
            return false;
    how->indexed = (swi_indexed){
        .operands = how->layouts, .result = &out->layout, .source = &how->selection.layout};
    if (!swi_lay_out_indexed(&how->view, how->advanced, how->count, &how->indexed,
                             &job->refusal.why))
        return false;
    out->fresh = fresh_dims(how);
    return true;
}

static void add_to_rows(swi_selection *selection, const int64_t *list, int64_t count) {
    int64_t *table = selection->table, i = 0;
    SWI_EACH_STRETCH (first, stop, selection->length)
        for (int64_t at = first; at < stop; at++, i = i + 1 == count ? 0 : i + 1)
            table[at] = (selection->is_begun ? table[at] : 0) + list[i];
}

/* A mask's offsets run along the table's last dim. */
static bool choose_by_mask(swi_job *job, indexing *how, int k) {
    swi_selection *selection = &how->selection;
    const index_facts *mask = &how->indices[k];
    if (job->device == SW_META)
        return true;
    swi_scratch scratch = {0};
    bool is_whole_table = !selection->is_begun && mask->count == selection->length;
    int64_t *list = is_whole_table
                        ? selection->table
                        : (int64_t *)swi_scratch_take(&scratch, mask->count, 1, SW_INT64);
    if (!list)
        return false;
    int64_t weights[SW_MAX_DIMS];
    for (int d = 0; d < swi_rank(job, FIRST_INDEX + k); d++)
        weights[d] = swi_selection_stride(job, selection, mask->dim + d);
    swi_interruptible loop;
    swi_interruptible_begin(&loop, swi_max(job->steps[FIRST_INDEX + k]->numel, selection->length));
    swi_list_true(swi_shape_of(job, FIRST_INDEX + k), swi_elements(job, FIRST_INDEX + k),
                  &mask->counts, weights, list);
    if (!is_whole_table && !swi_is_abandoned())
        add_to_rows(selection, list, mask->count);
    selection->is_begun = true;
    swi_scratch_free(&scratch);
    return swi_passes(job, swi_interruptible_end(&loop));
}

/* As in PyTorch, an empty result is made without a look at the indices, unless they would have to
 * choose in an empty dim. */
static bool needs_table(const swi_job *job, const indexing *how) {
    bool has_values = false;
    for (int k = 0; k < how->count; k++) {
        if (how->view.shape[how->advanced[k].dim] == 0)
            return true;
        has_values |= swi_has_values(job, FIRST_INDEX + k);
    }
    return has_values && sw_layout_numel(how->indexed.result) > 0;
}

static bool select_elements(swi_job *job) {
    indexing *how = job->settings;
    swi_selection *selection = &how->selection;
    sw_dims shape =
        sw_dims_of(selection->layout.shape + how->indexed.first, (size_t)how->indexed.rank);
    bool fits = swi_selection_begin(
        job, selection, INPUT, needs_table(job, how) ? shape : SWI_NO_TABLE, how->indexed.first);
    for (int k = 0; k < how->count && fits && selection->table; k++) {
        swi_choice choice = {
            .dim = how->indices[k].dim, .counts_from_end = true, .category = SW_INDEX_ERROR};
        fits = is_mask(job->steps[FIRST_INDEX + k])
                   ? choose_by_mask(job, how, k)
                   : swi_selection_choose(job, selection, FIRST_INDEX + k, choice);
    }
    return fits;
}

static bool plan_reading(swi_job *job, swi_result_plan *out) {
    return lay_out(job, false, out) && select_elements(job);
}

/* ---- Assignment ---- */

/* The error names the shape that was selected, for which a step stands in. */
static sw_error *explain_unfit_source(const swi_job *job, const swi_result_plan *selected,
                                      const swi_step *source) {
    swi_attempt attempt = job->attempt;
    swi_step *part = swi_step_new(NULL, attempt.site, attempt.call, &selected->layout,
                                  selected->dtype, SWI_ALLOCATED);
    attempt.input = part;
    sw_error *error =
        part ? swi_explain_unfit_source(&attempt, source, "source", "") : &swi_out_of_memory_error;
    swi_step_release(part);
    return error;
}

/* As in PyTorch, the source is converted only if it is one number that goes through one mask. */
static bool check_source(swi_job *job, const swi_result_plan *selected) {
    const indexing *how = job->settings;
    SW_AUTO sw_tensor *held = swi_handle_new(job->storages[SOURCE], job->steps[SOURCE]);
    SW_AUTO sw_tensor *source = swi_without_leading_ones(
        job->attempt.site, held ? held : &swi_out_of_memory_tensor, selected->layout.rank);
    if (swi_failed(source))
        return swi_passes(job, swi_error_of(&job->attempt, source));
    sw_layout own, wide;
    swi_step_layout(source->step, &own);
    if (!sw_layout_expand(&own, swi_shape(&selected->layout), &wide, NULL))
        return swi_passes(job, explain_unfit_source(job, selected, source->step));
    bool is_fill = source->step->numel == 1;
    if (source->step->dtype != selected->dtype &&
        !(is_fill && how->count == 1 && is_mask(job->steps[FIRST_INDEX])))
        return swi_refuse_dtype(job, SOURCE,
                                "the source is of {0:dtype}, and an assignment through an index "
                                "tensor does not convert it");
    return (is_fill || swi_passes(job, swi_check_unaliased_part(&job->attempt, &how->view))) &&
           (job->device == SW_META || job->is_idle || swi_has_values(job, SOURCE) ||
            swi_refuse_meta(job, SWI_NO_VALUES));
}

static bool plan_assignment(swi_job *job, swi_result_plan *out) {
    const sw_scalar *value = ((const indexing *)job->settings)->value;
    if (!lay_out(job, value || job->steps[SOURCE]->numel == 1, out))
        return false;
    job->work = sw_layout_numel(&out->layout);
    job->is_idle = job->work == 0;
    return (value ? swi_passes(job, swi_check_scalar(&job->attempt, *value, out->dtype,
                                                     SWI_OVERFLOW_BELOW_32_BITS))
                  : check_source(job, out)) &&
           select_elements(job);
}

static bool run_assignment(swi_job *job, const swi_operand *out) {
    const indexing *how = job->settings;
    int64_t strides[SW_MAX_DIMS];
    swi_element element;
    swi_operand from =
        how->value ? swi_repeated(*how->value, out->dtype, &element)
                   : swi_stretched_elements(job, SOURCE, how->selection.layout.rank, strides);
    if (from.dtype != out->dtype) {
        swi_convert(element.bytes, out->dtype, from.data, from.dtype, 1);
        from = (swi_operand){element.bytes, out->dtype, strides};
    }
    swi_selection_write(&how->selection, job->storages[INPUT]->data, from);
    return true;
}

/* ---- Refusals ---- */

/* Returns the dim of an index that is no mask and has this size, or -1. */
static int dim_of_size(const swi_step *index, int64_t size) {
    int d = is_mask(index) ? -1 : index->rank - 1;
    while (d >= 0 && swi_step_size(index, d) != size)
        d--;
    return d;
}

/* Where index tensors do not broadcast together, it names the origins of the two sizes that met. */
static bool word(sw_finding *finding, const swi_job *job) {
    const sw_refusal *why = &job->refusal.why;
    if (why->kind != SW_BROADCAST_MISMATCH)
        return false;
    swi_word_failure(finding, &job->attempt, why);
    swi_claim claims[2];
    size_t count = 0;
    for (size_t k = FIRST_INDEX; k < job->count && count < SWI_COUNT(claims); k++) {
        int dim = dim_of_size(job->steps[k], why->facts[count]);
        if (dim < 0)
            continue;
        swi_argument index = {.step = job->steps[k], .name = count ? "another" : "one index"};
        claims[count++] = swi_claim_on(index, SW_FAULT_SIZE, dim);
    }
    if (count == SWI_COUNT(claims))
        swi_word_claims(finding, claims, count, false);
    return true;
}

/* ---- Entry points ---- */

/* An integer tensor with no dims counts as its number, and on meta any number will do. */
static bool is_number(const sw_tensor *index, const sw_tensor *input) {
    return !swi_failed(index) && index->step->rank == 0 &&
           swi_dtypes[index->step->dtype].kind == SW_NUMBER_INT &&
           (!swi_is_meta(index) || sw_tensor_device(input) == SW_META);
}

static sw_subscripts split(brackets *parts, const sw_tensor *input, const sw_tensor *source,
                           sw_subscripts subscripts) {
    parts->operands[INPUT] = input;
    parts->operands[SOURCE] = source;
    parts->operand_count = FIRST_INDEX;
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript item = subscripts.values[i];
        sw_scalar number = {0};
        if (item.kind == SW_SUBSCRIPT_TENSOR && is_number(item.tensor, input)) {
            if (!swi_is_meta(item.tensor))
                sw_error_release(sw_item_at(NULL, item.tensor, &number));
            item = SW_AT(number.integer);
        } else if (item.kind == SW_SUBSCRIPT_TENSOR) {
            parts->operands[parts->operand_count++] = item.tensor;
            item.start = !swi_failed(item.tensor) && is_mask(item.tensor->step);
        }
        item.tensor = NULL;
        parts->written[i] = item;
    }
    return (sw_subscripts){parts->written, subscripts.count};
}

#define BRACKETS(source_flags)                                                                     \
    .operands = {{"the input"},                                                                    \
                 {"the source", SWI_OWN_DTYPE | SWI_OWN_DEVICE | (source_flags)},                  \
                 {"the index", SWI_OWN_DTYPE | SWI_OWN_DEVICE}},                                   \
    .repeated = 1, .word = word, .guess = swi_guess_nothing

sw_tensor *swi_index_by_tensors(const sw_site *site, const sw_tensor *tensor,
                                sw_subscripts subscripts) {
    static const swi_op op = {.form = "[%x]",
                              .verb = "index",
                              .traits = SWI_MOVES | SWI_GATHERS,
                              BRACKETS(SWI_OPTIONAL),
                              .plan = plan_reading,
                              .run = swi_run_selection};
    indexing *how = swi_workspace_take(sizeof *how);
    if (!how)
        return &swi_out_of_memory_tensor;
    subscripts = split(&how->parts, tensor, NULL, subscripts);
    sw_tensors operands = {how->parts.operands, how->parts.operand_count};
    swi_call call = swi_index_call(subscripts);
    call.op = &op;
    sw_tensor *result = operands.count == FIRST_INDEX ? sw_index_at(site, tensor, subscripts)
                                                      : swi_make(site, &call, operands, how);
    swi_workspace_release(how);
    return result;
}

sw_error *swi_assign_by_tensors(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                                const sw_tensor *source, const sw_scalar *value) {
    static const swi_op of_source = {.form = "[...] = source",
                                     .verb = "assign to",
                                     .traits = SWI_WRITES,
                                     BRACKETS(SWI_READ_FIRST),
                                     .plan = plan_assignment,
                                     .run = run_assignment};
    static const swi_op of_value = {.verb = "assign to",
                                    .traits = SWI_WRITES,
                                    BRACKETS(SWI_OPTIONAL),
                                    .plan = plan_assignment,
                                    .run = run_assignment};
    indexing *how = swi_workspace_take(sizeof *how);
    if (!how)
        return &swi_out_of_memory_error;
    how->value = value;
    subscripts = split(&how->parts, tensor, source, subscripts);
    sw_tensors operands = {how->parts.operands, how->parts.operand_count};
    swi_call call = swi_index_call(subscripts);
    call.op = value ? &of_value : &of_source;
    call.form = value ? "[%x] = value" : "[%x] = source";
    sw_error *error = operands.count > FIRST_INDEX ? swi_invoke(site, &call, operands, how, NULL)
                      : value ? sw_assign_scalar_at(site, tensor, subscripts, *value)
                              : sw_assign_at(site, tensor, subscripts, source);
    swi_workspace_release(how);
    return error;
}
