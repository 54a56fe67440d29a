/* Running a call on a tensor: its rule, then a view of the storage or a copy into a new one. */
#include <stridewise/copy.h>
#include <stridewise/create.h>

#include "tensor/access.h"

/* Copies `tensor` into a new tensor of the request's layout. That has either the same shape, or is
 * row-major with as many elements. */
static sw_tensor *copy_as(const swi_attempt *attempt, const sw_tensor *tensor, swi_request request,
                          bool announces) {
    sw_tensor *result = swi_tensor_allocate(attempt, request);
    if (announces && !swi_failed(result) && swi_is_watched(result) && result->step->numel)
        result = swi_tensor_announce_copy(attempt, result, tensor);
    if (swi_failed(result) || swi_is_meta(result) || result->step->numel == 0)
        return result;
    swi_access from;
    swi_access_open(&from, tensor);
    sw_dims shape = swi_shape(&from.layout);
    sw_layout regrouped;
    const sw_layout *target = request.layout;
    if (!swi_dims_equal(shape, swi_shape(target))) {
        sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &regrouped, NULL);
        target = &regrouped;
    }
    swi_run_copy(shape, (swi_operand){result->storage->data, request.dtype, target->strides},
                 swi_access_operand(&from));
    swi_access_close(&from);
    return result;
}

static sw_tensor *apply_as(const sw_site *site, const sw_tensor *tensor, const swi_call *call,
                           sw_dtype dtype, sw_device device, bool announces) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_layout in, out;
    sw_refusal why;
    bool copies;
    swi_step_layout(tensor->step, &in);
    if (!swi_call_apply(call, &in, &out, &copies, &why))
        return swi_tensor_failing(swi_explain_refusal(&attempt, &why));
    if (copies)
        return copy_as(
            &attempt, tensor,
            (swi_request){.layout = &out, .dtype = dtype, .device = device, .is_copy = true},
            announces);
    bool has_nothing_to_do = call->rule == SWI_RULE_CONTIGUOUS ||
                             (call->rule == SWI_RULE_FLATTEN && out.rank == in.rank);
    if (has_nothing_to_do)
        return sw_retain(tensor);
    return swi_tensor_over(&attempt, sw_storage_retain(tensor->storage), &out, dtype, SWI_SHARED);
}

sw_tensor *swi_tensor_apply_as(const sw_site *site, const sw_tensor *tensor, const swi_call *call,
                               sw_dtype dtype) {
    return apply_as(site, tensor, call, dtype,
                    swi_failed(tensor) ? SW_CPU : tensor->storage->device, true);
}

sw_tensor *swi_tensor_apply_to_compute(const sw_site *site, const sw_tensor *tensor,
                                       const swi_call *call, sw_dtype dtype) {
    return apply_as(site, tensor, call, dtype, sw_tensor_device(tensor), false);
}

sw_tensor *swi_tensor_apply(const sw_site *site, const sw_tensor *tensor, const swi_call *call) {
    return swi_tensor_apply_as(site, tensor, call,
                               swi_failed(tensor) ? SW_BOOL : tensor->step->dtype);
}

sw_tensor *sw_clone_at(const sw_site *site, const sw_tensor *tensor, sw_memory_format format) {
    return swi_tensor_apply(site, tensor, &(swi_call){.rule = SWI_RULE_CLONE, .numbers = {format}});
}

sw_tensor *sw_contiguous_at(const sw_site *site, const sw_tensor *tensor, sw_memory_format format) {
    return swi_tensor_apply(site, tensor,
                            &(swi_call){.rule = SWI_RULE_CONTIGUOUS, .numbers = {format}});
}

sw_tensor *sw_to_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                    sw_memory_format format) {
    sw_layout layout;
    sw_tensor_layout(tensor, &layout);
    if (!swi_failed(tensor) && tensor->step->dtype == dtype &&
        (format == SW_PRESERVE_FORMAT || format == sw_layout_memory_format(&layout)))
        return sw_retain(tensor);
    return sw_to_copy_at(site, tensor, dtype, sw_tensor_device(tensor), format);
}

sw_tensor *sw_to_copy_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                         sw_device device, sw_memory_format format) {
    swi_call call = {.rule = SWI_RULE_TO, .numbers = {dtype, format}};
    if (device != sw_tensor_device(tensor))
        call.form = device == SW_META ? "to(\"meta\", %d%m)" : "to(\"cpu\", %d%m)";
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = device == SW_CPU ? swi_check_readable(&attempt, tensor) : NULL;
    return error ? swi_tensor_failing(error) : apply_as(site, tensor, &call, dtype, device, true);
}
