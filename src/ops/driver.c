#include "ops/driver.h"

#include "base/memory.h"
#include "history/site.h"
#include "ops/conversions.h"
#include "ops/rule.h"
#include "ops/view/view.h"
#include "tensor/costs.h"
#include "tensor/hooks.h"
#include "tensor/write.h"

const swi_operand_spec *swi_operand_spec_of(const swi_op *op, size_t operand) {
    static const swi_operand_spec lone = {.name = "the input"};
    if (!op->operands[0].name)
        return &lone;
    if (op->repeated) {
        size_t listed = SWI_MAX_OPERAND_SPECS;
        while (!op->operands[listed - 1].name)
            listed--;
        size_t fixed = listed - (size_t)op->repeated;
        operand = operand < fixed ? operand : fixed + (operand - fixed) % (size_t)op->repeated;
    }
    assert(operand < SWI_MAX_OPERAND_SPECS && op->operands[operand].name);
    return &op->operands[operand];
}

/* ---- Operands ---- */

swi_argument swi_argument_of(const swi_op *op, size_t operand, const swi_step *step) {
    const swi_operand_spec *spec = swi_operand_spec_of(op, operand);
    return (swi_argument){
        .step = step, .name = spec->name, .is_parameter = spec->flags & SWI_PARAMETER};
}

static swi_arguments arguments_of(const swi_attempt *attempt) {
    swi_arguments arguments = {0};
    for (size_t k = 0; k < attempt->operands.count && k < SWI_MAX_ARGUMENTS; k++) {
        const sw_tensor *operand = attempt->operands.values[k];
        arguments.values[arguments.count++] =
            swi_argument_of(attempt->call->op, k, operand ? operand->step : NULL);
    }
    return arguments;
}

static sw_error *check_operands(const swi_attempt *attempt) {
    const swi_op *op = attempt->call->op;
    sw_tensors operands = attempt->operands;
    for (size_t k = 0; k < operands.count; k++) {
        const sw_tensor *operand = operands.values[k];
        if (swi_failed(operand) && (operand || !(swi_operand_spec_of(op, k)->flags & SWI_OPTIONAL)))
            return swi_error_of(attempt, operand);
    }
    for (size_t k = 1; k < operands.count; k++) {
        const sw_tensor *first = operands.values[0], *operand = operands.values[k];
        if (operand && swi_is_meta(operand) != swi_is_meta(first) &&
            !(swi_operand_spec_of(op, k)->flags & SWI_OWN_DEVICE))
            return swi_explain_two_devices(attempt, arguments_of(attempt));
    }
    return op->traits & SWI_WRITES ? swi_check_writable(attempt, operands.values[0]) : NULL;
}

/* Once it is held, an operand stays as it is whatever other threads do to its handle. */
static void hold(swi_job *job, size_t k, const sw_tensor *operand) {
    job->steps[k] = operand ? swi_step_retain(operand->step) : NULL;
    job->storages[k] = operand ? swi_storage_pin_unread(operand->storage) : NULL;
}

static void let_go(swi_job *job, size_t k) {
    swi_step_release((swi_step *)job->steps[k]);
    sw_storage_unpin(job->storages[k]);
}

swi_operand swi_stretched_elements(const swi_job *job, int operand, int rank, int64_t *strides) {
    const swi_step *step = job->steps[operand];
    for (int d = 0, own = step->rank - rank; d < rank; d++, own++)
        strides[d] = own < 0 || swi_step_size(step, own) == 1 ? 0 : swi_step_stride(step, own);
    return (swi_operand){swi_elements(job, operand).data, step->dtype, strides};
}

char *swi_rows(const swi_job *job, int operand, sw_dtype dtype, swi_scratch *scratch) {
    const swi_step *step = job->steps[operand];
    if (!step || step->numel == 0)
        return NULL;
    return swi_scratch_rows(scratch, swi_step_shape(step), swi_elements(job, operand), dtype);
}

/* ---- The three sorts of operation ---- */

static bool dtypes_agree(swi_job *job) {
    for (size_t k = 1; k < job->count; k++) {
        sw_dtype wanted = job->steps[0]->dtype;
        if (!job->steps[k] || job->steps[k]->dtype == wanted)
            continue;
        unsigned flags = swi_operand_spec_of(job->attempt.call->op, k)->flags;
        if (!(flags & SWI_OWN_DTYPE) &&
            !(flags & SWI_MAY_BE_WIDER && job->steps[k]->dtype == swi_compute_dtype(wanted)))
            return swi_refuse_dtype(job, (int)k, "it does not promote dtypes");
    }
    return true;
}

bool swi_job_plan(swi_job *job) {
    const swi_op *op = job->attempt.call->op;
    for (int k = 0; k <= op->extra_results; k++) {
        swi_result_plan *out = &job->results[k];
        out->dtype = job->count ? job->steps[0]->dtype : SW_BOOL;
        out->is_zeroed = out->keeps_order = false;
        out->dropped = out->fresh = 0;
        swi_layout_begin(&out->layout, 0);
    }
    job->work = 0;
    job->is_idle = job->scratch.failed = false;
    job->scratch.count = 0;
    job->refusal = (swi_refusal){0};
    return dtypes_agree(job) && (!op->plan || op->plan(job, job->results));
}

static sw_error *plan_again(const void *refused, sw_tensors operands) {
    swi_job *trial = swi_allocate(sizeof *trial + 2 * operands.count * sizeof(void *));
    if (!trial)
        return &swi_out_of_memory_error;
    *trial = *(const swi_job *)refused;
    trial->steps = (const swi_step **)(trial + 1);
    trial->storages = (sw_storage **)(trial->steps + operands.count);
    trial->attempt.operands = operands;
    trial->device = SW_META;
    for (size_t k = 0; k < operands.count; k++)
        hold(trial, k, operands.values[k]);
    sw_error *error = swi_job_plan(trial) ? NULL : swi_explain_job(trial);
    swi_scratch_free(&trial->scratch);
    for (size_t k = 0; k < operands.count; k++)
        let_go(trial, k);
    swi_free(trial);
    return error;
}

static sw_error *explain_plan(const swi_job *job) {
    sw_error *error = swi_explain_job(job);
    if (error->finding.kind != SW_DTYPE_MISMATCH)
        return error;
    return swi_explain_conversion(&job->attempt, error, arguments_of(&job->attempt), plan_again,
                                  job);
}

static bool has_loop(const swi_job *job, int64_t count) {
    return job->device == SW_CPU && count > 0 && !job->is_idle && job->attempt.call->op->run;
}

static sw_error *fill_results(swi_job *job, const swi_operand *out, int64_t count) {
    swi_stopwatch stopwatch = swi_stopwatch_start();
    swi_interruptible loop;
    swi_interruptible_begin(&loop, swi_max(job->work, count));
    bool is_done = job->attempt.call->op->run(job, out);
    sw_error *error = swi_interruptible_end(&loop);
    swi_stopwatch_stop(stopwatch);
    return error || is_done ? error : swi_explain_job(job);
}

static sw_tensor *allocate(const swi_job *job, const swi_result_plan *plan) {
    swi_call call = *job->attempt.call;
    call.dropped = plan->dropped;
    call.fresh = plan->fresh;
    call.keeps_order = plan->keeps_order;
    swi_attempt attempt = job->attempt;
    attempt.call = &call;
    return swi_tensor_allocate(&attempt,
                               (swi_allocation){.layout = &plan->layout,
                                                .dtype = plan->dtype,
                                                .device = job->device,
                                                .is_zeroed = plan->is_zeroed,
                                                .is_copy = swi_call_has(&call, SWI_MOVES)});
}

static sw_error *make_results(swi_job *job, sw_tensor **results) {
    int count = 1 + job->attempt.call->op->extra_results, made = 0;
    sw_tensor *tensors[SWI_MAX_RESULTS];
    swi_operand out[SWI_MAX_RESULTS];
    sw_error *error = NULL;
    do {
        sw_tensor *tensor = tensors[made] = allocate(job, &job->results[made]);
        if (!(error = sw_error_retain(tensor->error)))
            out[made] = swi_step_elements(tensor->step, tensor->storage);
    } while (++made < count && !error);
    if (!error && has_loop(job, tensors[0]->step->numel))
        error = fill_results(job, out, tensors[0]->step->numel);
    for (int k = 0; k < made; k++)
        if (error)
            sw_release(tensors[k]);
        else
            results[k] = swi_complete(&job->attempt, tensors[k]);
    return error;
}

/* Puts a copy in the place of an operand that the write could change before it is read. */
static sw_error *read_first(swi_job *job, size_t k) {
    if (swi_step_overlap(job->steps[0], job->storages[0], job->steps[k], job->storages[k]) ==
        SW_OVERLAP_NO)
        return NULL;
    SW_AUTO sw_tensor *held = swi_handle_new(job->storages[k], job->steps[k]);
    if (!held)
        return &swi_out_of_memory_error;
    swi_call clone = swi_clone_call(SW_PRESERVE_FORMAT);
    clone.form = job->attempt.call->op->form;
    SW_AUTO sw_tensor *copy = swi_tensor_apply(job->attempt.site, held, &clone);
    if (swi_failed(copy))
        return swi_error_of(&job->attempt, copy);
    let_go(job, k);
    hold(job, k, copy);
    return NULL;
}

/* A write is never interrupted, since that would leave a mixture of old and new values. */
static sw_error *write_in_place(swi_job *job) {
    assert(job->count > 0);
    int64_t count = job->steps[0]->numel;
    bool moves_values = has_loop(job, count);
    for (size_t k = 1; k < job->count && moves_values; k++) {
        unsigned flags = swi_operand_spec_of(job->attempt.call->op, k)->flags;
        sw_error *error = job->steps[k] && flags & SWI_READ_FIRST ? read_first(job, k) : NULL;
        if (error)
            return error;
    }
    swi_commit_write(&job->attempt, job->attempt.operands.values[0]);
    if (!moves_values)
        return NULL;
    swi_operand target = swi_elements(job, 0);
    swi_stopwatch stopwatch = swi_stopwatch_start();
    swi_loop loop = swi_loop_begin(swi_max(job->work, count));
    bool is_done = job->attempt.call->op->run(job, &target);
    swi_loop_end(loop);
    swi_stopwatch_stop(stopwatch);
    if (job->attempt.copied_bytes && swi_is_watching())
        swi_enter_write(&job->attempt);
    assert(is_done);
    return is_done ? NULL : &swi_out_of_memory_error;
}

const sw_tensor *swi_keep(swi_job *job, sw_tensor *tensor) {
    sw_tensor **kept = swi_grow(job->kept, &job->kept_capacity, job->kept_count + 1, sizeof *kept);
    if (!kept) {
        sw_release(tensor);
        return &swi_out_of_memory_tensor;
    }
    job->kept = kept;
    return kept[job->kept_count++] = tensor;
}

/* The parts go into the history under the composite's name, and the watch does not judge them. */
static sw_error *compose(swi_job *job, sw_tensor **result) {
    const swi_op *op = job->attempt.call->op;
    job->inner_site = swi_site_spelt(job->attempt.site, op->form);
    job->inner_site.is_indirect = true;
    job->kept = NULL;
    job->kept_count = job->kept_capacity = 0;
    const sw_tensor *last = op->compose(job);
    sw_error *error = sw_error_retain(last->error);
    if (!error)
        *result = swi_complete(&job->attempt, sw_retain(last));
    while (job->kept_count > 0)
        sw_release(job->kept[--job->kept_count]);
    swi_free(job->kept);
    return error;
}

static sw_error *run_job(swi_job *job, sw_tensor **results) {
    const swi_op *op = job->attempt.call->op;
    sw_error *error;
    if (!swi_job_plan(job) || job->scratch.failed)
        error = explain_plan(job);
    else if (op->compose)
        error = compose(job, results);
    else
        error = op->traits & SWI_WRITES ? write_in_place(job) : make_results(job, results);
    swi_scratch_free(&job->scratch);
    return error;
}

sw_error *swi_invoke(const sw_site *site, const swi_call *call, sw_tensors operands, void *settings,
                     sw_tensor **results) {
    const sw_tensor *first = operands.count ? operands.values[0] : NULL;
    swi_job job; /* It is large, so each member is set where it is first needed. */
    job.attempt = swi_attempt_on(site, call, first);
    job.attempt.operands = operands;
    job.attempt.settings = job.settings = settings;
    sw_error *error = check_operands(&job.attempt);
    if (error)
        return error;
    const swi_step *few_steps[SWI_MAX_OPERAND_SPECS];
    sw_storage *few_storages[SWI_MAX_OPERAND_SPECS];
    bool are_few = operands.count <= SWI_MAX_OPERAND_SPECS;
    job.steps = are_few ? few_steps : swi_allocate_zeroed(operands.count, 2 * sizeof(void *));
    if (!job.steps)
        return &swi_out_of_memory_error;
    job.storages = are_few ? few_storages : (sw_storage **)(job.steps + operands.count);
    job.count = operands.count;
    job.device = first ? first->storage->device : SW_CPU;
    for (size_t k = 0; k < operands.count; k++)
        hold(&job, k, operands.values[k]);
    error = run_job(&job, results);
    for (size_t k = 0; k < operands.count; k++)
        let_go(&job, k);
    if (!are_few)
        swi_free(job.steps);
    return error;
}

sw_tensor *swi_make(const sw_site *site, const swi_call *call, sw_tensors operands,
                    void *settings) {
    sw_tensor *results[SWI_MAX_RESULTS] = {0};
    sw_error *error = swi_invoke(site, call, operands, settings, results);
    return error ? swi_tensor_failing(error) : results[0];
}

sw_pair swi_make_pair(const sw_site *site, const swi_call *call, sw_tensors operands,
                      void *settings) {
    sw_tensor *results[SWI_MAX_RESULTS] = {0};
    sw_error *error = swi_invoke(site, call, operands, settings, results);
    if (!error)
        return (sw_pair){results[0], results[1]};
    sw_tensor *failed = swi_tensor_failing(error);
    return (sw_pair){failed, sw_retain(failed)};
}
