/* The adapters of arrangement.def. */
#ifndef SWI_CATALOG_ARRANGEMENT_H
#define SWI_CATALOG_ARRANGEMENT_H

#include <inttypes.h>

#include "catalog/adapters.h"

/* Takes over the result of repeat_interleave, and refuses it if `dim` lacks the promised size. */
static inline sw_tensor *check_output_size(const swi_context *context, sw_tensor *repeated,
                                           int64_t dim, const int64_t *promised) {
    if (!promised || sw_failed(repeated))
        return repeated;
    SW_AUTO sw_tensor *owned = repeated;
    int64_t size = 0;
    sw_error *error = sw_size_at(&context->site, owned, dim, &size);
    if (!error && size != *promised)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "repeat_interleave",
                           "output_size is %" PRId64 ", and the repeats make %" PRId64, *promised,
                           size);
    return swi_unless_error(error, owned);
}

/* The result is pieces if `as_tuple` is true, and else a tensor. */
static inline sw_error *nonzero(const sw_site *site, const sw_tensor *input, bool as_tuple,
                                swi_result *result) {
    if (as_tuple)
        return sw_nonzero_tuple_at(site, input, &result->pieces);
    result->type = SWI_GIVES_TENSOR;
    result->tensor = sw_nonzero_at(site, input);
    return NULL;
}

#endif
