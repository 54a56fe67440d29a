#include "catalog/adapters.h"

#include <string.h>

#include "catalog/bind.h"
#include "catalog/data.h"

sw_tensor *swi_reshape(const sw_site *site, const sw_tensor *tensor, sw_dims shape,
                       const swi_argument *copy) {
    if (!copy->given)
        return sw_reshape_at(site, tensor, shape);
    sw_site spelt = *site;
    spelt.spelling = copy->integer ? "reshape(..., copy=True)" : "reshape(..., copy=False)";
    if (!copy->integer)
        return sw_view_at(&spelt, tensor, shape);
    SW_AUTO sw_tensor *reshaped = sw_reshape_at(&spelt, tensor, shape);
    return sw_shares_storage(reshaped, tensor) ? sw_clone_at(&spelt, reshaped, SW_CONTIGUOUS_FORMAT)
                                               : sw_retain(reshaped);
}

sw_tensor *swi_ravel(const sw_site *site, const sw_tensor *tensor) {
    SW_AUTO sw_tensor *flat = sw_reshape_at(site, tensor, SW_DIMS(-1));
    return sw_contiguous_at(site, flat, SW_CONTIGUOUS_FORMAT);
}

sw_tensor *swi_to(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype, sw_device device,
                  sw_memory_format format, bool copy) {
    if (copy || device != sw_tensor_device(tensor))
        return sw_to_copy_at(site, tensor, dtype, device, format);
    return sw_to_at(site, tensor, dtype, format);
}

sw_error *swi_resize(const swi_context *context, const sw_site *site, sw_tensor *tensor,
                     sw_dims shape, const swi_argument *format) {
    if (format->given && format->integer == SW_PRESERVE_FORMAT)
        return swi_complain(context, SW_RUNTIME_ERROR, "resize_",
                            "resize_() cannot preserve a format: leave memory_format out");
    return sw_resize__at(site, tensor, shape, (sw_memory_format)format->integer);
}

sw_error *swi_set_storage(const sw_site *site, sw_tensor *tensor, const sw_storage *storage,
                          const swi_argument *layout) {
    int64_t slots = sw_storage_nbytes(storage) / sw_dtype_size(sw_tensor_dtype(tensor));
    return sw_set_storage__at(site, tensor, storage, layout[0].integer,
                              layout[1].given ? layout[1].list : SW_DIMS(slots), layout[2].list);
}

sw_error *swi_set_typed_storage(const swi_context *context, sw_tensor *tensor,
                                const swi_value *storage, const swi_argument *layout) {
    sw_dtype dtype = sw_tensor_dtype(tensor);
    if (storage->own_dtype && storage->own_dtype != 1 + dtype)
        return swi_complain(context, SW_RUNTIME_ERROR, "set_",
                            "cannot lay a tensor of %s over a storage of %s: to reinterpret its "
                            "bytes, pass storage.untyped()",
                            sw_dtype_name(dtype), sw_dtype_name(storage->own_dtype - 1));
    return swi_set_storage(&context->site, tensor, storage->storage, layout);
}

sw_error *swi_set_empty(const sw_site *site, sw_tensor *tensor) {
    SW_AUTO sw_tensor *empty = sw_empty_at(site, SW_DIMS(0), sw_tensor_dtype(tensor),
                                           sw_tensor_device(tensor), SW_CONTIGUOUS_FORMAT);
    return sw_set__at(site, tensor, empty);
}

bool swi_is_set_to(const sw_tensor *a, const sw_tensor *b) {
    size_t nbytes = (size_t)sw_dim(a) * sizeof(int64_t);
    return sw_shares_storage(a, b) && sw_storage_offset(a) == sw_storage_offset(b) &&
           sw_dim(a) == sw_dim(b) && memcmp(sw_shape(a).values, sw_shape(b).values, nbytes) == 0 &&
           memcmp(sw_strides(a).values, sw_strides(b).values, nbytes) == 0;
}

void swi_dim_order(const swi_context *context, const sw_tensor *tensor, swi_result *out) {
    sw_layout layout;
    sw_tensor_layout(tensor, &layout);
    int rank = layout.rank, fastest_first[SW_MAX_DIMS];
    int64_t *order = swi_arena_take(context->arena, (size_t)rank, sizeof *order);
    if (!order) {
        out->error = swi_complain(context, SW_MEMORY_ERROR, "dim_order", "out of memory");
        return;
    }
    /* Only a layout that is in one format and not the other is taken at its word. */
    static const int64_t channels_last[] = {0, 2, 3, 1};
    bool is_row_major = sw_layout_is_contiguous(&layout, SW_CONTIGUOUS_FORMAT);
    bool is_channels_last = sw_layout_is_contiguous(&layout, SW_CHANNELS_LAST);
    sw_layout_order(&layout, fastest_first);
    for (int d = 0; d < rank; d++)
        order[d] = is_row_major == is_channels_last ? fastest_first[rank - 1 - d]
                   : is_row_major                   ? d
                                                    : channels_last[d];
    out->list = sw_dims_of(order, (size_t)rank);
}

sw_error *swi_as_strided_in_place(const sw_site *site, sw_tensor *tensor, sw_dims shape,
                                  sw_dims strides, int64_t offset) {
    SW_AUTO sw_tensor *view = sw_as_strided_at(site, tensor, shape, strides, offset);
    return sw_set__at(site, tensor, view);
}

sw_dtype swi_range_dtype(const swi_argument *numbers, int count) {
    for (int i = 0; i < count; i++)
        if (numbers[i].given && numbers[i].number.kind >= SW_NUMBER_FLOAT)
            return SW_FLOAT32;
    return SW_INT64;
}

void swi_make_tensor(const swi_context *context, const swi_value *data, const swi_argument *options,
                     bool copy, swi_result *out) {
    bool is_tensor = data->type == SWI_VALUE_TENSOR;
    sw_dtype dtype = (sw_dtype)options[0].integer;
    sw_device device = options[1].given ? (sw_device)options[1].integer
                       : is_tensor      ? sw_tensor_device(data->tensor)
                                        : swi_default_device(context);
    if (is_tensor && !copy)
        out->tensor = swi_to(&context->site, data->tensor,
                             options[0].given ? dtype : sw_tensor_dtype(data->tensor), device,
                             SW_PRESERVE_FORMAT, false);
    else
        out->tensor = swi_tensor_from_data(context, data, options[0].given ? &dtype : NULL, device,
                                           &out->error);
}

bool swi_names_a_device(const char *name) {
    return !strcmp(name, "cpu") || !strcmp(name, "cpu:0") || !strcmp(name, "meta") ||
           !strcmp(name, "cuda") || !strncmp(name, "cuda:", 5) || !strcmp(name, "mps");
}

sw_tensor *swi_load(const swi_context *context, const char *path, const swi_argument *name,
                    const swi_argument *device, const swi_argument *mmap, sw_error **error) {
    const char *wanted = name->given ? name->value->string : NULL;
    bool is_meta = device->given && device->integer == SW_META;
    if (wanted && !device->given && swi_names_a_device(wanted)) {
        is_meta = strcmp(wanted, "meta") == 0;
        wanted = is_meta || strncmp(wanted, "cpu", 3) == 0 ? NULL : wanted;
    }
    bool maps = mmap->given ? mmap->integer : context->maps_files;
    sw_load_mode mode = context->layouts_only || is_meta ? SW_LOAD_META
                        : maps                           ? SW_LOAD_MAP
                                                         : SW_LOAD_READ;
    sw_file *file;
    *error = sw_file_open_at(&context->site, path, mode, &file);
    sw_tensor *tensor = *error ? NULL : sw_file_load_at(&context->site, file, wanted);
    sw_file_release(file);
    return tensor;
}

static void give_unless_error(sw_tensor *tensor, sw_error *error, swi_result *out) {
    out->error = error;
    out->tensor = error ? NULL : sw_retain(tensor);
}

void swi_full_like(const sw_site *site, const sw_tensor *model, sw_scalar value, sw_dtype dtype,
                   sw_device device, sw_memory_format format, swi_result *out) {
    SW_AUTO sw_tensor *like = sw_empty_like_at(site, model, dtype, device, format);
    give_unless_error(like, sw_fill__at(site, like, value), out);
}

void swi_arrange_like(const sw_site *site, const sw_tensor *model, sw_tensor *values,
                      sw_memory_format format, swi_result *out) {
    SW_AUTO sw_tensor *like =
        sw_empty_like_at(site, model, sw_tensor_dtype(values), sw_tensor_device(values), format);
    give_unless_error(like, sw_copy__at(site, like, values), out);
    sw_release(values);
}

void swi_promote(const swi_context *context, sw_dtype a, sw_dtype b, swi_result *out) {
    sw_dtype promoted = a;
    if (!sw_promote_types(a, b, &promoted))
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "promote_types",
                                  "%s and %s have no common dtype: convert one with to()",
                                  sw_dtype_name(a), sw_dtype_name(b));
    out->integer = promoted;
}

sw_error *swi_no_autograd(const swi_context *context, const char *op) {
    return swi_complain(context, SW_RUNTIME_ERROR, op,
                        "%s() is not supported: Stridewise has no autograd", op);
}
