/* index_select, gather, scatter and nonzero. */
#include <stridewise/copy.h>
#include <stridewise/gather.h>

#include "ops/index/gather.h"

#include "ops/index/rule.h"
#include "ops/index/selection.h"

/* A call that chooses in one dim by one index tensor. */
typedef struct lookup {
    swi_attempt attempt;
    sw_tensor input, index;
    int dim;
    sw_layout layout; /* of the selection */
} lookup;

/* End it even if this fails. As in PyTorch, the dtype of an empty index may go unchecked. */
static sw_error *begin(lookup *job, swi_attempt attempt, const sw_tensor *tensor, int64_t dim,
                       const sw_tensor *index, bool checks_empty) {
    job->attempt = attempt;
    job->dim = 0;
    swi_hold(&job->input, tensor);
    swi_hold(&job->index, index);
    if (swi_failed(tensor) || swi_failed(index))
        return swi_error_of(&attempt, swi_failed(tensor) ? tensor : index);
    sw_refusal why;
    if (!swi_wrap_dim(dim, tensor->step->rank, &job->dim, &why))
        return swi_explain_failure(&attempt, &why);
    sw_dtype dtype = index->step->dtype;
    if (dtype != SW_INT64 && dtype != SW_INT32 && (checks_empty || index->step->numel > 0))
        return SWI_FAIL(&attempt, .reason = "the index must be of int64 or int32, not {0:dtype}",
                        .facts = {dtype});
    return swi_check_index_device(&attempt, tensor, index);
}

static void end(lookup *job) {
    swi_let_go(&job->index);
    swi_let_go(&job->input);
}

/* The table lies along the selection's dims from `first` on. It holds once what an expanded index
 * repeats. Close the selection even if this fails. */
static sw_error *select_by_index(const lookup *job, swi_selection *selection, int first,
                                 sw_category category) {
    static const int64_t none = 0;
    swi_access indices;
    swi_access_open(&indices, &job->index);
    for (int d = 0; d < indices.layout.rank; d++)
        if (indices.layout.strides[d] == 0)
            indices.layout.shape[d] = swi_min(indices.layout.shape[d], 1);
    sw_dims shape = swi_is_meta(&job->index) ? sw_dims_of(&none, 1) : swi_shape(&indices.layout);
    sw_error *error =
        swi_selection_open(selection, &job->attempt, &job->input, &job->layout, shape, first);
    if (!error)
        error = swi_selection_choose(
            selection, &indices,
            (swi_choice){.dim = job->dim, .counts_from_end = false, .category = category});
    swi_access_close(&indices);
    return error;
}

static sw_tensor *read_selection(const lookup *job, int first, sw_category category) {
    sw_layout dense;
    sw_refusal why;
    if (!sw_layout_dense(swi_shape(&job->layout), SW_CONTIGUOUS_FORMAT, &dense, &why))
        return swi_tensor_failing(swi_explain_failure(&job->attempt, &why));
    swi_selection selection;
    sw_error *error = select_by_index(job, &selection, first, category);
    sw_tensor *result = error ? swi_tensor_failing(error) : swi_selection_read(&selection, &dense);
    swi_selection_close(&selection);
    return result;
}

static sw_error *shape_index_select(lookup *job) {
    const swi_step *index = job->index.step;
    swi_step_layout(job->input.step, &job->layout);
    if (index->rank > 1)
        return SWI_FAIL(&job->attempt, .category = SW_INDEX_ERROR, .facts = {index->rank},
                        .reason = "the index must be a vector, and it has {0} dims");
    if (job->layout.rank == 0 && index->numel != 1)
        return SWI_FAIL(&job->attempt, .fault = SW_FAULT_RANK, .facts = {index->numel},
                        .reason = "it is one number, so it takes one index, not {0}");
    job->layout.shape[job->dim] = index->numel;
    job->layout.strides[job->dim] = 0;
    return NULL;
}

sw_tensor *swi_select_entries(swi_attempt attempt, const sw_tensor *tensor, int64_t dim,
                              const sw_tensor *index) {
    lookup job;
    sw_error *error = begin(&job, attempt, tensor, dim, index, true);
    if (!error)
        error = shape_index_select(&job);
    /* PyTorch has several loops for this, which differ in the class that they raise. */
    bool is_runtime_error = job.dim == 1 || (sw_dim(tensor) > 1 && sw_numel(tensor) == 0);
    sw_tensor *result =
        error ? swi_tensor_failing(error)
              : read_selection(&job, job.dim, is_runtime_error ? SW_RUNTIME_ERROR : SW_INDEX_ERROR);
    end(&job);
    return result;
}

sw_tensor *sw_index_select_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                              const sw_tensor *index) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = "index_select(%a, index)",
                     .verb = "select from",
                     .numbers = {dim}};
    return swi_select_entries(swi_attempt_on(site, &call, tensor), tensor, dim, index);
}

/* As in PyTorch, an empty index may have any shape. */
static sw_error *shape_under_index(lookup *job) {
    sw_layout in;
    sw_refusal why;
    if (job->index.step->numel == 0) {
        swi_step_layout(job->index.step, &job->layout);
        return NULL;
    }
    swi_step_layout(job->input.step, &in);
    return swi_layout_under_index(&in, job->dim, swi_step_shape(job->index.step), &job->layout,
                                  &why)
               ? NULL
               : swi_explain_failure(&job->attempt, &why);
}

sw_tensor *sw_gather_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                        const sw_tensor *index) {
    bool keeps_dims = sw_dim(tensor) == sw_dim(index);
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = "gather(%a, index)",
                     .verb = "gather from",
                     .numbers = {dim},
                     .fresh = keeps_dims ? 0 : UINT64_MAX};
    lookup job;
    sw_error *error = begin(&job, swi_attempt_on(site, &call, tensor), tensor, dim, index, false);
    if (!error)
        error = shape_under_index(&job);
    sw_tensor *result =
        error ? swi_tensor_failing(error) : read_selection(&job, 0, SW_RUNTIME_ERROR);
    end(&job);
    return result;
}

static void cut_to(const sw_layout *source, sw_dims shape, sw_layout *out) {
    swi_layout_under_index(source, -1, shape, out, NULL);
}

static sw_error *check_source(const lookup *job, const sw_tensor *source) {
    if (source->step->dtype != job->input.step->dtype)
        return SWI_FAIL(&job->attempt, .facts = {source->step->dtype, job->input.step->dtype},
                        .reason = "the source is of {0:dtype}, and scatter does not convert it: "
                                  "use source.to(torch.{1:dtype})");
    sw_layout own, cut;
    sw_refusal why;
    swi_step_layout(source->step, &own);
    if (job->index.step->numel == 0 ||
        swi_layout_under_index(&own, -1, swi_step_shape(job->index.step), &cut, &why))
        return NULL;
    why.fault = SW_FAULT_ARGUMENTS; /* the input is not to blame */
    return swi_explain_failure(&job->attempt, &why);
}

/* Writes `*value`, or if that is NULL, `source`. */
static sw_error *write_selection(lookup *job, const sw_tensor *source, const sw_scalar *value) {
    sw_error *error = swi_check_writable(&job->attempt, &job->input);
    if (!error)
        error = shape_under_index(job);
    if (!error && !value)
        error = check_source(job, source);
    if (!error && value && job->index.step->numel > 0)
        error =
            swi_check_scalar(&job->attempt, *value, job->input.step->dtype, SWI_OVERFLOW_REFUSED);
    if (!error)
        error = swi_check_unaliased(&job->attempt);
    if (error || job->index.step->numel == 0)
        return error;
    swi_selection selection;
    error = select_by_index(job, &selection, 0, SW_RUNTIME_ERROR);
    if (!error && value)
        swi_selection_fill(&selection, *value);
    else if (!error)
        error = swi_selection_write(&selection, source, cut_to, "scatter_(...)");
    swi_selection_close(&selection);
    return error;
}

static sw_error *scatter_into(swi_attempt attempt, sw_tensor *tensor, const sw_tensor *index,
                              const sw_tensor *source, const sw_scalar *value) {
    lookup job;
    sw_tensor held;
    swi_hold(&held, source);
    sw_error *error = begin(&job, attempt, tensor, attempt.call->numbers[0], index, false);
    if (!error && !value && swi_failed(source))
        error = swi_error_of(&attempt, source);
    if (!error)
        error = write_selection(&job, &held, value);
    end(&job);
    swi_let_go(&held);
    return error;
}

sw_error *sw_scatter__at(const sw_site *site, sw_tensor *tensor, int64_t dim,
                         const sw_tensor *index, const sw_tensor *source) {
    swi_call call = {.rule = SWI_RULE_NONE,
                     .form = "scatter_(%a, index, source)",
                     .verb = "scatter into",
                     .numbers = {dim}};
    return scatter_into(swi_attempt_on(site, &call, tensor), tensor, index, source, NULL);
}

sw_error *sw_scatter_scalar__at(const sw_site *site, sw_tensor *tensor, int64_t dim,
                                const sw_tensor *index, sw_scalar value) {
    swi_call call = {.rule = SWI_RULE_NONE,
                     .form = "scatter_(%a, index, %v)",
                     .verb = "scatter into",
                     .numbers = {dim},
                     .extra = &value,
                     .extra_size = sizeof value};
    return scatter_into(swi_attempt_on(site, &call, tensor), tensor, index, NULL, &value);
}

static sw_tensor *scatter_into_copy(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                    const sw_tensor *index, const sw_tensor *source,
                                    const sw_scalar *value) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = value ? "scatter(%a, index, value)" : "scatter(%a, index, source)",
                     .verb = "scatter into",
                     .numbers = {dim}};
    swi_call copy = {.rule = SWI_RULE_CLONE,
                     .form = "scatter(...)",
                     .verb = call.verb,
                     .numbers = {SW_CONTIGUOUS_FORMAT}};
    sw_tensor *result = swi_tensor_apply_to_compute(site, tensor, &copy, sw_tensor_dtype(tensor));
    sw_error *error =
        scatter_into(swi_attempt_on(site, &call, result), result, index, source, value);
    if (!error)
        return result;
    sw_release(result);
    return swi_tensor_failing(error);
}

sw_tensor *sw_scatter_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                         const sw_tensor *index, const sw_tensor *source) {
    return scatter_into_copy(site, tensor, dim, index, source, NULL);
}

sw_tensor *sw_scatter_scalar_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                const sw_tensor *index, sw_scalar value) {
    return scatter_into_copy(site, tensor, dim, index, NULL, &value);
}

/* As in PyTorch, the result is column-major, so that each dim's indices are adjacent. */
static sw_tensor *list_nonzero(const swi_attempt *attempt, const swi_access *mask) {
    swi_tally tally;
    int64_t count = swi_mask_count(mask, &tally), weights[SW_MAX_DIMS] = {0};
    sw_layout layout;
    swi_layout_begin(&layout, 0);
    swi_layout_push(&layout, count, 1);
    swi_layout_push(&layout, mask->layout.rank, count);
    sw_tensor *result = swi_tensor_allocate(
        attempt, (swi_request){.layout = &layout, .dtype = SW_INT64, .device = SW_CPU});
    for (int d = 0; d < mask->layout.rank && count > 0 && !swi_failed(result); d++) {
        weights[d] = 1;
        swi_mask_list(mask, &tally, weights, (int64_t *)result->storage->data + d * count);
        weights[d] = 0;
    }
    return result;
}

sw_tensor *sw_nonzero_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {
        .rule = SWI_RULE_REPLACE, .form = "nonzero()", .verb = "list the nonzero elements of"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    if (swi_is_meta(tensor))
        return swi_tensor_failing(SWI_FAIL(&attempt, .reason = "the shape of the result depends on "
                                                               "the values, and a meta tensor has "
                                                               "none"));
    if (!swi_is_computable(tensor->step->dtype))
        return swi_tensor_failing(SWI_FAIL(&attempt, .reason = "its dtype is only for storage"));
    swi_call test = {.rule = SWI_RULE_TO,
                     .form = call.form,
                     .verb = call.verb,
                     .numbers = {SW_BOOL, SW_CONTIGUOUS_FORMAT}};
    sw_dtype dtype = tensor->step->dtype;
    sw_tensor held;
    swi_hold(&held, tensor);
    sw_tensor *mask = dtype == SW_BOOL || dtype == SW_UINT8 || dtype == SW_INT8
                          ? sw_retain(&held)
                          : swi_tensor_apply_to_compute(site, tensor, &test, SW_BOOL);
    sw_tensor *result = mask;
    if (!swi_failed(mask)) {
        swi_access access;
        swi_access_open(&access, mask);
        result = list_nonzero(&attempt, &access);
        swi_access_close(&access);
        sw_release(mask);
    }
    swi_let_go(&held);
    return result;
}
