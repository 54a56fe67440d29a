/* Questions about a tensor's layout and memory. */
#include "tensor/access.h"

int sw_dim(const sw_tensor *tensor) {
    return swi_failed(tensor) ? 0 : tensor->step->rank;
}

int64_t sw_numel(const sw_tensor *tensor) {
    return swi_failed(tensor) ? 0 : tensor->step->numel;
}

int64_t sw_storage_offset(const sw_tensor *tensor) {
    return swi_failed(tensor) ? 0 : tensor->step->offset;
}

sw_dims sw_shape(const sw_tensor *tensor) {
    return swi_failed(tensor) ? SW_NO_DIMS : swi_step_shape(tensor->step);
}

sw_dims sw_strides(const sw_tensor *tensor) {
    return swi_failed(tensor) ? SW_NO_DIMS : swi_step_strides(tensor->step);
}

static sw_error *read_dim(const sw_site *site, const sw_tensor *tensor, const char *form,
                          sw_dims list, int64_t dim, int64_t *result) {
    swi_call call = {.form = form, .verb = "look up a dim of", .numbers = {dim}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_error_of(&attempt, tensor);
    if (!result)
        return swi_explain_null(&attempt, "place for the result");
    int wrapped;
    sw_refusal why;
    if (!swi_wrap_real_dim(dim, tensor->step->rank, &wrapped, &why))
        return swi_explain_failure(&attempt, &why);
    *result = list.values[wrapped];
    return NULL;
}

sw_error *sw_size_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, int64_t *size) {
    return read_dim(site, tensor, "size(%a)", sw_shape(tensor), dim, size);
}

sw_error *sw_stride_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, int64_t *stride) {
    return read_dim(site, tensor, "stride(%a)", sw_strides(tensor), dim, stride);
}

void sw_tensor_layout(const sw_tensor *tensor, sw_layout *layout) {
    if (layout && swi_failed(tensor))
        swi_layout_begin(layout, 0);
    else if (layout)
        swi_step_layout(tensor->step, layout);
}

sw_dtype sw_tensor_dtype(const sw_tensor *tensor) {
    return swi_failed(tensor) ? SW_BOOL : tensor->step->dtype;
}

sw_device sw_tensor_device(const sw_tensor *tensor) {
    return sw_storage_device(sw_tensor_storage(tensor));
}

bool sw_is_contiguous(const sw_tensor *tensor, sw_memory_format format) {
    sw_layout layout;
    sw_tensor_layout(tensor, &layout);
    return !swi_failed(tensor) && sw_layout_is_contiguous(&layout, format);
}

const sw_storage *sw_tensor_storage(const sw_tensor *tensor) {
    return swi_failed(tensor) ? NULL : tensor->storage;
}

void *sw_data_ptr(const sw_tensor *tensor) {
    if (sw_numel(tensor) == 0 || swi_is_meta(tensor))
        return NULL;
    if (tensor->storage->notes)
        swi_note_read(&tensor->storage->notes);
    return tensor->storage->data + tensor->step->offset * swi_dtypes[tensor->step->dtype].size;
}

bool sw_shares_storage(const sw_tensor *a, const sw_tensor *b) {
    return !swi_failed(a) && !swi_failed(b) && a->storage == b->storage;
}

sw_overlap sw_shares_memory(const sw_tensor *a, const sw_tensor *b) {
    if (swi_failed(a) || swi_failed(b))
        return SW_OVERLAP_NO;
    return swi_step_overlap(a->step, a->storage, b->step, b->storage);
}
