#include "ops/rule.h"

#include "watch/notes.h"

/* A trial of a fix needs no explanation, whose own search would nest in the first on the stack. */
bool swi_refuse_misfit(swi_job *job, const swi_shape_rules *rules) {
    bool is_trial = !job->storages;
    return !is_trial && swi_passes(job, swi_explain_misfit(&job->attempt, rules));
}

bool swi_refuse_meta(swi_job *job, const char *reason) {
    const swi_step *meta = NULL;
    for (size_t k = job->count; job->storages && k > 0; k--)
        if (job->steps[k - 1] && job->storages[k - 1]->device == SW_META)
            meta = job->steps[k - 1];
    return swi_passes(job, swi_certain(swi_explain_meta(&job->attempt, meta, reason)));
}

/* Another thread may have mended the indices since they were found wrong. */
void swi_word_indices(sw_finding *finding, const swi_job *job, int table, int index,
                      swi_lookup lookup) {
    const swi_op *op = job->attempt.call->op;
    swi_scratch scratch = {0};
    lookup.table =
        swi_argument_of(op, (size_t)table, job->steps[table]->rank ? job->steps[table] : NULL);
    lookup.index = swi_argument_of(op, (size_t)index, job->steps[index]);
    lookup.values = sw_dims_of((const int64_t *)swi_rows(job, index, SW_INT64, &scratch),
                               (size_t)job->steps[index]->numel);
    swi_step *write = swi_last_write(&job->storages[index]->notes);
    lookup.last_write = write;
    if (scratch.failed || !swi_word_lookup(finding, job->attempt.site, &lookup))
        swi_text_add(&finding->message, "an index is out of range");
    swi_step_release(write);
    finding->message.failed |= !swi_scratch_free(&scratch);
}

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
           SWI_REFUSE_JOB(job, .kind = SW_DTYPE_MISMATCH, .fault = SW_FAULT_DTYPE, .facts = {dtype},
                          .reason = "it computes in floats of 16 bits or more, not {0:dtype}");
}

bool swi_has_product(swi_job *job, sw_dtype dtype) {
    return (dtype != SW_BOOL && swi_is_computable(dtype)) ||
           SWI_REFUSE_JOB(job, .kind = SW_DTYPE_MISMATCH, .fault = SW_FAULT_DTYPE, .facts = {dtype},
                          .reason = "there is no matrix product of {0:dtype}");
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
