/* Tensors in new memory. */
#include "ops/create/create.h"

#include <stridewise/create.h>

#include "base/pool.h"
#include "tensor/scalar.h"
#include "tensor/write.h"

static sw_tensor *create(const swi_attempt *attempt, sw_dims shape, sw_memory_format format,
                         swi_request request) {
    sw_layout layout;
    sw_refusal why;
    if (!sw_layout_dense(shape, format, &layout, &why))
        return swi_tensor_failing(swi_explain_failure(attempt, &why));
    request.layout = &layout;
    return swi_tensor_allocate(attempt, request);
}

sw_tensor *swi_create(const swi_attempt *attempt, sw_dims shape, sw_dtype dtype, sw_device device) {
    return create(attempt, shape, SW_CONTIGUOUS_FORMAT,
                  (swi_request){.dtype = dtype, .device = device});
}

sw_tensor *sw_empty_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device,
                       sw_memory_format format) {
    swi_call call = {
        .form = "empty(%l%m)", .verb = SWI_CREATE, .numbers = {format}, .lists = {shape}};
    return create(&(swi_attempt){.site = site, .call = &call, .input = NULL}, shape, format,
                  (swi_request){.dtype = dtype, .device = device});
}

sw_tensor *sw_empty_strided_at(const sw_site *site, sw_dims shape, sw_dims strides, sw_dtype dtype,
                               sw_device device) {
    swi_call call = {
        .form = "empty_strided(%t, %t)", .verb = SWI_CREATE, .lists = {shape, strides}};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_layout layout;
    sw_refusal why;
    if (!sw_layout_strided(shape, strides, 0, INT64_MAX, &layout, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    return swi_tensor_allocate(&attempt,
                               (swi_request){.layout = &layout, .dtype = dtype, .device = device});
}

sw_tensor *sw_empty_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                            sw_device device, sw_memory_format format) {
    swi_call call = {.rule = SWI_RULE_CLONE,
                     .form = "empty_like(%m)",
                     .verb = "make a tensor like",
                     .numbers = {format}};
    swi_attempt attempt = swi_attempt_on(site, &call, model);
    if (swi_failed(model))
        return swi_pass_on(&attempt, model);
    sw_layout in, out;
    sw_refusal why;
    swi_step_layout(model->step, &in);
    if (!sw_layout_like(&in, format, &out, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    return swi_tensor_allocate(&attempt,
                               (swi_request){.layout = &out, .dtype = dtype, .device = device});
}

sw_tensor *sw_zeros_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device) {
    swi_call call = {.form = "zeros(%l)", .verb = SWI_CREATE, .lists = {shape}};
    return create(&(swi_attempt){.site = site, .call = &call, .input = NULL}, shape,
                  SW_CONTIGUOUS_FORMAT,
                  (swi_request){.dtype = dtype, .device = device, .zeroed = true});
}

/* Returns `tensor`, or a failed one in its place if there is an error. */
static sw_tensor *unless(sw_error *error, sw_tensor *tensor) {
    if (!error)
        return tensor;
    sw_release(tensor);
    return swi_tensor_failing(error);
}

static sw_tensor *filled(const sw_site *site, const char *form, sw_dims shape, sw_scalar value,
                         sw_dtype dtype, sw_device device) {
    swi_call call = {.form = form,
                     .verb = SWI_CREATE,
                     .lists = {shape},
                     .extra = &value,
                     .extra_size = sizeof value};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_tensor *tensor = swi_create(&attempt, shape, dtype, device);
    if (swi_failed(tensor))
        return tensor;
    sw_error *error = swi_check_scalar(&attempt, value, dtype, swi_fill_overflow(tensor));
    if (!error)
        swi_fill(tensor, value);
    return unless(error, tensor);
}

sw_tensor *sw_ones_at(const sw_site *site, sw_dims shape, sw_dtype dtype, sw_device device) {
    return filled(site, "ones(%l)", shape, sw_scalar_int(1), dtype, device);
}

sw_tensor *sw_full_at(const sw_site *site, sw_dims shape, sw_scalar value, sw_dtype dtype,
                      sw_device device) {
    return filled(site, "full(%t, %v)", shape, value, dtype, device);
}

sw_tensor *sw_eye_at(const sw_site *site, int64_t rows, int64_t columns, sw_dtype dtype,
                     sw_device device) {
    swi_call call = {.form = "eye(%i, %i)", .verb = SWI_CREATE, .numbers = {rows, columns}};
    sw_tensor *tensor = create(&(swi_attempt){.site = site, .call = &call, .input = NULL},
                               SW_DIMS(rows, columns), SW_CONTIGUOUS_FORMAT,
                               (swi_request){.dtype = dtype, .device = device, .zeroed = true});
    char *data = sw_data_ptr(tensor);
    for (int64_t i = 0; data && i < swi_min(rows, columns); i++)
        swi_scalar_store(sw_scalar_int(1), data + (i * columns + i) * sw_dtype_size(dtype), dtype);
    return tensor;
}

/* Unlike fill_, this refuses a complex number for a real dtype even if its imaginary part is 0. */
static sw_error *check_listed(const swi_attempt *attempt, sw_scalar value, sw_dtype dtype) {
    if (value.kind == SW_NUMBER_COMPLEX && dtype != SW_BOOL && swi_real_dtype(dtype) == dtype)
        return SWI_FAIL(attempt, .category = SW_TYPE_ERROR, .facts = {dtype},
                        .reason = "a value is complex, and {0:dtype} holds only real numbers");
    return swi_check_scalar(attempt, value, dtype, SWI_OVERFLOW_ALLOWED);
}

sw_tensor *sw_from_scalars_at(const sw_site *site, const sw_scalar *values, sw_dims shape,
                              sw_dtype dtype, sw_device device) {
    swi_call call = {.form = "tensor(...)", .verb = SWI_CREATE};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_tensor *tensor = swi_create(&attempt, shape, dtype, device);
    if (sw_numel(tensor) && !values)
        return unless(swi_explain_null(&attempt, "list of values"), tensor);
    char *data = sw_data_ptr(tensor);
    for (int64_t i = 0; i < sw_numel(tensor); i++) {
        sw_error *error = check_listed(&attempt, values[i], dtype);
        if (error)
            return unless(error, tensor);
        if (data)
            swi_scalar_store(values[i], data + i * sw_dtype_size(dtype), dtype);
    }
    return tensor;
}

enum {
    BATCH = 512
};

typedef struct {
    char *data;
    sw_dtype dtype, produced_dtype;
    swi_producer *produce;
    const void *context;
} generation;

static void generate_range(void *context, int64_t begin, int64_t end) {
    const generation *job = context;
    swi_element batch[BATCH];
    for (int64_t first = begin; first < end; first += BATCH) {
        int64_t count = swi_min(BATCH, end - first);
        job->produce(job->context, first, count, batch);
        swi_convert(job->data + first * sw_dtype_size(job->dtype), job->dtype, batch,
                    job->produced_dtype, count);
    }
}

sw_tensor *swi_generate(sw_tensor *tensor, sw_dtype dtype, swi_producer *produce,
                        const void *context) {
    generation job = {.data = sw_data_ptr(tensor),
                      .dtype = sw_tensor_dtype(tensor),
                      .produced_dtype = dtype,
                      .produce = produce,
                      .context = context};
    if (job.data) {
        swi_loop loop = swi_loop_begin(tensor->step->numel);
        swi_parallel_for(tensor->step->numel, 32 * BATCH, generate_range, &job);
        swi_loop_end(loop);
    }
    return tensor;
}
