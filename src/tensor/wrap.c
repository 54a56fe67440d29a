/* Tensors over memory that the library does not own. */
#include "base/struct_size.h"
#include "tensor/tensor.h"

/* Finds the layout whose lowest element is in slot 0, by laying the dims out in the middle of a
 * vast storage, where negative strides have room. */
static bool tight_layout(sw_dims shape, sw_dims strides, sw_layout *out, sw_refusal *why) {
    if (strides.count == 0)
        return sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, out, why);
    if (!sw_layout_strided(shape, strides, INT64_MAX / 2, INT64_MAX, out, why))
        return false;
    int64_t lowest = out->offset, highest;
    if (sw_layout_numel(out))
        swi_layout_reach(out, &lowest, &highest);
    out->offset -= lowest;
    return true;
}

sw_tensor *swi_wrap(const swi_attempt *attempt, const sw_blob *blob, sw_dims shape, sw_dims strides,
                    sw_dtype dtype) {
    sw_error *error = swi_check_type(attempt, dtype, SW_CPU);
    if (error)
        return swi_tensor_failing(error);
    sw_layout layout;
    sw_refusal why;
    int64_t size = sw_dtype_size(dtype), nbytes = 0;
    if (!tight_layout(shape, strides, &layout, &why) ||
        !(swi_multiply(swi_layout_slots(&layout), size, &nbytes) || swi_refuse_overflow(&why)))
        return swi_tensor_failing(swi_explain_failure(attempt, &why));
    uintptr_t first = nbytes ? (uintptr_t)blob->data : 0, below = (uintptr_t)(layout.offset * size);
    if (nbytes && !first)
        return swi_tensor_failing(swi_explain_null(attempt, "data"));
    bool wraps = first < below || first - below > UINTPTR_MAX - (uintptr_t)nbytes;
    if (first % (uintptr_t)swi_dtype_alignment(dtype) || wraps)
        return swi_tensor_failing(
            SWI_FAIL(attempt, .category = SW_VALUE_ERROR,
                     .reason = wraps ? "its strides reach outside the address space"
                                     : "its address is not a multiple of {0}, which "
                                       "{1:dtype} needs; copy it to aligned memory first",
                     .facts = {swi_dtype_alignment(dtype), dtype}));
    sw_storage *storage = swi_storage_borrow((void *)(first - below), nbytes, blob->read_only);
    sw_tensor *tensor = swi_tensor_over(attempt, storage, &layout, dtype, SWI_SHARED);
    if (!swi_failed(tensor)) { /* A call that fails leaves the bytes with their owner. */
        storage->deleter = blob->deleter;
        storage->context = blob->context;
    }
    return tensor;
}

sw_tensor *sw_from_blob_at(const sw_site *site, const sw_blob *blob, sw_dims shape, sw_dims strides,
                           sw_dtype dtype) {
    swi_call call = {.form = "from_blob(...)", .verb = "wrap the buffer"};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    if (!blob)
        return swi_tensor_failing(swi_explain_null(&attempt, "blob"));
    sw_blob whole = SW_BLOB(NULL);
    if (!SWI_COPY_STRUCT(&whole, blob))
        return swi_tensor_failing(swi_explain_struct_size(&attempt, "SW_BLOB"));
    return swi_wrap(&attempt, &whole, shape, strides, dtype);
}
