/* What the operations' rules are written with. Each check returns true, or fills in the job's
 * refusal and returns false, so that checks chain with &&. */
#ifndef SWI_OPS_RULE_H
#define SWI_OPS_RULE_H

#include "explain/shape_rules.h"
#include "ops/driver.h"

static inline int swi_rank(const swi_job *job, int operand) {
    return job->steps[operand]->rank;
}

static inline sw_dims swi_shape_of(const swi_job *job, int operand) {
    return swi_step_shape(job->steps[operand]);
}

static inline int64_t swi_size_of(const swi_job *job, int operand, int dim) {
    return dim == SWI_RANK ? swi_rank(job, operand) : swi_step_size(job->steps[operand], dim);
}

/* Returns the dim at `place` from the end, where the last is at place 1. */
static inline swi_side swi_from_end(const swi_job *job, int operand, int place) {
    return (swi_side){operand, swi_rank(job, operand) - place};
}

/* `return SWI_REFUSE_JOB(job, .reason = ...)` refuses with the fields of an sw_refusal. */
#define SWI_REFUSE_JOB(job, ...) SWI_REFUSE(&(job)->refusal.why, __VA_ARGS__)

/* This refuses an operand's dim or its rank, with a reason that follows the operation's name. */
#define SWI_REFUSE_DIM(job, operand, dim, ...)                                                     \
    swi_refuse_size(job, (swi_side){operand, dim}, SWI_NO_SIDE, &(const sw_refusal){__VA_ARGS__})

static inline bool swi_refuse_size(swi_job *job, swi_side given, swi_side model,
                                   const sw_refusal *why) {
    job->refusal = (swi_refusal){.why = *why, .given = given, .model = model, .is_mismatch = true};
    job->refusal.why.kind = SW_SIZE_MISMATCH;
    return false;
}

/* Takes over the result of a check that explains itself, which is NULL if it passed. */
static inline bool swi_passes(swi_job *job, sw_error *error) {
    job->refusal.error = error;
    return !error;
}

/* Refuses a job whose operands are known not to fit these rules. */
bool swi_refuse_misfit(swi_job *job, const swi_shape_rules *rules);

/* Refuses the job, for this reason, because an operand is on meta. */
bool swi_refuse_meta(swi_job *job, const char *reason);

/* Refuses an operand's dtype, which is {0} in the reason. The driver finds the conversion. */
static inline bool swi_refuse_dtype(swi_job *job, int operand, const char *reason) {
    job->refusal.given.operand = operand;
    return SWI_REFUSE_JOB(job, .kind = SW_DTYPE_MISMATCH, .fault = SW_FAULT_DTYPE, .reason = reason,
                          .facts = {job->steps[operand]->dtype});
}

/* Words a refusal of the operand `index`, of which some value is out of range in the operand
 * `table`. The caller fills in the lookup's kind, dim, size and ignored index. */
void swi_word_indices(sw_finding *finding, const swi_job *job, int table, int index,
                      swi_lookup lookup);

/* The size at `given` must be `expected`. In `reason`, {0} is that and {1} is the size given. */
bool swi_expect(swi_job *job, swi_side given, swi_side model, int64_t expected, const char *reason);

/* The size at `given` must be that at `model`. */
bool swi_match(swi_job *job, swi_side given, swi_side model, const char *reason);

bool swi_has_rank(swi_job *job, int operand, int rank, const char *reason);
bool swi_has_dims(swi_job *job, int operand, int least);

/* The operand must be absent, or a vector of `channels` entries. */
bool swi_has_one_per_channel(swi_job *job, int operand, swi_side model, int64_t channels);

/* The dtype must be float16, bfloat16, float32 or float64. */
bool swi_is_float(swi_job *job, sw_dtype dtype);

/* The dtype must be one that matrices can be multiplied in. */
bool swi_has_product(swi_job *job, sw_dtype dtype);

/* A chance of dropout must be from 0 to 1. */
bool swi_is_chance(swi_job *job, double chance);

/* Lays a result out in row-major order. */
static inline bool swi_row_major(swi_job *job, sw_dims shape, swi_result_plan *out) {
    return sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &out->layout, &job->refusal.why);
}

/* Lays a result out with the first operand's shape and its order of dims in memory. */
bool swi_like_input(swi_job *job, swi_result_plan *out);

/* Plans a second result, of int64 indices, with the layout of the first. */
void swi_plan_indices(swi_result_plan *out);

/* Returns the work of a result whose every element is a sum of `depth` products. */
static inline int64_t swi_product_work(const swi_result_plan *out, int64_t depth) {
    const int64_t products_per_element = 8; /* So many cost about as much as copying an element. */
    return swi_multiply_saturating(swi_layout_numel(&out->layout), depth) / products_per_element;
}

#endif
