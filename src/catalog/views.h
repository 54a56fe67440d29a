/* The adapters of views.def. */
#ifndef SWI_CATALOG_VIEWS_H
#define SWI_CATALOG_VIEWS_H

#include "catalog/adapters.h"

/* PyTorch's resize_ refuses preserve_format by name, though that is what it does unasked. */
static inline sw_error *resize(const swi_context *context, const sw_site *site, sw_tensor *input,
                               sw_dims shape, const sw_memory_format *format) {
    if (format && *format == SW_PRESERVE_FORMAT)
        return swi_refuse_call(context, SW_RUNTIME_ERROR, "resize_",
                               "resize_() cannot preserve a format: leave memory_format out");
    return sw_resize__at(site, input, shape, format ? *format : SW_PRESERVE_FORMAT);
}

static inline sw_error *set_empty(const sw_site *site, sw_tensor *tensor) {
    SW_AUTO sw_tensor *empty = sw_empty_at(site, SW_DIMS(0), sw_tensor_dtype(tensor),
                                           sw_tensor_device(tensor), SW_CONTIGUOUS_FORMAT);
    return sw_set__at(site, tensor, empty);
}

static inline sw_error *as_strided_in_place(const sw_site *site, sw_tensor *tensor, sw_dims shape,
                                            sw_dims strides, int64_t offset) {
    SW_AUTO sw_tensor *view = sw_as_strided_at(site, tensor, shape, strides, offset);
    return sw_set__at(site, tensor, view);
}

#endif
