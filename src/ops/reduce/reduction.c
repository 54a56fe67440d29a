#include "ops/reduce/reduction.h"

#include "base/blocks.h"
#include "explain/reductions.h"
#include "layout/reduce.h"
#include "tensor/scalar.h"

static const char *objection(swi_domain domain, sw_dtype dtype) {
    sw_number_kind kind = swi_dtypes[dtype].kind;
    if (!swi_is_computable(dtype))
        return "{0:dtype} can be stored, viewed and converted, but not computed on";
    if (domain == SWI_FRACTIONS && kind < SW_NUMBER_FLOAT)
        return "it needs floating-point or complex numbers, not {0:dtype}";
    if (domain >= SWI_ORDERED && kind == SW_NUMBER_COMPLEX)
        return "complex numbers have no order";
    if (domain == SWI_ORDERED_NUMBERS && kind == SW_NUMBER_BOOL)
        return "it needs numbers, not bool";
    return NULL;
}

sw_error *swi_check_reducible(const sw_site *site, const swi_call *call, const sw_tensor *tensor,
                              swi_domain domain) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    if (swi_failed(tensor))
        return swi_error_of(&attempt, tensor);
    const char *reason = objection(domain, tensor->step->dtype);
    return reason ? swi_explain_unreducible(&attempt, reason) : NULL;
}

sw_error *swi_check_reducible_as(const sw_site *site, const swi_call *call, const sw_tensor *tensor,
                                 swi_domain domain, sw_dtype dtype) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    sw_error *error = swi_check_reducible(site, call, tensor, SWI_ANY_NUMBERS);
    if (error || (error = swi_check_type(&attempt, dtype, SW_CPU)))
        return error;
    const char *reason = objection(domain, dtype);
    return reason ? SWI_FAIL(&attempt, .reason = reason, .facts = {dtype}) : NULL;
}

sw_pair swi_pair_failing(sw_error *error) {
    sw_tensor *failed = swi_tensor_failing(error);
    return (sw_pair){failed, sw_retain(failed)};
}

sw_error *swi_allocate_pair(const swi_attempt *attempt, swi_request request, bool has_values,
                            bool has_indices, sw_pair *pair) {
    pair->values = has_values ? swi_tensor_allocate(attempt, request) : NULL;
    request.dtype = SW_INT64;
    pair->indices = has_indices ? swi_tensor_allocate(attempt, request) : NULL;
    sw_error *error = pair->values ? pair->values->error : NULL;
    if (!error && !(pair->indices && (error = pair->indices->error)))
        return NULL;
    error = sw_error_retain(error);
    sw_release(pair->values);
    sw_release(pair->indices);
    return error;
}

sw_error *swi_abandon_pair(sw_pair pair) {
    sw_release(pair.values);
    sw_release(pair.indices);
    return &swi_out_of_memory_error;
}

static sw_pair failing(const swi_reduction_request *request, sw_error *error) {
    if (request->omits_values)
        return (sw_pair){NULL, swi_tensor_failing(error)};
    return request->has_indices ? swi_pair_failing(error)
                                : (sw_pair){.values = swi_tensor_failing(error)};
}

/* The squared distances of complex numbers are those of their real parts plus those of their
 * imaginary parts. */
static bool reduce_complex_moments(swi_reduction whole, swi_recipe recipe, int64_t results) {
    size_t nbytes = (size_t)swi_multiply_saturating(results, 2 * sizeof(double));
    char *squares = swi_block_allocate(nbytes, false);
    if (!squares)
        return false;
    int64_t strides[SW_MAX_DIMS];
    for (int d = 0; d < whole.rank; d++)
        strides[d] = whole.shape[d] > 1 ? 2 * whole.input.strides[d] : 0;
    sw_dtype real = swi_real_dtype(whole.input.dtype);
    swi_recipe moments = {.via = real, .working = real, .fold = SWI_FOLD_MOMENTS};
    swi_reduction part = {.rank = whole.rank,
                          .shape = whole.shape,
                          .reduced = whole.reduced,
                          .input = {whole.input.data, real, strides},
                          .values = squares,
                          .dtype = SW_FLOAT64};
    bool succeeded = swi_reduce(&part, &moments);
    part.input.data += swi_dtypes[real].size;
    part.values += nbytes / 2;
    swi_reduction both = {.rank = 2,
                          .shape = (const int64_t[]){2, results},
                          .reduced = 1,
                          .input = {squares, SW_FLOAT64, (const int64_t[]){results, 1}},
                          .values = whole.values,
                          .dtype = whole.dtype};
    recipe.via = recipe.working = SW_FLOAT64;
    recipe.fold = SWI_FOLD_SUM;
    succeeded = succeeded && swi_reduce(&part, &moments) && swi_reduce(&both, &recipe);
    swi_block_free(squares, nbytes);
    return succeeded;
}

static void fill_with_nothing(sw_tensor *values, double value) {
    swi_element element;
    const swi_step *step = values->step;
    double imaginary = value != value ? value : 0;
    swi_scalar_store(sw_scalar_complex(value, imaginary), &element, step->dtype);
    swi_run_copy(sw_dims_of(&step->numel, 1),
                 (swi_operand){values->storage->data, step->dtype, &(const int64_t){1}},
                 (swi_operand){element.bytes, step->dtype, &(const int64_t){0}});
}

static bool compute(const sw_tensor *tensor, uint64_t reduced, const swi_reduction_request *request,
                    sw_pair pair, int64_t results) {
    int64_t count = tensor->step->numel, each = count / results;
    swi_recipe recipe = request->recipe;
    if (request->divides)
        recipe.divisor =
            (double)each < request->correction ? 0 : (double)each - request->correction;
    swi_access from;
    swi_access_open(&from, tensor);
    swi_reduction reduction = {.rank = from.layout.rank,
                               .shape = from.layout.shape,
                               .reduced = reduced,
                               .input = swi_access_operand(&from),
                               .values = pair.values ? pair.values->storage->data : NULL,
                               .dtype = request->are_truths ? SW_BOOL : request->dtype,
                               .indices =
                                   pair.indices ? (int64_t *)pair.indices->storage->data : NULL};
    swi_loop loop = swi_loop_begin(count);
    bool succeeded = recipe.fold == SWI_FOLD_MOMENTS && swi_real_dtype(from.dtype) != from.dtype
                         ? reduce_complex_moments(reduction, recipe, results)
                         : swi_reduce(&reduction, &recipe);
    swi_loop_end(loop);
    swi_access_close(&from);
    return succeeded;
}

sw_pair swi_run_reduction(const sw_site *site, swi_call *call, const sw_tensor *tensor,
                          const swi_reduction_request *request) {
    swi_attempt attempt = swi_attempt_on(site, call, tensor);
    bool keepdim = call->numbers[1];
    sw_layout in, out;
    sw_refusal why;
    swi_step_layout(tensor->step, &in);
    if (!swi_layout_reduce(&in, call->lists[0], keepdim, &out, &call->dropped, &why) ||
        (request->needs_entries && !swi_check_entries(&in, call->dropped, request->if_empty, &why)))
        return failing(request, swi_explain_refusal(&attempt, &why));
    call->fresh = keepdim ? call->dropped : 0;
    sw_pair pair;
    sw_error *error = swi_allocate_pair(
        &attempt,
        (swi_request){.layout = &out, .dtype = request->dtype, .device = tensor->storage->device},
        !request->omits_values, request->has_indices, &pair);
    if (error)
        return failing(request, error);
    int64_t results = sw_layout_numel(&out);
    if (swi_is_meta(tensor) || results == 0)
        return pair;
    if (tensor->step->numel == 0 && pair.values)
        fill_with_nothing(pair.values, request->of_nothing);
    else if (!compute(tensor, call->dropped, request, pair, results))
        return failing(request, swi_abandon_pair(pair));
    return pair;
}
