/* The mean squared error. Its settings are the reduction. */
#include <stridewise/elementwise.h>
#include <stridewise/reduce.h>

#include "ops/loss/loop.h"
#include "ops/loss/loss.h"

enum {
    INPUT,
    TARGET
};

static bool plan(swi_job *job, swi_result_plan *out) {
    int rank = swi_rank(job, INPUT), target_rank = swi_rank(job, TARGET);
    if (!swi_is_reduction(job, *(const sw_loss_reduction *)job->settings))
        return false;
    for (int d = rank - 1, t = target_rank - 1; d >= 0 && t >= 0; d--, t--)
        if (swi_size_of(job, INPUT, d) != 1 && swi_size_of(job, TARGET, t) != 1 &&
            !swi_matches_target(job, d, t))
            return false;
    out->dropped = swi_first_bits(rank);
    job->work = job->steps[INPUT]->numel;
    sw_dtype common;
    return !sw_promote_types(out->dtype, job->steps[TARGET]->dtype, &common) ||
           swi_is_float(job, common);
}

static const sw_tensor *compose(swi_job *job) {
    sw_loss_reduction reduction = *(const sw_loss_reduction *)job->settings;
    const sw_site *site = &job->inner_site;
    const sw_tensor *const *operands = job->attempt.operands.values;
    const sw_tensor *errors =
        swi_keep(job, sw_binary_at(site, SW_SUB, operands[INPUT], operands[TARGET]));
    sw_error *error = sw_apply__at(site, SW_SQUARE, SW_OPERANDS(SW_TENSOR(errors)));
    if (error || reduction == SW_LOSS_NONE)
        return error ? swi_keep(job, swi_tensor_failing(error)) : errors;
    return swi_keep(
        job, (reduction == SW_LOSS_SUM ? sw_sum_at : sw_mean_at)(site, errors, SW_NO_DIMS, false));
}

static bool sum_runs(swi_job *job, const swi_operand *out) {
    int64_t count = job->steps[INPUT]->numel;
    double total = swi_sum_squared_errors(swi_elements(job, INPUT).data,
                                          swi_elements(job, TARGET).data, out->dtype, count);
    if (*(const sw_loss_reduction *)job->settings == SW_LOSS_MEAN)
        total /= (double)count;
    swi_convert(out->data, out->dtype, &total, SW_FLOAT64, 1);
    return true;
}

/* Says whether the operands are row-major floats of one dtype and shape, which one pass can sum. */
static bool are_matching_runs(const sw_tensor *input, const sw_tensor *target) {
    sw_dtype dtype = sw_tensor_dtype(input);
    return (dtype == SW_FLOAT32 || dtype == SW_FLOAT64) && sw_tensor_dtype(target) == dtype &&
           sw_dim(input) > 0 && sw_numel(input) > 0 &&
           swi_dims_equal(sw_shape(input), sw_shape(target)) &&
           swi_is_row_major(sw_shape(input), sw_strides(input).values) &&
           swi_is_row_major(sw_shape(target), sw_strides(target).values);
}

#define SQUARED_ERROR(...)                                                                         \
    {                                                                                              \
        .form = "mse_loss(...)", .verb = "find the loss of", .traits = SWI_BROADCASTS | SWI_LOSS,  \
        .operands = {{"the input"}, {"the target", SWI_OWN_DTYPE}}, .plan = plan, __VA_ARGS__      \
    }

sw_tensor *sw_mse_loss_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                          sw_loss_reduction reduction) {
    static const swi_op in_one_pass = SQUARED_ERROR(.run = sum_runs),
                        in_parts = SQUARED_ERROR(.compose = compose);
    bool takes_one_pass = reduction != SW_LOSS_NONE && are_matching_runs(input, target);
    return swi_make(site, &(swi_call){.op = takes_one_pass ? &in_one_pass : &in_parts},
                    SW_TENSORS(input, target), &reduction);
}
