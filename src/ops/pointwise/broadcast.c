/* Broadcasting shapes and tensors. */
#include "layout/broadcast.h"
#include "base/memory.h"
#include "ops/pointwise/pointwise.h"
#include "ops/view/view.h"

sw_error *swi_broadcast(const swi_attempt *attempt, const swi_broadcasting *broadcasting,
                        sw_layout *common) {
    swi_layout_begin(common, 0);
    for (size_t k = 0; k < broadcasting->count; k++)
        if (broadcasting->steps[k] &&
            !swi_broadcast_with(common, swi_step_shape(broadcasting->steps[k]), NULL))
            return swi_explain_broadcast(attempt, broadcasting, k);
    return NULL;
}

sw_error *sw_broadcast_shapes_at(const sw_site *site, const sw_dims *shapes, size_t count,
                                 sw_layout *out) {
    swi_call call = {.form = "broadcast_shapes(...)", .verb = "broadcast the shapes"};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    if (!out || (count && !shapes))
        return swi_explain_null(&attempt, out ? "list of shapes" : "layout");
    sw_layout common, dense;
    sw_refusal why;
    swi_layout_begin(&common, 0);
    for (size_t k = 0; k < count; k++) {
        if (!swi_check_shape(shapes[k], &why)) {
            why.category = SW_VALUE_ERROR;
            return swi_explain_failure(&attempt, &why);
        }
        if (!swi_broadcast_with(&common, shapes[k], NULL))
            return swi_explain_shapes(&attempt, swi_shape(&common), shapes[k]);
    }
    if (!sw_layout_dense(swi_shape(&common), SW_CONTIGUOUS_FORMAT, &dense, &why))
        return swi_explain_failure(&attempt, &why);
    swi_layout_copy(out, &dense);
    return NULL;
}

static sw_error *common_shape(const swi_attempt *attempt, sw_tensors tensors, sw_layout *common) {
    for (size_t k = 0; k < tensors.count; k++)
        if (swi_failed(tensors.values[k]))
            return swi_error_of(attempt, tensors.values[k]);
    const swi_step **steps = swi_allocate_zeroed(tensors.count, sizeof *steps);
    if (!steps)
        return &swi_out_of_memory_error;
    for (size_t k = 0; k < tensors.count; k++)
        steps[k] = tensors.values[k]->step;
    sw_error *error =
        swi_broadcast(attempt, &(swi_broadcasting){.steps = steps, .count = tensors.count}, common);
    swi_free(steps);
    return error;
}

sw_error *sw_broadcast_tensors_at(const sw_site *site, sw_tensors tensors, sw_tensor **views) {
    swi_call call = {.op = &swi_op_expand, .form = "broadcast_tensors(...)"};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    if (tensors.count == 0)
        return NULL;
    if (!tensors.values || !views)
        return swi_explain_null(&attempt, views ? "list of tensors" : "list of views");
    sw_layout common;
    swi_layout_begin(&common, 0);
    sw_error *error = common_shape(&attempt, tensors, &common);
    for (size_t k = 0; !error && k < tensors.count; k++) {
        call.lists[0] = swi_shape(&common);
        views[k] = swi_tensor_apply(site, tensors.values[k], &call);
        error = sw_error_retain(views[k]->error);
        for (size_t made = 0; error && made <= k; made++) {
            sw_release(views[made]);
            views[made] = NULL;
        }
    }
    return error;
}
