/* Composites that fill a new tensor of another's shape and memory order. */
#include <stridewise.h>

#include "history/site.h"
#include "ops/driver.h"

typedef struct draw_settings {
    sw_dtype dtype;
    sw_device device;
    sw_memory_format format;
    sw_tensor *(*draw)(const sw_site *, sw_dims, sw_dtype, sw_device, sw_generator *);
    sw_generator *generator;
    int64_t low, high;
} draw_settings;

/* Takes over both, and returns the tensor, or a failed one if there is an error. */
static sw_tensor *unless_error(sw_tensor *tensor, sw_error *error) {
    if (!error)
        return tensor;
    sw_release(tensor);
    return swi_tensor_failing(error);
}

/* zeros_like is a common small call, to which the driver would add a fifth, so this bypasses it. */
sw_tensor *sw_full_like_at(const sw_site *site, const sw_tensor *model, sw_scalar value,
                           sw_dtype dtype, sw_device device, sw_memory_format format) {
    sw_site spelt = swi_site_spelt(site, "full_like(...)");
    sw_tensor *like = sw_empty_like_at(&spelt, model, dtype, device, format);
    return unless_error(like, sw_fill__at(&spelt, like, value));
}

/* The numbers are drawn in row-major order, so that they do not depend on the model's strides. */
static const sw_tensor *compose_random(swi_job *job) {
    const draw_settings *how = job->settings;
    const sw_site *site = &job->inner_site;
    sw_dims shape = swi_step_shape(job->steps[0]);
    const sw_tensor *values =
        swi_keep(job, how->draw ? how->draw(site, shape, how->dtype, how->device, how->generator)
                                : sw_randint_at(site, how->low, how->high, shape, how->dtype,
                                                how->device, how->generator));
    if (sw_failed(values))
        return values;
    sw_tensor *like = sw_empty_like_at(site, job->attempt.operands.values[0], how->dtype,
                                       how->device, how->format);
    return swi_keep(job, unless_error(like, sw_copy__at(site, like, values)));
}

#define LIKE_OP(name)                                                                              \
    {                                                                                              \
        .form = name "(...)", .verb = "make a tensor like", .traits = SWI_LAYOUT_ONLY,             \
        .compose = compose_random                                                                  \
    }

sw_tensor *sw_rand_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                           sw_device device, sw_memory_format format, sw_generator *generator) {
    static const swi_op op = LIKE_OP("rand_like");
    draw_settings how = {.dtype = dtype,
                         .device = device,
                         .format = format,
                         .generator = generator,
                         .draw = sw_rand_at};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(model), &how);
}

sw_tensor *sw_randn_like_at(const sw_site *site, const sw_tensor *model, sw_dtype dtype,
                            sw_device device, sw_memory_format format, sw_generator *generator) {
    static const swi_op op = LIKE_OP("randn_like");
    draw_settings how = {.dtype = dtype,
                         .device = device,
                         .format = format,
                         .generator = generator,
                         .draw = sw_randn_at};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(model), &how);
}

sw_tensor *sw_randint_like_at(const sw_site *site, const sw_tensor *model, int64_t low,
                              int64_t high, sw_dtype dtype, sw_device device,
                              sw_memory_format format, sw_generator *generator) {
    static const swi_op op = LIKE_OP("randint_like");
    draw_settings how = {.dtype = dtype,
                         .device = device,
                         .format = format,
                         .generator = generator,
                         .low = low,
                         .high = high};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(model), &how);
}
