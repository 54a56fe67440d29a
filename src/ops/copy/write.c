/* Writing to a tensor: fill_, copy_ and assignment. */
#include <stridewise/copy.h>

#include "ops/index/indexing.h"
#include "ops/rule.h"
#include "ops/view/view.h"
#include "tensor/write.h"

enum {
    DESTINATION,
    SOURCE
};

/* Copies to the destination, with each of its dims of stride 0 cut to the entry that it repeats. */
static void write_once(const swi_job *job, swi_operand to, swi_operand from) {
    int64_t shape[SW_MAX_DIMS];
    int rank = swi_rank(job, DESTINATION);
    for (int d = 0; d < rank; d++)
        shape[d] = to.strides[d] == 0 ? 1 : swi_size_of(job, DESTINATION, d);
    swi_copy(rank, shape, to, from);
}

/* ---- Filling ---- */

typedef struct filling {
    sw_scalar value;
    swi_overflow overflow;
} filling;

static bool plan_fill(swi_job *job, swi_result_plan *out) {
    const filling *fill = job->settings;
    return swi_passes(job,
                      swi_check_scalar(&job->attempt, fill->value, out->dtype, fill->overflow));
}

static bool run_fill(swi_job *job, const swi_operand *out) {
    const filling *fill = job->settings;
    swi_element element;
    write_once(job, *out, swi_repeated(fill->value, out->dtype, &element));
    return true;
}

static const swi_op fill_op = {
    .form = "fill_(%v)", .verb = "fill", .traits = SWI_WRITES, .plan = plan_fill, .run = run_fill};

sw_error *sw_fill__at(const sw_site *site, sw_tensor *tensor, sw_scalar value) {
    filling fill = {value, swi_fill_overflow(sw_numel(tensor))};
    return swi_invoke(site, &(swi_call){.op = &fill_op, .extra = &value}, SW_TENSORS(tensor), &fill,
                      NULL);
}

/* ---- Copying ---- */

static bool is_same_memory(const swi_job *job) {
    int64_t strides[SW_MAX_DIMS];
    int rank = swi_rank(job, DESTINATION);
    swi_operand to = swi_elements(job, DESTINATION),
                from = swi_stretched_elements(job, SOURCE, rank, strides);
    for (int d = 0; d < rank; d++)
        if (swi_size_of(job, DESTINATION, d) > 1 && to.strides[d] != strides[d])
            return false;
    return to.dtype == from.dtype && to.data == from.data;
}

/* The settings tell whether the call is an assignment. */
static bool plan_copy(swi_job *job, swi_result_plan *out) {
    bool is_assignment = *(const bool *)job->settings;
    const swi_step *destination = job->steps[DESTINATION], *source = job->steps[SOURCE];
    sw_layout own;
    swi_step_layout(source, &own);
    if (!sw_layout_expand(&own, swi_step_shape(destination), &out->layout, NULL))
        return swi_passes(job, swi_explain_unfit_source(&job->attempt, source,
                                                        is_assignment ? "source" : "copy_(source",
                                                        is_assignment ? "" : ")"));
    /* As in PyTorch, assigning a tensor with no dims is a fill. */
    bool is_fill = is_assignment && source->rank == 0;
    if (!is_fill && !swi_passes(job, swi_check_unaliased(&job->attempt)))
        return false;
    if (job->device == SW_META || destination->numel == 0)
        return true;
    if (!swi_has_values(job, SOURCE))
        return swi_refuse_meta(job, SWI_NO_VALUES);
    job->is_idle = is_same_memory(job);
    job->attempt.copied_bytes = job->is_idle ? 0 : swi_step_nbytes(destination);
    return true;
}

static bool run_copy(swi_job *job, const swi_operand *out) {
    int64_t strides[SW_MAX_DIMS];
    write_once(job, *out, swi_stretched_elements(job, SOURCE, swi_rank(job, DESTINATION), strides));
    return true;
}

static const swi_op copy_op = {
    .form = "copy_(source)",
    .verb = "copy into",
    .traits = SWI_WRITES,
    .operands = {{"the destination"},
                 {"the source", SWI_OWN_DTYPE | SWI_OWN_DEVICE | SWI_READ_FIRST}},
    .plan = plan_copy,
    .run = run_copy};

sw_error *sw_copy__at(const sw_site *site, sw_tensor *tensor, const sw_tensor *source) {
    swi_call call = {.op = &copy_op};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (tensor == source)
        return swi_check_writable(&attempt, tensor);
    return swi_invoke(site, &call, SW_TENSORS(tensor, source), &(bool){false}, NULL);
}

/* ---- Assignment ---- */

static swi_call assignment(const swi_op *op, sw_subscripts subscripts, const char *form) {
    swi_call call = swi_index_call(subscripts);
    call.op = op;
    call.form = form;
    call.verb = "assign to";
    call.is_on_part = true;
    return call;
}

sw_tensor *swi_without_leading_ones(const sw_site *site, const sw_tensor *source, int rank) {
    int64_t dims[SW_MAX_DIMS];
    sw_dims shape = sw_shape(source);
    size_t count = 0;
    for (; count + (size_t)rank < shape.count && shape.values[count] == 1; count++)
        dims[count] = (int64_t)count;
    return count ? sw_squeeze_dims_at(site, source, sw_dims_of(dims, count)) : sw_retain(source);
}

sw_error *sw_assign_at(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                       const sw_tensor *source) {
    if (swi_has_index_tensor(subscripts))
        return swi_assign_by_tensors(site, tensor, subscripts, source, NULL);
    swi_call call = assignment(&copy_op, subscripts, "[%x] = source");
    SW_AUTO sw_tensor *part = sw_index_at(site, tensor, subscripts);
    SW_AUTO sw_tensor *trimmed = swi_without_leading_ones(site, source, sw_dim(part));
    return swi_invoke(site, &call, SW_TENSORS(part, trimmed), &(bool){true}, NULL);
}

sw_error *sw_assign_scalar_at(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                              sw_scalar value) {
    if (swi_has_index_tensor(subscripts))
        return swi_assign_by_tensors(site, tensor, subscripts, NULL, &value);
    swi_call call = assignment(&fill_op, subscripts, "[%x] = value");
    SW_AUTO sw_tensor *part = sw_index_at(site, tensor, subscripts);
    filling fill = {value, SWI_OVERFLOW_BELOW_32_BITS};
    return swi_invoke(site, &call, SW_TENSORS(part), &fill, NULL);
}
