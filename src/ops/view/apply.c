/* The driver of views. It is kept apart from ops/driver.c because a view must cost next to nothing.
 * It runs the call's layout rule, and then shares the storage or copies into a new one. */
#include "ops/view/view.h"
#include "tensor/access.h"
#include "tensor/costs.h"
#include "tensor/hooks.h"

/* Copies `tensor` into a new tensor of `layout`, which has the same shape or is row-major with as
 * many elements. */
static sw_tensor *copy_as(swi_attempt *attempt, const sw_tensor *tensor, const sw_layout *layout,
                          sw_dtype dtype, sw_device device) {
    sw_tensor *result = swi_tensor_allocate(
        attempt,
        (swi_allocation){.layout = layout, .dtype = dtype, .device = device, .is_copy = true});
    if (swi_failed(result))
        return result;
    attempt->input = result->step->parent; /* Another thread may replace the tensor's own step. */
    attempt->copied_bytes = swi_step_nbytes(result->step);
    if (device == SW_CPU && result->step->numel > 0) {
        sw_dims shape = swi_step_shape(attempt->input);
        sw_layout regrouped;
        if (!swi_dims_equal(shape, swi_shape(layout))) {
            sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &regrouped, NULL);
            layout = &regrouped;
        }
        sw_storage *source = swi_storage_pin_unread(tensor->storage);
        swi_stopwatch stopwatch = swi_stopwatch_start();
        swi_interruptible loop;
        swi_interruptible_begin(&loop, result->step->numel);
        swi_copy((int)shape.count, shape.values,
                 (swi_operand){result->storage->data, dtype, layout->strides},
                 swi_step_elements(attempt->input, source));
        sw_error *error = swi_interruptible_end(&loop);
        swi_stopwatch_stop(stopwatch);
        sw_storage_unpin(source);
        if (error) {
            sw_release(result);
            return swi_tensor_failing(error);
        }
    }
    return swi_complete(attempt, result);
}

sw_error *swi_explain_view(const swi_attempt *attempt, const sw_refusal *why) {
    sw_error draft;
    swi_draft_failure(&draft, attempt, why);
    swi_search search = swi_search_on(&draft.finding, attempt->input, NULL);
    search.call = attempt->call;
    search.why = why;
    (attempt->call->op->guess ? attempt->call->op->guess : swi_guess_dims)(search);
    return swi_error_finish(&draft);
}

sw_tensor *swi_tensor_apply_as(const sw_site *site, const sw_tensor *tensor, const swi_call *call,
                               sw_dtype dtype, sw_device device) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    attempt.operands = (sw_tensors){&tensor, 1};
    sw_layout in, out;
    sw_refusal why;
    bool copies;
    swi_step_layout(tensor->step, &in);
    if (!swi_call_apply(call, &in, &out, &copies, &why))
        return swi_tensor_failing(swi_explain_view(&attempt, &why));
    if (copies)
        return copy_as(&attempt, tensor, &out, dtype, device);
    if (call->op->traits & SWI_MAY_DO_NOTHING && out.rank == in.rank)
        return sw_retain(tensor);
    return swi_tensor_over(&attempt, sw_storage_retain(tensor->storage), &out, dtype, SWI_SHARED);
}
