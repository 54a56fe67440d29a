#include "catalog/arrangement.h"

#include <inttypes.h>

#include "catalog/bind.h"

void swi_check_output_size(const swi_context *context, sw_tensor *result,
                           const swi_argument *options, swi_result *out) {
    int64_t size = 0;
    if (options[1].given && !sw_failed(result)) {
        out->error =
            sw_size_at(&context->site, result, options[0].given ? options[0].integer : 0, &size);
        if (!out->error && size != options[1].integer)
            out->error = swi_complain(context, SW_RUNTIME_ERROR, "repeat_interleave",
                                      "output_size is %" PRId64 ", and the repeats make %" PRId64,
                                      options[1].integer, size);
    }
    out->tensor = out->error ? NULL : sw_retain(result);
    sw_release(result);
}

sw_tensor *swi_repeat_positions(const swi_context *context, const sw_tensor *repeats) {
    sw_dtype dtype = sw_tensor_dtype(repeats) == SW_INT32 ? SW_INT32 : SW_INT64;
    SW_AUTO sw_tensor *positions =
        sw_arange_at(&context->site, sw_scalar_int(0), sw_scalar_int(sw_numel(repeats)),
                     sw_scalar_int(1), dtype, sw_tensor_device(repeats));
    return sw_repeat_interleave_tensor_at(&context->site, positions, repeats, 0);
}

void swi_nonzero(const sw_site *site, const sw_tensor *tensor, bool as_tuple, swi_result *out) {
    if (!as_tuple) {
        out->type = SWI_GIVES_TENSOR;
        out->tensor = sw_nonzero_at(site, tensor);
        return;
    }
    SW_AUTO sw_tensor *dims = sw_dim(tensor) ? sw_retain(tensor) : sw_unsqueeze_at(site, tensor, 0);
    SW_AUTO sw_tensor *rows = sw_nonzero_at(site, dims);
    out->error = sw_unbind_at(site, rows, 1, &out->pieces);
}
