/* softmax and log_softmax. */
#include "ops/normalize/normalize.h"

typedef struct softening {
    bool is_log;
    int dim; /* The rule sets this, from the call's number. */
} softening;

static bool plan(swi_job *job, swi_result_plan *out) {
    softening *how = job->settings;
    return swi_wrap_dim(job->attempt.call->numbers[0], swi_rank(job, 0), &how->dim,
                        &job->refusal.why) &&
           swi_row_major(job, swi_shape_of(job, 0), out) && swi_is_float(job, out->dtype);
}

static bool run(swi_job *job, const swi_operand *out) {
    const softening *how = job->settings;
    return swi_softmax_lines(swi_lines_of(job, out, how->dim, how->dim + 1), how->is_log);
}

sw_tensor *sw_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim) {
    static const swi_op op = {
        .form = "softmax(%a)", .verb = "take the softmax of", .plan = plan, .run = run};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {dim}}, SW_TENSORS(input),
                    &(softening){0});
}

sw_tensor *sw_log_softmax_at(const sw_site *site, const sw_tensor *input, int64_t dim) {
    static const swi_op op = {
        .form = "log_softmax(%a)", .verb = "take the softmax of", .plan = plan, .run = run};
    return swi_make(site, &(swi_call){.op = &op, .numbers = {dim}}, SW_TENSORS(input),
                    &(softening){.is_log = true});
}
