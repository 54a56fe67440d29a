#include "ops/reduce/loop_scan.h"
#include "ops/reduce/reduction.h"

/* A tensor that is not row-major, or not of the result's dtype, is first converted into the result,
 * and summed there. */
static void compute(sw_tensor *result, const sw_layout *layout, const sw_tensor *tensor, int dim) {
    swi_scan scan = {.to = result->storage->data,
                     .from = result->storage->data,
                     .dtype = result->step->dtype,
                     .outer = 1,
                     .depth = 1,
                     .inner = 1};
    for (int d = 0; d < layout->rank; d++)
        *(d < dim ? &scan.outer : d == dim ? &scan.depth : &scan.inner) *= layout->shape[d];
    swi_access from;
    swi_access_open(&from, tensor);
    swi_loop loop = swi_loop_begin(result->step->numel);
    if (from.dtype == scan.dtype && sw_layout_is_contiguous(&from.layout, SW_CONTIGUOUS_FORMAT))
        scan.from = swi_access_operand(&from).data;
    else
        swi_copy(layout->rank, layout->shape, (swi_operand){scan.to, scan.dtype, layout->strides},
                 swi_access_operand(&from));
    swi_run_scan(scan);
    swi_loop_end(loop);
    swi_access_close(&from);
}

static sw_tensor *cumsum(const sw_site *site, const sw_tensor *tensor, int64_t dim, sw_dtype dtype,
                         const char *form) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = form,
                     .verb = "take running sums of",
                     .numbers = {dim, (int)dtype}};
    sw_error *error = swi_check_reducible_as(site, &call, tensor, SWI_ANY_NUMBERS, dtype);
    if (error)
        return swi_tensor_failing(error);
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_layout out;
    sw_refusal why;
    int along;
    if (!swi_wrap_dim(dim, tensor->step->rank, &along, &why) ||
        !sw_layout_dense(swi_step_shape(tensor->step), SW_CONTIGUOUS_FORMAT, &out, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    if (dtype == SW_BOOL)
        return swi_tensor_failing(SWI_FAIL(&attempt, .reason = "the sums cannot be bool"));
    sw_tensor *result = swi_tensor_allocate(
        &attempt, (swi_request){.layout = &out, .dtype = dtype, .device = tensor->storage->device});
    if (!swi_failed(result) && !swi_is_meta(result) && result->step->numel > 0)
        compute(result, &out, tensor, along);
    return result;
}

sw_tensor *sw_cumsum_at(const sw_site *site, const sw_tensor *tensor, int64_t dim) {
    return cumsum(site, tensor, dim, swi_sum_dtype(sw_tensor_dtype(tensor)), "cumsum(%a)");
}

sw_tensor *sw_cumsum_as_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                           sw_dtype dtype) {
    return cumsum(site, tensor, dim, dtype, "cumsum(%a, dtype=%d)");
}
