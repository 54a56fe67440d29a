/* The operations whose PyTorch signature takes more than one C call. */
#ifndef SWI_CATALOG_ADAPTERS_H
#define SWI_CATALOG_ADAPTERS_H

#include "catalog/catalog.h"

static inline sw_device swi_default_device(const swi_context *context) {
    return context->layouts_only ? SW_META : SW_CPU;
}

sw_tensor *swi_reshape(const sw_site *site, const sw_tensor *tensor, sw_dims shape,
                       const swi_argument *copy);
sw_tensor *swi_ravel(const sw_site *site, const sw_tensor *tensor);
sw_tensor *swi_to(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype, sw_device device,
                  sw_memory_format format, bool copy);

/* PyTorch's resize_ refuses preserve_format by name, though that is what it does unasked. */
sw_error *swi_resize(const swi_context *context, const sw_site *site, sw_tensor *tensor,
                     sw_dims shape, const swi_argument *format);

/* `layout` is the offset, the size and the stride. */
sw_error *swi_set_storage(const sw_site *site, sw_tensor *tensor, const sw_storage *storage,
                          const swi_argument *layout);
sw_error *swi_set_typed_storage(const swi_context *context, sw_tensor *tensor,
                                const swi_value *storage, const swi_argument *layout);
sw_error *swi_set_empty(const sw_site *site, sw_tensor *tensor);
bool swi_is_set_to(const sw_tensor *a, const sw_tensor *b);

/* Gives the dims from the slowest in memory to the fastest. */
void swi_dim_order(const swi_context *context, const sw_tensor *tensor, swi_result *out);

sw_error *swi_as_strided_in_place(const sw_site *site, sw_tensor *tensor, sw_dims shape,
                                  sw_dims strides, int64_t offset);

/* The dtype of arange() with these first `count` arguments. */
sw_dtype swi_range_dtype(const swi_argument *numbers, int count);

/* `options` is the dtype and the device. */
void swi_make_tensor(const swi_context *context, const swi_value *data, const swi_argument *options,
                     bool copy, swi_result *out);
sw_tensor *swi_load(const swi_context *context, const char *path, const swi_argument *name,
                    const swi_argument *device, const swi_argument *mmap, sw_error **error);
void swi_full_like(const sw_site *site, const sw_tensor *model, sw_scalar value, sw_dtype dtype,
                   sw_device device, sw_memory_format format, swi_result *out);

/* Gives `values`, which it takes over, in the memory order of `model`. */
void swi_arrange_like(const sw_site *site, const sw_tensor *model, sw_tensor *values,
                      sw_memory_format format, swi_result *out);

void swi_promote(const swi_context *context, sw_dtype a, sw_dtype b, swi_result *out);
sw_error *swi_no_autograd(const swi_context *context, const char *op);

#endif
