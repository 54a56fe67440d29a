/* As in PyTorch, the integers, slices and new axes make a view first, in which each tensor leaves
 * its dims whole. The tensors then choose among those dims, through a selection. */
#include "ops/index/indexing.h"

#include <stridewise/copy.h>
#include <stridewise/views.h>

#include "base/blocks.h"
#include "ops/index/rule.h"
#include "ops/index/selection.h"

typedef struct chooser {
    sw_tensor held;
    bool is_mask;
    int dim;       /* the first that it chooses in, in the input */
    int64_t count; /* of a mask's true elements */
    swi_tally tally;
} chooser;

typedef struct indexing {
    sw_tensor input;
    swi_call call;
    swi_attempt attempt;
    sw_subscript written[SWI_MAX_SUBSCRIPTS]; /* for the history, and so without the tensors */
    int count;
    chooser choosers[SW_MAX_DIMS];
    swi_pick picks[SW_MAX_DIMS];
    uint64_t new_axes; /* of the view, that None made */
    sw_layout view;
    swi_picked picked;
} indexing;

static bool is_mask(const sw_tensor *index) {
    return index->step->dtype == SW_BOOL || index->step->dtype == SW_UINT8;
}

/* An integer tensor with no dims counts as its number, and on meta any number will do. */
static sw_subscript simplified(sw_subscript item, bool on_meta) {
    const sw_tensor *index = item.tensor;
    if (item.kind != SW_SUBSCRIPT_TENSOR || swi_failed(index) || index->step->rank > 0 ||
        (swi_is_meta(index) && !on_meta) || swi_dtypes[index->step->dtype].kind != SW_NUMBER_INT)
        return item;
    sw_scalar number = {0};
    if (!swi_is_meta(index))
        sw_error_release(sw_item_at(NULL, index, &number));
    return SW_AT(number.integer);
}

static sw_subscripts simplify(const sw_tensor *tensor, sw_subscripts subscripts,
                              sw_subscript *items) {
    for (size_t i = 0; i < subscripts.count; i++)
        items[i] = simplified(subscripts.values[i], sw_tensor_device(tensor) == SW_META);
    return (sw_subscripts){items, subscripts.count};
}

static void begin(indexing *job, const sw_site *site, const sw_tensor *tensor,
                  sw_subscripts subscripts, const char *form, const char *verb) {
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript item = subscripts.values[i];
        if (item.kind == SW_SUBSCRIPT_TENSOR)
            item.start = !swi_failed(item.tensor) && is_mask(item.tensor);
        item.tensor = NULL;
        job->written[i] = item;
    }
    job->call = (swi_call){.rule = SWI_RULE_COMPUTE,
                           .form = form,
                           .verb = verb,
                           .extra = job->written,
                           .extra_size = subscripts.count * sizeof(sw_subscript)};
    job->attempt = swi_attempt_on(site, &job->call, tensor);
    job->count = 0;
    swi_hold(&job->input, tensor);
}

static void end(indexing *job) {
    for (int k = 0; k < job->count; k++)
        swi_let_go(&job->choosers[k].held);
    swi_let_go(&job->input);
}

static int width_of(const sw_subscript *item) {
    if (item->kind == SW_SUBSCRIPT_TENSOR)
        return is_mask(item->tensor) ? item->tensor->step->rank : 1;
    return item->kind == SW_SUBSCRIPT_INTEGER || item->kind == SW_SUBSCRIPT_SLICE;
}

static sw_error *check_tensors(const indexing *job, sw_subscripts subscripts, int *named) {
    *named = 0;
    for (size_t i = 0; i < subscripts.count; i++) {
        const sw_tensor *index = subscripts.values[i].tensor;
        if (subscripts.values[i].kind == SW_SUBSCRIPT_TENSOR) {
            if (swi_failed(index))
                return swi_error_of(&job->attempt, index);
            sw_dtype dtype = index->step->dtype;
            if (!is_mask(index) && dtype != SW_INT64 && dtype != SW_INT32)
                return SWI_FAIL(&job->attempt, .category = SW_INDEX_ERROR, .facts = {dtype},
                                .reason = "an index tensor is of int64 or int32, or a mask of "
                                          "bool, and this one is of {0:dtype}");
            sw_error *error = swi_check_index_device(&job->attempt, &job->input, index);
            if (error)
                return error;
        }
        *named += width_of(&subscripts.values[i]);
    }
    if (*named <= job->input.step->rank)
        return NULL;
    return SWI_FAIL(&job->attempt, .category = SW_INDEX_ERROR, .fault = SW_FAULT_RANK,
                    .reason = "it has {0 dim}, and the brackets index {1}",
                    .facts = {job->input.step->rank, *named});
}

/* Makes the view, in which a mask with no dims has a new axis to choose in. */
static sw_error *take_view(indexing *job, sw_subscripts subscripts, int named) {
    sw_subscript plain[SWI_MAX_SUBSCRIPTS + SW_MAX_DIMS];
    size_t count = 0;
    for (size_t i = 0; i < subscripts.count; i++) {
        const sw_subscript *item = &subscripts.values[i];
        int width = item->kind == SW_SUBSCRIPT_TENSOR ? width_of(item) : -1;
        if (width <= 0)
            plain[count++] = width ? *item : SW_NEW_AXIS;
        while (width-- > 0)
            plain[count++] = SW_ALL;
    }
    sw_layout in;
    sw_refusal why;
    swi_step_layout(job->input.step, &in);
    if (!sw_layout_index(&in, (sw_subscripts){plain, count}, &job->view, &why))
        return swi_explain_failure(&job->attempt, &why);
    int dim = 0, view_dim = 0, unnamed = in.rank - named;
    job->new_axes = 0;
    for (size_t i = 0; i < subscripts.count; i++) {
        const sw_subscript *item = &subscripts.values[i];
        bool is_tensor = item->kind == SW_SUBSCRIPT_TENSOR;
        int taken = is_tensor ? width_of(item) : swi_subscript_width(item->kind, &unnamed);
        int given = item->kind == SW_SUBSCRIPT_ELLIPSIS  ? taken
                    : item->kind == SW_SUBSCRIPT_INTEGER ? 0
                                                         : (int)swi_max(taken, 1);
        if (is_tensor) {
            chooser *next = &job->choosers[job->count];
            swi_hold(&next->held, item->tensor);
            next->is_mask = is_mask(item->tensor);
            next->dim = dim;
            job->picks[job->count++] = (swi_pick){
                .dim = view_dim, .width = given, .is_narrow = next->held.step->dtype == SW_INT32};
        }
        for (int d = dim; d < dim + taken && (is_tensor || !given); d++)
            job->call.dropped |= (uint64_t)1 << d;
        if (item->kind == SW_SUBSCRIPT_NEW_AXIS)
            job->new_axes |= (uint64_t)1 << view_dim;
        dim += taken;
        view_dim += given;
    }
    return NULL;
}

/* With `may_guess`, a mask on meta is taken to have one true element. */
static sw_error *count_mask(const indexing *job, chooser *mask, bool may_guess) {
    const swi_step *step = mask->held.step;
    for (int d = 0; d < step->rank; d++) {
        int64_t size = swi_step_size(job->input.step, mask->dim + d);
        if (swi_step_size(step, d) != size)
            return SWI_FAIL(&job->attempt, .category = SW_INDEX_ERROR, .kind = SW_SIZE_MISMATCH,
                            .fault = SW_FAULT_SIZE, .dims = {mask->dim + d},
                            .reason =
                                "dim {0} has size {1}, and meets the mask's dim {2} of size {3}",
                            .facts = {mask->dim + d, size, d, swi_step_size(step, d)});
    }
    mask->count = step->numel > 0;
    if (swi_is_meta(&mask->held))
        return may_guess ? NULL
                         : SWI_FAIL(&job->attempt, .reason = "the shape of what a mask selects "
                                                             "depends on its values, and a meta "
                                                             "tensor has none");
    swi_access access;
    swi_access_open(&access, &mask->held);
    mask->count = swi_mask_count(&access, &mask->tally);
    swi_access_close(&access);
    return NULL;
}

/* The dims of the result that owe nothing to the input: the tensors' own, and None's. */
static uint64_t fresh_dims(const indexing *job) {
    uint64_t fresh = 0;
    for (int d = 0; d < job->picked.rank; d++)
        fresh |= (uint64_t)1 << (job->picked.first + d);
    for (int d = 0, k = 0, place = 0; d < job->view.rank; d++) {
        if (k < job->count && d == job->picks[k].dim) {
            d += job->picks[k++].width - 1;
            continue;
        }
        int shift = place >= job->picked.first ? job->picked.rank : 0;
        fresh |= (job->new_axes >> d & 1) << (place++ + shift);
    }
    return fresh;
}

static sw_error *plan(indexing *job, sw_subscripts subscripts, bool may_guess) {
    static const int64_t unit = 1;
    int named;
    sw_error *error = check_tensors(job, subscripts, &named);
    if (!error)
        error = take_view(job, subscripts, named);
    for (int k = 0; k < job->count && !error; k++) {
        chooser *next = &job->choosers[k];
        const swi_step *step = next->held.step;
        job->picks[k].shape = next->is_mask ? sw_dims_of(&next->count, 1) : swi_step_shape(step);
        job->picks[k].strides = next->is_mask ? sw_dims_of(&unit, 1) : swi_step_strides(step);
        error = next->is_mask ? count_mask(job, next, may_guess) : NULL;
    }
    sw_refusal why;
    if (!error && !swi_layout_pick(&job->view, job->picks, job->count, &job->picked, &why))
        error = swi_explain_failure(&job->attempt, &why);
    if (!error)
        job->call.fresh = fresh_dims(job);
    return error;
}

/* A mask's offsets run along the table's last dim. */
static sw_error *choose_by_mask(swi_selection *selection, const chooser *mask) {
    if (!selection->table || swi_is_meta(selection->tensor))
        return NULL;
    bool is_whole_table = !selection->is_begun && mask->count == selection->length;
    size_t nbytes = (size_t)mask->count * sizeof(int64_t);
    int64_t *list = is_whole_table ? selection->table : swi_block_allocate(nbytes, false);
    if (!list)
        return &swi_out_of_memory_error;
    int64_t weights[SW_MAX_DIMS];
    for (int d = 0; d < mask->held.step->rank; d++)
        weights[d] = swi_byte_stride(selection->tensor, mask->dim + d);
    swi_access access;
    swi_access_open(&access, &mask->held);
    swi_mask_list(&access, &mask->tally, weights, list);
    swi_access_close(&access);
    if (!is_whole_table) {
        for (int64_t start = 0; start < selection->length; start += mask->count)
            for (int64_t i = 0, *row = selection->table + start; i < mask->count; i++)
                row[i] = (selection->is_begun ? row[i] : 0) + list[i];
        swi_block_free(list, nbytes);
    }
    selection->is_begun = true;
    return NULL;
}

static void broadcast(const sw_layout *source, sw_dims shape, sw_layout *out) {
    sw_layout_expand(source, shape, out, NULL);
}

static sw_error *choose_by_indices(swi_selection *selection, const chooser *indices) {
    swi_access access;
    sw_layout own;
    swi_access_open(&access, &indices->held);
    swi_layout_copy(&own, &access.layout);
    broadcast(&own, selection->table_shape, &access.layout);
    sw_error *error = swi_selection_choose(
        selection, &access,
        (swi_choice){.dim = indices->dim, .counts_from_end = true, .category = SW_INDEX_ERROR});
    swi_access_close(&access);
    return error;
}

/* As in PyTorch, an empty result is made without a look at the indices, unless they would have to
 * choose in an empty dim. */
static bool needs_table(const indexing *job) {
    for (int k = 0; k < job->count; k++)
        if (job->view.shape[job->picks[k].dim] == 0)
            return true;
    bool has_values = false;
    for (int k = 0; k < job->count; k++)
        has_values |= !swi_is_meta(&job->choosers[k].held);
    return has_values && sw_layout_numel(&job->picked.result) > 0;
}

static sw_error *select_elements(const indexing *job, swi_selection *selection) {
    const swi_picked *picked = &job->picked;
    static const int64_t none = 0;
    sw_dims shape = needs_table(job)
                        ? sw_dims_of(picked->source.shape + picked->first, (size_t)picked->rank)
                        : sw_dims_of(&none, 1);
    sw_error *error = swi_selection_open(selection, &job->attempt, &job->input, &picked->source,
                                         shape, picked->first);
    for (int k = 0; k < job->count && selection->table && !error; k++)
        error = job->choosers[k].is_mask ? choose_by_mask(selection, &job->choosers[k])
                                         : choose_by_indices(selection, &job->choosers[k]);
    return error;
}

sw_tensor *swi_index_by_tensors(const sw_site *site, const sw_tensor *tensor,
                                sw_subscripts subscripts) {
    sw_subscript items[SWI_MAX_SUBSCRIPTS];
    subscripts = simplify(tensor, subscripts, items);
    if (!swi_has_index_tensor(subscripts))
        return sw_index_at(site, tensor, subscripts);
    indexing job;
    begin(&job, site, tensor, subscripts, "[%x]", "index");
    sw_error *error =
        swi_failed(tensor) ? swi_error_of(&job.attempt, tensor) : plan(&job, subscripts, false);
    sw_tensor *result = NULL;
    if (!error) {
        swi_selection selection;
        if (!(error = select_elements(&job, &selection)))
            result = swi_selection_read(&selection, &job.picked.result);
        swi_selection_close(&selection);
    }
    if (!error && !swi_failed(result) && swi_is_watched(result))
        swi_note_copy(&result->storage->notes, result->step, &job.input.storage->notes,
                      job.input.storage->writes);
    end(&job);
    return error ? swi_tensor_failing(error) : result;
}

/* The error names the shape that was selected, for which a meta tensor stands in. */
static sw_error *refuse_misfit(const indexing *job, const sw_tensor *source) {
    SW_AUTO sw_tensor *part =
        swi_tensor_allocate(&job->attempt, (swi_request){.layout = &job->picked.result,
                                                         .dtype = job->input.step->dtype,
                                                         .device = SW_META});
    swi_attempt attempt = swi_attempt_on(job->attempt.site, &job->call, part);
    return swi_failed(part) ? swi_error_of(&attempt, part)
                            : swi_explain_misfit(&attempt, source->step, "source", "");
}

/* As in PyTorch, the source is converted only if it is one number that goes through one mask. */
static sw_error *write_source(const indexing *job, const sw_tensor *whole) {
    const sw_site *site = job->attempt.site;
    const sw_layout *selected = &job->picked.result;
    sw_dtype dtype = job->input.step->dtype;
    SW_AUTO sw_tensor *trimmed = swi_without_leading_ones(site, whole, selected->rank);
    if (swi_failed(trimmed))
        return swi_error_of(&job->attempt, trimmed);
    sw_layout own, wide;
    swi_step_layout(trimmed->step, &own);
    if (!sw_layout_expand(&own, swi_shape(selected), &wide, NULL))
        return refuse_misfit(job, trimmed);
    bool is_fill = trimmed->step->numel == 1;
    if (trimmed->step->dtype != dtype && !(is_fill && job->count == 1 && job->choosers[0].is_mask))
        return SWI_FAIL(&job->attempt, .facts = {trimmed->step->dtype, dtype},
                        .reason = "the source is of {0:dtype}, and an assignment through an index "
                                  "tensor does not convert it: use source.to(torch.{1:dtype})");
    sw_error *error = is_fill ? NULL : swi_check_unaliased_part(&job->attempt, &job->view);
    if (error)
        return error;
    SW_AUTO sw_tensor *source = sw_to_at(site, trimmed, dtype, SW_PRESERVE_FORMAT);
    if (swi_failed(source))
        return swi_error_of(&job->attempt, source);
    swi_selection selection;
    if (!(error = select_elements(job, &selection)))
        error = swi_selection_write(&selection, source, broadcast, "[...] = source");
    swi_selection_close(&selection);
    return error;
}

static sw_error *write_value(const indexing *job, sw_scalar value) {
    sw_error *error =
        swi_check_scalar(&job->attempt, value, job->input.step->dtype, SWI_OVERFLOW_BELOW_32_BITS);
    if (error)
        return error;
    swi_selection selection;
    if (!(error = select_elements(job, &selection)))
        swi_selection_fill(&selection, value);
    swi_selection_close(&selection);
    return error;
}

sw_error *swi_assign_by_tensors(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                                const sw_tensor *source, const sw_scalar *value) {
    sw_subscript items[SWI_MAX_SUBSCRIPTS];
    subscripts = simplify(tensor, subscripts, items);
    if (!swi_has_index_tensor(subscripts))
        return value ? sw_assign_scalar_at(site, tensor, subscripts, *value)
                     : sw_assign_at(site, tensor, subscripts, source);
    indexing job;
    sw_tensor held;
    begin(&job, site, tensor, subscripts, value ? "[%x] = value" : "[%x] = source", "assign to");
    swi_hold(&held, source);
    sw_error *error = swi_check_writable(&job.attempt, tensor);
    if (!error && !value && swi_failed(source))
        error = swi_error_of(&job.attempt, source);
    if (!error)
        error = plan(&job, subscripts, value || sw_numel(source) == 1);
    if (!error)
        error = value ? write_value(&job, *value) : write_source(&job, &held);
    swi_let_go(&held);
    end(&job);
    return error;
}
