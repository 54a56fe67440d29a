#include "ops/index/selection.h"

#include "base/blocks.h"

sw_error *swi_selection_open(swi_selection *selection, const swi_attempt *attempt,
                             const sw_tensor *tensor, const sw_layout *layout, sw_dims table_shape,
                             int first) {
    selection->attempt = attempt;
    selection->tensor = tensor;
    selection->layout = layout;
    selection->table_shape = table_shape;
    selection->table = NULL;
    selection->length = 0;
    selection->is_begun = false;
    sw_layout dense;
    sw_refusal why;
    if (!sw_layout_dense(table_shape, SW_CONTIGUOUS_FORMAT, &dense, &why))
        return swi_explain_failure(attempt, &why);
    for (int d = 0; d < layout->rank; d++) {
        bool moves = d >= first && d < first + dense.rank && dense.shape[d - first] > 1;
        selection->table_strides[d] = moves ? dense.strides[d - first] : 0;
    }
    int64_t length = sw_layout_numel(&dense), nbytes;
    if (length == 0)
        return NULL;
    if (!swi_multiply(length, sizeof(int64_t), &nbytes) ||
        !(selection->table = swi_block_allocate((size_t)nbytes, false)))
        return swi_explain_allocation(attempt, &dense, SW_INT64);
    selection->length = length;
    return NULL;
}

void swi_selection_close(swi_selection *selection) {
    if (selection->table)
        swi_block_free(selection->table, (size_t)selection->length * sizeof(int64_t));
}

int64_t swi_byte_stride(const sw_tensor *tensor, int dim) {
    const swi_step *step = tensor->step;
    if (swi_is_meta(tensor) || step->numel <= 1 || swi_step_size(step, dim) == 1)
        return 0;
    return swi_step_stride(step, dim) * swi_dtypes[step->dtype].size;
}

sw_error *swi_selection_choose(swi_selection *selection, const swi_access *indices,
                               swi_choice choice) {
    if (!selection->table || indices->storage->device == SW_META)
        return NULL;
    const swi_step *step = selection->tensor->step;
    int64_t size = step->rank ? swi_step_size(step, choice.dim) : 1, stray;
    swi_entries entries = {.lowest = choice.counts_from_end ? -size : 0,
                           .size = size,
                           .stride = swi_byte_stride(selection->tensor, choice.dim)};
    swi_loop loop = swi_loop_begin(selection->length);
    bool fits = swi_tabulate(selection->table_shape, selection->table, selection->is_begun,
                             swi_access_operand(indices), entries, &stray);
    swi_loop_end(loop);
    selection->is_begun = true;
    if (fits)
        return NULL;
    return SWI_FAIL(selection->attempt, .category = choice.category, .dims = {choice.dim},
                    .fault = step->rank ? SW_FAULT_SIZE : SW_FAULT_RANK,
                    .reason = size ? "index {0} is out of range: dim {1} has size {2}, so an index "
                                     "must be from {3} to {4}"
                                   : "index {0} is out of range: dim {1} is empty",
                    .facts = {stray, choice.dim, size, entries.lowest, size - 1});
}

sw_error *swi_check_index_device(const swi_attempt *attempt, const sw_tensor *tensor,
                                 const sw_tensor *index) {
    if (swi_is_meta(tensor) || !swi_is_meta(index))
        return NULL;
    return SWI_FAIL(attempt, .reason = "the index is a meta tensor, with no values to choose by");
}

static bool moves_elements(const swi_selection *selection) {
    return !swi_is_meta(selection->tensor) && sw_layout_numel(selection->layout) > 0;
}

static swi_operand table_operand(const swi_selection *selection) {
    return (swi_operand){(char *)selection->table, SW_INT64, selection->table_strides};
}

static void open_picked(swi_access *access, const swi_selection *selection) {
    swi_access_open(access, selection->tensor);
    swi_layout_copy(&access->layout, selection->layout);
}

void swi_selection_read_into(const swi_selection *selection, const sw_tensor *result) {
    const swi_step *step = result->step;
    swi_access from;
    open_picked(&from, selection);
    swi_operand to = {result->storage->data, step->dtype, swi_step_strides(step).values};
    swi_loop loop = swi_loop_begin(step->numel);
    swi_gather(swi_step_shape(step), to, swi_access_operand(&from), table_operand(selection));
    swi_loop_end(loop);
    swi_access_close(&from);
}

sw_tensor *swi_selection_read(const swi_selection *selection, const sw_layout *result) {
    sw_dtype dtype = selection->tensor->step->dtype;
    swi_request request = {.layout = result,
                           .dtype = dtype,
                           .device = selection->tensor->storage->device,
                           .is_copy = true};
    sw_tensor *tensor = swi_tensor_allocate(selection->attempt, request);
    if (!swi_failed(tensor) && moves_elements(selection))
        swi_selection_read_into(selection, tensor);
    return tensor;
}

static void scatter(const swi_selection *selection, swi_operand from) {
    swi_access to;
    open_picked(&to, selection);
    swi_loop loop = swi_loop_begin(sw_layout_numel(&to.layout));
    swi_scatter(swi_shape(&to.layout), swi_access_operand(&to), table_operand(selection), from);
    swi_loop_end(loop);
    swi_access_close(&to);
}

static void announce(const swi_selection *selection) {
    if (sw_layout_numel(selection->layout) > 0)
        swi_announce_write(selection->attempt, selection->tensor);
}

void swi_selection_fill(const swi_selection *selection, sw_scalar value) {
    static const int64_t still[SW_MAX_DIMS];
    sw_dtype dtype = selection->tensor->step->dtype;
    swi_element element;
    swi_scalar_store(value, &element, dtype);
    announce(selection);
    if (moves_elements(selection))
        scatter(selection, (swi_operand){element.bytes, dtype, still});
    selection->tensor->storage->writes++;
}

static void write_from(const swi_selection *selection, const sw_tensor *source, swi_fitting *fit) {
    swi_access from;
    sw_layout own;
    swi_access_open(&from, source);
    swi_layout_copy(&own, &from.layout);
    fit(&own, swi_shape(selection->layout), &from.layout);
    scatter(selection, swi_access_operand(&from));
    swi_access_close(&from);
}

sw_error *swi_selection_write(const swi_selection *selection, const sw_tensor *source,
                              swi_fitting *fit, const char *form) {
    if (moves_elements(selection)) {
        sw_error *error = swi_check_readable(selection->attempt, source);
        if (error)
            return error;
        swi_call call = {.rule = SWI_RULE_CLONE, .form = form};
        SW_AUTO sw_tensor *apart = sw_shares_memory(selection->tensor, source) == SW_OVERLAP_NO
                                       ? sw_retain(source)
                                       : swi_tensor_apply(selection->attempt->site, source, &call);
        if (swi_failed(apart))
            return sw_error_retain(apart->error);
        announce(selection);
        write_from(selection, apart, fit);
    } else {
        announce(selection);
    }
    selection->tensor->storage->writes++;
    return NULL;
}

int64_t swi_mask_count(const swi_access *mask, swi_tally *tally) {
    int64_t count = sw_layout_numel(&mask->layout);
    if (count == 0)
        return 0;
    swi_loop loop = swi_loop_begin(count);
    count = swi_count_true(swi_shape(&mask->layout), swi_access_operand(mask), tally);
    swi_loop_end(loop);
    return count;
}

void swi_mask_list(const swi_access *mask, const swi_tally *tally, const int64_t *weights,
                   int64_t *list) {
    swi_loop loop = swi_loop_begin(sw_layout_numel(&mask->layout));
    swi_list_true(swi_shape(&mask->layout), swi_access_operand(mask), tally, weights, list);
    swi_loop_end(loop);
}
