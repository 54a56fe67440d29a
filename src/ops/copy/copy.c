/* The layout rules of clone, contiguous and to say when the driver of views must copy. */
#include <stridewise/copy.h>
#include <stridewise/create.h>

#include "ops/view/view.h"
#include "tensor/access.h"

static bool clone_layout(swi_viewing *v) {
    int64_t format = v->call->numbers[v->call->op == &swi_op_to ? 1 : 0];
    v->copies = true;
    return sw_layout_like(v->in, (sw_memory_format)format, v->out, v->why);
}

const swi_op swi_op_clone = {.form = "clone(%p)", .verb = "clone", .layout = clone_layout};
const swi_op swi_op_to = {.form = "to(%d%p)", .verb = "convert", .layout = clone_layout};

sw_tensor *sw_clone_at(const sw_site *site, const sw_tensor *tensor, sw_memory_format format) {
    swi_call call = swi_clone_call(format);
    return swi_tensor_apply(site, tensor, &call);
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
    swi_call call = swi_to_call(dtype, format);
    if (device != sw_tensor_device(tensor))
        call.form = device == SW_META ? "to(\"meta\", %d%p)" : "to(\"cpu\", %d%p)";
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = device == SW_CPU ? swi_check_readable(&attempt, tensor) : NULL;
    return error ? swi_tensor_failing(error)
                 : swi_tensor_apply_as(site, tensor, &call, dtype, device);
}

static bool contiguous_layout(swi_viewing *v) {
    sw_memory_format format = (sw_memory_format)v->call->numbers[0];
    v->copies = !sw_memory_format_name(format) || !sw_layout_is_contiguous(v->in, format);
    swi_layout_copy(v->out, v->in);
    return !v->copies || sw_layout_dense(swi_shape(v->in), format, v->out, v->why);
}

const swi_op swi_op_contiguous = {.form = "contiguous(%m)",
                                  .verb = "make a contiguous copy of",
                                  .traits = SWI_MAY_DO_NOTHING,
                                  .layout = contiguous_layout};

sw_tensor *sw_contiguous_at(const sw_site *site, const sw_tensor *tensor, sw_memory_format format) {
    return SWI_VIEW(site, tensor, .op = &swi_op_contiguous, .numbers = {format});
}
