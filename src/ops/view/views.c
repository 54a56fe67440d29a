/* The views, each of which names its rule. */
#include <stridewise/views.h>

#include "ops/index/indexing.h"

sw_tensor *sw_detach_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.rule = SWI_RULE_DETACH};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_view_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    swi_call call = {.rule = SWI_RULE_VIEW, .lists = {shape}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_reshape_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    swi_call call = {.rule = SWI_RULE_RESHAPE, .lists = {shape}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_flatten_at(const sw_site *site, const sw_tensor *tensor, int64_t start_dim,
                         int64_t end_dim) {
    swi_call call = {.rule = SWI_RULE_FLATTEN, .numbers = {start_dim, end_dim}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_unflatten_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                           sw_dims sizes) {
    swi_call call = {.rule = SWI_RULE_UNFLATTEN, .numbers = {dim}, .lists = {sizes}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_squeeze_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.rule = SWI_RULE_SQUEEZE};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_squeeze_dims_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    swi_call call = {.rule = SWI_RULE_SQUEEZE_DIMS, .lists = {dims}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_unsqueeze_at(const sw_site *site, const sw_tensor *tensor, int64_t dim) {
    swi_call call = {.rule = SWI_RULE_UNSQUEEZE, .numbers = {dim}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_transpose_at(const sw_site *site, const sw_tensor *tensor, int64_t dim0,
                           int64_t dim1) {
    swi_call call = {.rule = SWI_RULE_TRANSPOSE, .numbers = {dim0, dim1}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_t_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.rule = SWI_RULE_T_MATRIX};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_T_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.rule = SWI_RULE_T};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_mT_at(const sw_site *site, const sw_tensor *tensor) {
    swi_call call = {.rule = SWI_RULE_MT};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_permute_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims) {
    swi_call call = {.rule = SWI_RULE_PERMUTE, .lists = {dims}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_movedim_at(const sw_site *site, const sw_tensor *tensor, sw_dims source,
                         sw_dims destination) {
    swi_call call = {.rule = SWI_RULE_MOVEDIM, .lists = {source, destination}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_narrow_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, int64_t start,
                        int64_t length) {
    swi_call call = {.rule = SWI_RULE_NARROW, .numbers = {dim, start, length}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_select_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, int64_t index) {
    swi_call call = {.rule = SWI_RULE_SELECT, .numbers = {dim, index}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_index_at(const sw_site *site, const sw_tensor *tensor, sw_subscripts subscripts) {
    if (swi_has_index_tensor(subscripts))
        return swi_index_by_tensors(site, tensor, subscripts);
    swi_call call = swi_index_call(subscripts);
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_diagonal_at(const sw_site *site, const sw_tensor *tensor, int64_t offset,
                          int64_t dim1, int64_t dim2) {
    swi_call call = {.rule = SWI_RULE_DIAGONAL, .numbers = {offset, dim1, dim2}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_expand_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    swi_call call = {.rule = SWI_RULE_EXPAND, .lists = {shape}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_broadcast_to_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape) {
    swi_call call = {
        .rule = SWI_RULE_EXPAND, .form = "broadcast_to(%t)", .verb = "broadcast", .lists = {shape}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_unfold_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, int64_t size,
                        int64_t step) {
    swi_call call = {.rule = SWI_RULE_UNFOLD, .numbers = {dim, size, step}};
    return swi_tensor_apply(site, tensor, &call);
}

sw_tensor *sw_as_strided_at(const sw_site *site, const sw_tensor *tensor, sw_dims shape,
                            sw_dims strides, int64_t offset) {
    int64_t nbytes = sw_storage_nbytes(sw_tensor_storage(tensor));
    swi_call call = {.rule = SWI_RULE_AS_STRIDED,
                     .lists = {shape, strides},
                     .numbers = {offset == SW_OMITTED ? sw_storage_offset(tensor) : offset,
                                 nbytes / sw_dtype_size(sw_tensor_dtype(tensor))}};
    return swi_tensor_apply(site, tensor, &call);
}

/* Views the bytes as `dtype`, unless the tensor is of the wrong dtype for that. A borrowed storage
 * may also start at an address that suited only the old dtype. */
static sw_tensor *retype(const sw_site *site, const sw_tensor *tensor, const swi_call *call,
                         sw_dtype dtype, const char *wrong_dtype) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_error *error = swi_check_type(&attempt, dtype, SW_CPU);
    if (!error && wrong_dtype)
        error = SWI_FAIL(&attempt, .reason = wrong_dtype);
    if (!error && (uintptr_t)tensor->storage->data % (uintptr_t)swi_dtype_alignment(dtype)) {
        sw_refusal why = {.kind = SW_VIEW_NEEDS_COPY,
                          .facts = {swi_dtype_alignment(dtype), dtype},
                          .reason =
                              "its memory is not aligned to the {0 byte} that {1:dtype} needs"};
        error = swi_explain_with_clone(&attempt, &why, NULL);
    }
    return error ? swi_tensor_failing(error) : swi_tensor_apply_as(site, tensor, call, dtype);
}

sw_tensor *sw_view_dtype_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype) {
    swi_call call = {.rule = SWI_RULE_VIEW_DTYPE, .numbers = {dtype, sw_tensor_dtype(tensor)}};
    return retype(site, tensor, &call, dtype, NULL);
}

sw_tensor *sw_view_as_real_at(const sw_site *site, const sw_tensor *tensor) {
    sw_dtype dtype = sw_tensor_dtype(tensor), part = swi_real_dtype(dtype);
    return retype(site, tensor, &(swi_call){.rule = SWI_RULE_VIEW_AS_REAL}, part,
                  part == dtype ? "only complex numbers have parts to view" : NULL);
}

sw_tensor *sw_view_as_complex_at(const sw_site *site, const sw_tensor *tensor) {
    sw_dtype part = sw_tensor_dtype(tensor),
             pair = part == SW_FLOAT32 ? SW_COMPLEX64 : SW_COMPLEX128;
    return retype(site, tensor, &(swi_call){.rule = SWI_RULE_VIEW_AS_COMPLEX}, pair,
                  swi_real_dtype(pair) != part ? "the parts must be float32 or float64" : NULL);
}
