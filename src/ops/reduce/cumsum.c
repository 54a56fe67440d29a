/* Running sums. The call holds the dim and the dtype, and the settings are the dim once wrapped. */
#include "ops/normalize/normalize.h"
#include "ops/reduce/loop_scan.h"
#include "ops/reduce/reduction.h"

static bool plan(swi_job *job, swi_result_plan *out) {
    const int64_t *numbers = job->attempt.call->numbers;
    out->dtype = (sw_dtype)numbers[1];
    return swi_is_in_domain(job, SWI_ANY_NUMBERS, &out->dtype) &&
           swi_wrap_dim(numbers[0], swi_rank(job, 0), job->settings, &job->refusal.why) &&
           swi_row_major(job, swi_shape_of(job, 0), out) &&
           (out->dtype != SW_BOOL || SWI_REFUSE_JOB(job, .reason = "the sums cannot be bool"));
}

static bool run(swi_job *job, const swi_operand *out) {
    int dim = *(const int *)job->settings;
    swi_lines lines = swi_lines_of(job, out, dim, dim + 1);
    swi_run_scan((swi_scan){.to = lines.out,
                            .from = lines.in,
                            .dtype = lines.dtype,
                            .outer = lines.outer,
                            .depth = lines.length,
                            .inner = lines.inner});
    return true;
}

static const swi_op cumsum_op = {
    .form = "cumsum(%a)", .verb = "take running sums of", .plan = plan, .run = run};

sw_tensor *sw_cumsum_at(const sw_site *site, const sw_tensor *tensor, int64_t dim) {
    swi_call call = {.op = &cumsum_op, .numbers = {dim, swi_sum_dtype(sw_tensor_dtype(tensor))}};
    return swi_make(site, &call, SW_TENSORS(tensor), &(int){0});
}

sw_tensor *sw_cumsum_as_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                           sw_dtype dtype) {
    swi_call call = {
        .op = &cumsum_op, .form = "cumsum(%a, dtype=%d)", .numbers = {dim, (int)dtype}};
    return swi_make(site, &call, SW_TENSORS(tensor), &(int){0});
}
