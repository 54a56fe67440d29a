/* Running an elementwise operation: into a new tensor, into `out`, or in place. */
#include "ops/pointwise/pointwise.h"

#include <string.h>

#include <stridewise/resize.h>

#include "history/site.h"
#include "ops/view/view.h"
#include "tensor/costs.h"
#include "tensor/hooks.h"

/* These keep a job's inputs readable. */
typedef struct inputs {
    sw_storage *pinned[SWI_MAX_INPUTS];
    swi_element numbers[SWI_MAX_INPUTS];
    int opened;
} inputs;

static void open_inputs(inputs *in, swi_pointwise *job) {
    in->opened = 0;
    for (int k = 0; k < job->count; k++) {
        swi_operand *operand = &job->map.operands[k + 1];
        operand->strides = job->stretched[k].strides;
        if (job->steps[k]) {
            in->pinned[in->opened++] = swi_storage_pin_unread(job->tensors[k]->storage);
            operand->data = swi_step_elements(job->steps[k], job->tensors[k]->storage).data;
        } else {
            swi_scalar_store(job->operands[k].number, &in->numbers[k], operand->dtype);
            operand->data = in->numbers[k].bytes;
        }
    }
}

static void close_inputs(inputs *in, swi_pointwise *job) {
    for (int k = 0; k < in->opened; k++)
        sw_storage_unpin(in->pinned[k]);
    for (int k = 0; k < SWI_MAX_INPUTS; k++)
        job->map.operands[k + 1].data = NULL;
}

static bool has_values(const swi_pointwise *job) {
    return job->device == SW_CPU && sw_layout_numel(&job->layout) > 0;
}

static sw_error *fill_result(swi_pointwise *job, swi_operand output) {
    inputs in;
    open_inputs(&in, job);
    job->map.operands[0] = output;
    swi_stopwatch stopwatch = swi_stopwatch_start();
    swi_interruptible loop;
    swi_interruptible_begin(&loop, sw_layout_numel(&job->layout));
    swi_run_map(&job->map, swi_shape(&job->layout));
    sw_error *error = swi_interruptible_end(&loop);
    swi_stopwatch_stop(stopwatch);
    close_inputs(&in, job);
    return error;
}

/* A write is never interrupted, since that would leave a mixture of old and new values. */
static void overwrite(swi_pointwise *job, swi_operand output) {
    inputs in;
    open_inputs(&in, job);
    job->map.operands[0] = output;
    swi_stopwatch stopwatch = swi_stopwatch_start();
    swi_loop loop = swi_loop_begin(sw_layout_numel(&job->layout));
    swi_run_map(&job->map, swi_shape(&job->layout));
    swi_loop_end(loop);
    swi_stopwatch_stop(stopwatch);
    close_inputs(&in, job);
}

sw_error *swi_pointwise_test(swi_pointwise *job, bool *answer) {
    for (int k = 0; job->device == SW_META; k++)
        if (job->steps[k] && swi_is_meta(job->operands[k].tensor))
            return swi_check_readable(&job->attempt, job->operands[k].tensor);
    *answer = true;
    swi_complete(&job->attempt, NULL);
    if (!has_values(job))
        return NULL;
    inputs in;
    open_inputs(&in, job);
    swi_interruptible loop;
    swi_interruptible_begin(&loop, sw_layout_numel(&job->layout));
    *answer = swi_map_holds(&job->map, swi_shape(&job->layout));
    sw_error *error = swi_interruptible_end(&loop);
    close_inputs(&in, job);
    return error;
}

/* Looks for a zero among integer divisors before anything is written. It keeps a binding's lock,
 * since the job's steps must outlive it. */
static sw_error *check_divisor(swi_pointwise *job) {
    sw_dtype dtype = job->dtype;
    if (!(job->facts->flags & SWI_CHECKS_DIVISOR) || swi_dtypes[dtype].kind >= SW_NUMBER_FLOAT ||
        !has_values(job))
        return NULL;
    inputs in;
    open_inputs(&in, job);
    sw_layout distinct;
    swi_layout_copy(&distinct, &job->stretched[1]);
    for (int d = 0; d < distinct.rank; d++)
        distinct.shape[d] = distinct.strides[d] ? distinct.shape[d] : 1;
    swi_element zero;
    swi_map differs = {
        .kernel = swi_active_kernels()->maps.of[dtype][SW_NE],
        .count = 3,
        .operands = {{0}, job->map.operands[2], swi_repeated(sw_scalar_int(0), dtype, &zero)},
        .rounded = {SW_BOOL, dtype, dtype},
        .computed = {SW_BOOL, dtype, dtype}};
    bool is_sound = swi_map_holds(&differs, swi_shape(&distinct));
    close_inputs(&in, job);
    return is_sound ? NULL
                    : SWI_FAIL(&job->attempt, .facts = {dtype},
                               .reason = "division by zero: a divisor is 0 as {0:dtype}, which has "
                                         "no infinity");
}

sw_tensor *swi_pointwise_make(swi_pointwise *job) {
    sw_error *error = check_divisor(job);
    if (error)
        return swi_tensor_failing(error);
    sw_tensor *result = swi_tensor_allocate(
        &job->attempt,
        (swi_allocation){.layout = &job->layout, .dtype = job->dtype, .device = job->device});
    if (swi_failed(result))
        return result;
    /* Another thread may replace an operand's own step. */
    job->attempt.input = result->step->parent;
    if (has_values(job))
        error =
            fill_result(job, (swi_operand){result->storage->data, job->dtype, job->layout.strides});
    if (error) {
        sw_release(result);
        return swi_tensor_failing(error);
    }
    return swi_complete(&job->attempt, result);
}

static sw_error *check_cast(const swi_pointwise *job, sw_dtype dtype);

static sw_error *plan_again(const void *refused, sw_tensors tensors) {
    const swi_pointwise *job = refused;
    sw_operand operands[SWI_MAX_INPUTS];
    for (int k = 0; k < job->count; k++)
        operands[k] = job->steps[k] ? SW_TENSOR(tensors.values[k]) : job->operands[k];
    swi_pointwise trial;
    swi_pointwise_begin(&trial, NULL, job->op, operands, job->map.settings, job->is_in_place);
    sw_error *error = swi_pointwise_plan(&trial);
    return error || !job->is_in_place ? error : check_cast(&trial, trial.steps[0]->dtype);
}

/* Adds the operand to convert to an error about dtypes, unless a failed operand brought it. */
static sw_error *with_conversion(const swi_pointwise *job, sw_error *error) {
    for (int k = 0; k < job->count; k++)
        if (!job->operands[k].is_number && !job->steps[k])
            return error;
    if (error->finding.kind != SW_DTYPE_MISMATCH)
        return error;
    return swi_explain_conversion(&job->attempt, error, swi_pointwise_arguments(job), plan_again,
                                  job);
}

sw_tensor *swi_pointwise_apply(const sw_site *site, int op, const sw_operand *operands,
                               const void *settings) {
    swi_pointwise job;
    swi_pointwise_begin(&job, site, op, operands, settings, false);
    sw_error *error = swi_pointwise_plan(&job);
    return error ? swi_tensor_failing(with_conversion(&job, error)) : swi_pointwise_make(&job);
}

static sw_error *check_call(const sw_site *site, sw_op op, sw_operands operands) {
    int arity = (unsigned)op < SWI_PUBLIC_OP_COUNT ? swi_ops[op].arity : 0;
    if (arity && operands.count == (size_t)arity && operands.values)
        return NULL;
    swi_call call = {.form = "apply(...)", .verb = "apply the operation"};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    if (arity && !operands.values)
        return swi_explain_null(&attempt, "list of operands");
    return SWI_FAIL(&attempt, .category = SW_TYPE_ERROR,
                    .facts = {(int)op, arity, (int64_t)operands.count},
                    .reason = arity ? "it takes {1 operand}, not {2}" : "{0} is not an operation");
}

sw_tensor *sw_apply_at(const sw_site *site, sw_op op, sw_operands operands) {
    sw_error *error = check_call(site, op, operands);
    return error ? swi_tensor_failing(error) : swi_pointwise_apply(site, op, operands.values, NULL);
}

sw_tensor *sw_unary_at(const sw_site *site, sw_op op, const sw_tensor *tensor) {
    return sw_apply_at(site, op, SW_OPERANDS(SW_TENSOR(tensor)));
}

sw_tensor *sw_binary_at(const sw_site *site, sw_op op, const sw_tensor *tensor,
                        const sw_tensor *other) {
    return sw_apply_at(site, op, SW_OPERANDS(SW_TENSOR(tensor), SW_TENSOR(other)));
}

/* ---- Writing to a tensor that exists ---- */

static bool has_result_shape(const swi_pointwise *job, const sw_tensor *out) {
    return swi_dims_equal(swi_step_shape(out->step), swi_shape(&job->layout));
}

/* As in PyTorch, `out` must have the result's dtype where values are only picked or adjusted. */
static bool keeps_dtype(const swi_pointwise *job) {
    unsigned flags = job->facts->flags;
    swi_result_rule rule = job->facts->result;
    if (job->count == 1)
        return (rule == SWI_RESULT_SAME || rule == SWI_RESULT_REAL) &&
               !(flags & SWI_WIDENS_BOOLS) && job->dtype == job->promoted;
    return flags & SWI_HAS_CONDITION || (flags & SWI_HAS_BOUNDS && !job->steps[1]);
}

/* Otherwise a result may narrow within its kind, but not fall to a lower one. */
static sw_error *check_cast(const swi_pointwise *job, sw_dtype dtype) {
    sw_number_kind from = swi_dtypes[job->dtype].kind, to = swi_dtypes[dtype].kind;
    bool is_magnitude = job->facts->result == SWI_RESULT_REAL && to == SW_NUMBER_COMPLEX;
    bool is_exact = is_magnitude ? job->is_in_place || dtype != job->promoted
                                 : !job->is_in_place && keeps_dtype(job);
    if (is_exact ? dtype == job->dtype
                 : from <= to || (from == SW_NUMBER_UINT && to == SW_NUMBER_INT))
        return swi_check_computable(&job->attempt, dtype);
    return SWI_FAIL(&job->attempt, .kind = SW_DTYPE_MISMATCH, .fault = SW_FAULT_DTYPE,
                    .facts = {job->dtype, dtype},
                    .reason = "the result is {0:dtype}, and the destination is {1:dtype}");
}

static sw_error *check_device(swi_pointwise *job, const sw_tensor *out) {
    bool suits = swi_is_meta(out) || job->device == SW_CPU;
    for (int k = 0; swi_is_meta(out) && k < job->count; k++)
        suits &= !job->steps[k] || job->steps[k]->rank == 0 || swi_is_meta(job->operands[k].tensor);
    job->device = out->storage->device;
    return suits
               ? NULL
               : swi_explain_no_values(&job->attempt, "of the destination and an operand, only one "
                                                      "is on the meta device");
}

/* A destination of another shape is resized, unless it is an operand. */
static sw_error *check_shape(const swi_pointwise *job, const sw_tensor *out) {
    if (has_result_shape(job, out))
        return swi_check_unaliased(&job->attempt);
    swi_broadcasting broadcasting = {.steps = job->steps,
                                     .count = (size_t)job->count,
                                     .names = job->facts->names,
                                     .is_method = true};
    for (int k = 0; k < job->count; k++) {
        sw_layout own, expanded;
        if (!job->steps[k])
            continue;
        swi_step_layout(job->steps[k], &own);
        if (job->is_in_place && !sw_layout_expand(&own, swi_step_shape(out->step), &expanded, NULL))
            return swi_explain_growing_in_place(&job->attempt, &broadcasting, (size_t)k);
        if (!job->is_in_place && job->operands[k].tensor == out)
            return SWI_FAIL(&job->attempt, .kind = SW_BROADCAST_MISMATCH,
                            .reason = "the result has another shape, and `out` cannot be resized "
                                      "since it is an operand too");
    }
    return NULL;
}

/* Says whether writing the result could change operand k before it has been read. */
static bool is_overwritten_early(const swi_pointwise *job, int k, const sw_tensor *out) {
    const sw_tensor *source = job->operands[k].tensor;
    if (!job->steps[k] || source == out)
        return false;
    sw_layout to;
    if (has_result_shape(job, out))
        swi_step_layout(out->step, &to);
    else
        swi_layout_copy(&to, &job->layout);
    to.offset = out->step->offset;
    bool is_same = out->storage == source->storage && out->step->dtype == source->step->dtype &&
                   to.offset == source->step->offset;
    for (int d = 0; d < to.rank; d++)
        is_same &= to.shape[d] == 1 || to.strides[d] == job->stretched[k].strides[d];
    return !is_same && swi_layouts_overlap(&to, out->step->dtype, out->storage, source->step,
                                           source->storage) != SW_OVERLAP_NO;
}

static sw_error *fill(swi_pointwise *job, sw_tensor *out) {
    if (!has_result_shape(job, out)) {
        sw_site site = swi_site_spelt(job->attempt.site, job->facts->forms.with_tensor);
        sw_error *error = sw_set_storage__at(&site, out, out->storage, out->step->offset,
                                             swi_shape(&job->layout), swi_strides(&job->layout));
        if (error)
            return error;
    }
    job->attempt.input = out->step;
    swi_commit_write(&job->attempt, out);
    if (has_values(job)) {
        sw_storage *pinned = swi_storage_pin_unread(out->storage);
        swi_step *step = swi_step_retain(out->step);
        overwrite(job, swi_step_elements(step, pinned));
        swi_step_release(step);
        sw_storage_unpin(pinned);
    }
    return NULL;
}

static sw_error *plan_into(swi_pointwise *job, sw_tensor *out, bool is_in_place) {
    sw_error *error = swi_pointwise_plan(job);
    job->attempt.input = out ? out->step : NULL;
    if (error)
        return with_conversion(job, error);
    if ((error = swi_check_writable(&job->attempt, out)))
        return error;
    assert(out);
    if ((error = check_shape(job, out)))
        return error;
    if ((error = check_cast(job, out->step->dtype)))
        return is_in_place ? with_conversion(job, error) : error;
    return check_device(job, out);
}

/* Returns an operand that the write would change before it is read, or -1. */
static int find_overwritten(const swi_pointwise *job, const sw_tensor *out) {
    for (int k = 0; has_values(job) && k < job->count; k++)
        if (is_overwritten_early(job, k, out))
            return k;
    return -1;
}

sw_error *swi_pointwise_apply_into(const sw_site *site, int op, const sw_operand *operands,
                                   const void *settings, sw_tensor *out, bool is_in_place) {
    swi_pointwise job;
    sw_operand replaced[SWI_MAX_INPUTS];
    sw_tensor *snapshots[SWI_MAX_INPUTS];
    int snapshot_count = 0;
    sw_error *error;
    for (;;) {
        swi_pointwise_begin(&job, site, op, operands, settings, is_in_place);
        error = plan_into(&job, out, is_in_place);
        int k = error ? -1 : find_overwritten(&job, out);
        if (k < 0)
            break;
        /* Copying may let other threads change any handle, so the call starts over. */
        swi_call copy = swi_clone_call(SW_PRESERVE_FORMAT);
        copy.form = (is_in_place ? job.facts->in_place_forms : job.facts->forms).with_tensor;
        operands = memmove(replaced, operands, (size_t)job.count * sizeof *operands);
        assert(snapshot_count < SWI_MAX_INPUTS);
        replaced[k].tensor = snapshots[snapshot_count++] =
            swi_tensor_apply(site, operands[k].tensor, &copy);
    }
    if (!error && !(error = check_divisor(&job)))
        error = fill(&job, out);
    while (snapshot_count > 0)
        sw_release(snapshots[--snapshot_count]);
    return error;
}

sw_error *sw_apply_out_at(const sw_site *site, sw_op op, sw_operands operands, sw_tensor *out) {
    sw_error *error = check_call(site, op, operands);
    return error ? error : swi_pointwise_apply_into(site, op, operands.values, NULL, out, false);
}

sw_error *sw_apply__at(const sw_site *site, sw_op op, sw_operands operands) {
    sw_error *error = check_call(site, op, operands);
    if (error)
        return error;
    const sw_operand *first = operands.values;
    return swi_pointwise_apply_into(site, op, first, NULL,
                                    first->is_number ? NULL : (sw_tensor *)first->tensor, true);
}
