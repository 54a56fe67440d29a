/* What the adapters of several families share, and those that the bindings call too. An adapter
 * turns one of PyTorch's signatures into a call of the library. It computes nothing itself: an
 * operation that is made of others is a composite, in src/ops. */
#ifndef SWI_CATALOG_ADAPTERS_H
#define SWI_CATALOG_ADAPTERS_H

#include <string.h>

#include "base/checked.h"
#include "catalog/catalog.h"

/* An error of the operation `op`, whose message is made as by printf. */
sw_error *swi_refuse_call(const swi_context *context, sw_category category, const char *op,
                          const char *format, ...) SWI_PRINTF(4, 5);

/* Takes over `error` and returns it as a failed tensor. If it is NULL, returns `tensor`, retained.
 */
sw_tensor *swi_unless_error(sw_error *error, const sw_tensor *tensor);

/* swi_refuse_call, as a failed tensor. */
#define SWI_REFUSED(...) swi_unless_error(swi_refuse_call(__VA_ARGS__), NULL)

/* The strings that a parameter takes. `names` ends with NULL. */
typedef struct swi_choices {
    const char *op, *parameter;
    sw_category category;
    const char *names[8];
} swi_choices;

/* Sets `*choice` to the place of `name` among the choices, or refuses the name. */
sw_error *swi_choose(const swi_context *context, const swi_choices *choices, const char *name,
                     int *choice);

static inline sw_device swi_default_device(const swi_context *context) {
    return context->layouts_only ? SW_META : SW_CPU;
}

/* A new tensor of `data`: a number, a tensor, or sequences of them. If `dtype` is NULL it is
 * inferred, as torch.tensor does. */
sw_tensor *swi_tensor_from_data(const swi_context *context, const swi_value *data,
                                const sw_dtype *dtype, sw_device device);

/* set_() with a storage, which is refused if it is typed and of another dtype. A NULL `shape`
 * stands for one dim over the whole storage. */
sw_error *swi_set_storage(const swi_context *context, sw_tensor *tensor, const swi_value *storage,
                          int64_t offset, const sw_dims *shape, sw_dims strides);

/* Whether the two have the same storage and the same layout. */
bool swi_is_set_to(const sw_tensor *a, const sw_tensor *b);

#endif
