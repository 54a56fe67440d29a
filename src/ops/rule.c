#include "ops/rule.h"

bool swi_expect(swi_job *job, swi_side given, swi_side model, int64_t expected,
                const char *reason) {
    int64_t size = swi_size_of(job, given.operand, given.dim);
    return size == expected ||
           swi_refuse_size(job, given, model,
                           &(sw_refusal){.reason = reason, .facts = {expected, size}});
}

bool swi_match(swi_job *job, swi_side given, swi_side model, const char *reason) {
    return swi_expect(job, given, model, swi_size_of(job, model.operand, model.dim), reason);
}

bool swi_has_rank(swi_job *job, int operand, int rank, const char *reason) {
    return swi_expect(job, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, rank, reason);
}

bool swi_has_dims(swi_job *job, int operand, int least) {
    return swi_rank(job, operand) >= least ||
           swi_has_rank(job, operand, least, "expects at least {0 dim} and gets {1}");
}

bool swi_has_one_per_channel(swi_job *job, int operand, swi_side model, int64_t channels) {
    return !job->steps[operand] ||
           (swi_has_rank(job, operand, 1,
                         "expects a vector with an entry for each channel and gets {1 dim}") &&
            swi_expect(job, (swi_side){operand, 0}, model, channels,
                       "expects an entry for each of {0 channel} and gets {1}"));
}

bool swi_is_float(swi_job *job, sw_dtype dtype) {
    return (sw_dtype_kind(dtype) == SW_NUMBER_FLOAT && swi_is_computable(dtype)) ||
           SWI_REFUSE_JOB(job, .facts = {dtype},
                          .reason = "it computes in floats of 16 bits or more, not {0:dtype}: "
                                    "convert with float()");
}

bool swi_has_product(swi_job *job, sw_dtype dtype) {
    return (dtype != SW_BOOL && swi_is_computable(dtype)) ||
           SWI_REFUSE_JOB(job, .facts = {dtype},
                          .reason = "there is no matrix product of {0:dtype}: convert with to()");
}

bool swi_is_chance(swi_job *job, double chance) {
    return (chance >= 0 && chance <= 1) ||
           SWI_REFUSE_JOB(job, .category = SW_VALUE_ERROR,
                          .reason = "the chance of dropout must be from 0 to 1");
}

bool swi_like_input(swi_job *job, swi_result_plan *out) {
    sw_layout in;
    swi_step_layout(job->steps[0], &in);
    out->keeps_order = true;
    return sw_layout_like(&in, SW_PRESERVE_FORMAT, &out->layout, &job->refusal.why);
}

void swi_plan_indices(swi_result_plan *out) {
    out[1] = out[0];
    out[1].dtype = SW_INT64;
}
