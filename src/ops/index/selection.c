#include "ops/index/selection.h"

bool swi_selection_begin(swi_job *job, swi_selection *selection, int operand, sw_dims table_shape,
                         int first) {
    sw_layout *table = &selection->table_layout;
    if (!sw_layout_dense(table_shape, SW_CONTIGUOUS_FORMAT, table, &job->refusal.why))
        return false;
    for (int d = 0; d < selection->layout.rank; d++) {
        bool moves = d >= first && d < first + table->rank && table->shape[d - first] > 1;
        selection->table_strides[d] = moves ? table->strides[d - first] : 0;
    }
    selection->operand = operand;
    selection->strides = swi_step_strides(job->steps[operand]).values;
    selection->is_begun = false;
    selection->length = sw_layout_numel(table);
    selection->table = (int64_t *)swi_scratch_take(&job->scratch, selection->length, 1, SW_INT64);
    return !job->scratch.failed ||
           swi_passes(job, swi_explain_allocation(&job->attempt, table, SW_INT64));
}

int64_t swi_selection_stride(const swi_job *job, const swi_selection *selection, int dim) {
    const swi_step *step = job->steps[selection->operand];
    if (job->device == SW_META || step->numel <= 1 || swi_step_size(step, dim) == 1)
        return 0;
    return selection->strides[dim] * swi_dtypes[step->dtype].size;
}

bool swi_selection_choose(swi_job *job, swi_selection *selection, int indices, swi_choice choice) {
    if (!selection->table || !swi_has_values(job, indices))
        return true;
    const swi_step *step = job->steps[selection->operand];
    const sw_layout *table = &selection->table_layout;
    int64_t size = step->rank ? swi_step_size(step, choice.dim) : 1, stray, strides[SW_MAX_DIMS];
    swi_index_range entries = {.lowest = choice.counts_from_end ? -size : 0,
                               .size = size,
                               .stride = swi_selection_stride(job, selection, choice.dim)};
    swi_interruptible loop;
    swi_interruptible_begin(&loop, selection->length);
    bool fits = swi_tabulate_offsets(swi_shape(table), selection->table, selection->is_begun,
                                     swi_stretched_elements(job, indices, table->rank, strides),
                                     entries, &stray);
    if (!swi_passes(job, swi_interruptible_end(&loop)))
        return false;
    selection->is_begun = true;
    if (fits)
        return true;
    swi_lookup lookup = {.kind = choice.counts_from_end ? SW_LOOKUP_SUBSCRIPT : SW_LOOKUP_ENTRIES,
                         .dim = choice.dim,
                         .size = size};
    sw_error draft;
    swi_error_begin(&draft, &job->attempt, choice.category, SW_INDEX_OUT_OF_RANGE);
    swi_word_indices(&draft.finding, job, selection->operand, indices, lookup);
    return swi_passes(job, swi_certain(swi_error_finish(&draft)));
}

void swi_guess_nothing(swi_search search) {
    (void)search;
}

bool swi_check_index_device(swi_job *job, int index) {
    return job->device == SW_META || swi_has_values(job, index) ||
           swi_refuse_meta(job, "the index is a meta tensor, with no values to choose by");
}

static swi_operand table_operand(const swi_selection *selection) {
    return (swi_operand){(char *)selection->table, SW_INT64, selection->table_strides};
}

static swi_operand chosen(const swi_selection *selection, char *data, sw_dtype dtype) {
    return (swi_operand){data + selection->layout.offset * swi_dtypes[dtype].size, dtype,
                         selection->layout.strides};
}

bool swi_run_selection(swi_job *job, const swi_operand *out) {
    const swi_selection *selection = job->settings;
    swi_gather(swi_shape(&job->results->layout), *out,
               chosen(selection, job->storages[selection->operand]->data, out->dtype),
               table_operand(selection));
    return true;
}

void swi_selection_write(const swi_selection *selection, char *data, swi_operand from) {
    swi_scatter(swi_shape(&selection->layout), chosen(selection, data, from.dtype),
                table_operand(selection), from);
}

bool swi_count_mask(swi_job *job, sw_dims shape, swi_operand mask, swi_mask_counts *counts,
                    int64_t *total) {
    int64_t count;
    swi_count_elements(shape, &count);
    swi_interruptible loop;
    swi_interruptible_begin(&loop, count);
    *total = count ? swi_count_true(shape, mask, counts) : 0;
    return swi_passes(job, swi_interruptible_end(&loop));
}
