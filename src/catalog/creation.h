/* The adapters of creation.def and copies.def. */
#ifndef SWI_CATALOG_CREATION_H
#define SWI_CATALOG_CREATION_H

#include "catalog/adapters.h"

static inline sw_dtype range_dtype(sw_scalar start, sw_scalar end, sw_scalar step) {
    return start.kind >= SW_NUMBER_FLOAT || end.kind >= SW_NUMBER_FLOAT ||
                   step.kind >= SW_NUMBER_FLOAT
               ? SW_FLOAT32
               : SW_INT64;
}

static inline sw_dtype linspace_dtype(sw_scalar start, sw_scalar end) {
    return start.kind == SW_NUMBER_COMPLEX || end.kind == SW_NUMBER_COMPLEX ? SW_COMPLEX64
                                                                            : SW_FLOAT32;
}

/* Unless the call names a device, a copy of a tensor stays on that tensor's. */
static inline sw_device device_for(const swi_context *context, const swi_value *data) {
    return data->type == SWI_VALUE_TENSOR ? sw_tensor_device(data->tensor)
                                          : swi_default_device(context);
}

/* PyTorch's to(), which copies if it is told to or if the device changes. */
static inline sw_tensor *convert(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                                 sw_device device, sw_memory_format format, bool copy) {
    if (copy || device != sw_tensor_device(tensor))
        return sw_to_copy_at(site, tensor, dtype, device, format);
    return sw_to_at(site, tensor, dtype, format);
}

static inline sw_tensor *as_tensor(const swi_context *context, const swi_value *data,
                                   const sw_dtype *dtype, sw_device device) {
    if (data->type != SWI_VALUE_TENSOR)
        return swi_tensor_from_data(context, data, dtype, device);
    return convert(&context->site, data->tensor, dtype ? *dtype : sw_tensor_dtype(data->tensor),
                   device, SW_PRESERVE_FORMAT, data->is_copy);
}

static inline sw_tensor *load(const swi_context *context, const char *path, const char *name,
                              const sw_device *device, bool maps) {
    bool is_meta = device && *device == SW_META;
    if (name && !device && swi_names_a_device(name)) {
        is_meta = strcmp(name, "meta") == 0;
        if (is_meta || strncmp(name, "cpu", strlen("cpu")) == 0)
            name = NULL;
    }
    sw_load_mode mode = context->layouts_only || is_meta ? SW_LOAD_META
                        : maps                           ? SW_LOAD_MAP
                                                         : SW_LOAD_READ;
    sw_file *file;
    sw_error *error = sw_file_open_at(&context->site, path, mode, &file);
    if (error)
        return swi_unless_error(error, NULL);
    sw_tensor *tensor = sw_file_load_at(&context->site, file, name);
    sw_file_release(file);
    return tensor;
}

#endif
