/* Softmax in another dtype than the input's. */
#include <stridewise.h>

#include "ops/driver.h"

typedef struct softmax_settings {
    sw_tensor *(*softmax)(const sw_site *site, const sw_tensor *input, int64_t dim);
    int64_t dim;
    sw_dtype dtype;
} softmax_settings;

static const sw_tensor *compose_softmax(swi_job *job) {
    const softmax_settings *how = job->settings;
    const sw_tensor *converted =
        swi_keep(job, sw_to_at(&job->inner_site, job->attempt.operands.values[0], how->dtype,
                               SW_PRESERVE_FORMAT));
    return swi_keep(job, how->softmax(&job->inner_site, converted, how->dim));
}

sw_tensor *sw_softmax_as_at(const sw_site *site, const sw_tensor *input, int64_t dim,
                            sw_dtype dtype) {
    static const swi_op op = {
        .form = "softmax(...)", .verb = "apply softmax to", .compose = compose_softmax};
    softmax_settings how = {.softmax = sw_softmax_at, .dim = dim, .dtype = dtype};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(input), &how);
}

sw_tensor *sw_log_softmax_as_at(const sw_site *site, const sw_tensor *input, int64_t dim,
                                sw_dtype dtype) {
    static const swi_op op = {
        .form = "log_softmax(...)", .verb = "apply log_softmax to", .compose = compose_softmax};
    softmax_settings how = {.softmax = sw_log_softmax_at, .dim = dim, .dtype = dtype};
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(input), &how);
}
