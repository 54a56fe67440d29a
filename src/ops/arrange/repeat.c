/* repeat, tile and repeat_interleave. */
#include <stridewise/join.h>

#include "ops/arrange/rule.h"
#include "ops/create/create.h"
#include "ops/index/gather.h"
#include "tensor/access.h"

static sw_tensor *copy_repeated(const swi_attempt *attempt, const sw_tensor *tensor,
                                const swi_repetition *plan) {
    sw_dtype dtype = tensor->step->dtype;
    sw_tensor *result =
        swi_tensor_allocate(attempt, (swi_request){.layout = &plan->result,
                                                   .dtype = dtype,
                                                   .device = tensor->storage->device,
                                                   .is_copy = true});
    if (!sw_data_ptr(result))
        return result;
    swi_access from;
    sw_layout to;
    swi_access_open(&from, tensor);
    swi_layout_copy(&from.layout, &plan->source);
    sw_layout_dense(swi_shape(&from.layout), SW_CONTIGUOUS_FORMAT, &to, NULL);
    swi_run_copy(swi_shape(&to), (swi_operand){result->storage->data, dtype, to.strides},
                 swi_access_operand(&from));
    swi_access_close(&from);
    return result;
}

static sw_tensor *repeat(const sw_site *site, const sw_tensor *tensor, swi_call call, bool pads) {
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_layout in;
    swi_repetition plan;
    sw_refusal why;
    swi_step_layout(tensor->step, &in);
    if (!swi_layout_repeat(&in, call.lists[0], pads, &plan, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    for (int d = 0; d < plan.result.rank - in.rank; d++)
        call.fresh |= (uint64_t)1 << d;
    return copy_repeated(&attempt, tensor, &plan);
}

sw_tensor *sw_repeat_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats) {
    return repeat(
        site, tensor,
        (swi_call){
            .rule = SWI_RULE_COMPUTE, .form = "repeat(%l)", .verb = "repeat", .lists = {repeats}},
        false);
}

sw_tensor *sw_tile_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats) {
    return repeat(
        site, tensor,
        (swi_call){
            .rule = SWI_RULE_COMPUTE, .form = "tile(%t)", .verb = "tile", .lists = {repeats}},
        true);
}

static sw_tensor *interleave(const swi_attempt *attempt, const sw_tensor *tensor, int64_t repeats,
                             int64_t dim) {
    sw_layout in;
    swi_repetition plan;
    sw_refusal why;
    swi_step_layout(tensor->step, &in);
    return swi_layout_interleave(&in, repeats, dim, &plan, &why)
               ? copy_repeated(attempt, tensor, &plan)
               : swi_tensor_failing(swi_explain_failure(attempt, &why));
}

sw_tensor *sw_repeat_interleave_at(const sw_site *site, const sw_tensor *tensor, int64_t repeats,
                                   int64_t dim) {
    bool flattens = dim == SW_OMITTED;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = flattens ? "repeat_interleave(%i)" : "repeat_interleave(%i, %a)",
                     .verb = "repeat the entries of",
                     .numbers = {repeats, dim},
                     .fresh = flattens};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    return swi_failed(tensor) ? swi_pass_on(&attempt, tensor)
                              : interleave(&attempt, tensor, repeats, dim);
}

static sw_error *check_repeats(const swi_attempt *attempt, const sw_tensor *repeats, int64_t dim) {
    const swi_step *input = attempt->input, *counts = repeats->step;
    sw_number_kind kind = swi_dtypes[counts->dtype].kind;
    if (counts->rank > 1 || (kind != SW_NUMBER_INT && kind != SW_NUMBER_UINT))
        return SWI_FAIL(attempt, .facts = {counts->rank, counts->dtype},
                        .reason = "the repeats must be a vector of integers, and they have {0 dim} "
                                  "of {1:dtype}");
    int d = 0;
    sw_refusal why;
    if (dim != SW_OMITTED && !swi_wrap_real_dim(dim, input->rank, &d, &why))
        return swi_explain_failure(attempt, &why);
    int64_t size = dim == SW_OMITTED ? input->numel : swi_step_size(input, d);
    if (counts->numel != 1 && counts->numel != size)
        return SWI_FAIL(attempt, .kind = SW_SIZE_MISMATCH, .dims = {d},
                        .fault = dim == SW_OMITTED ? SW_FAULT_COUNT : SW_FAULT_SIZE,
                        .reason = "it takes one repeat, or one for each of {0}, and got {1}",
                        .facts = {size, counts->numel});
    if (swi_is_meta(repeats))
        return SWI_FAIL(attempt, .reason = "the shape of the result depends on the values of the "
                                           "repeats, and a meta tensor has none");
    return NULL;
}

/* The index that holds each i as many times as counts[i] says. */
static sw_tensor *list_entries(const swi_attempt *attempt, const int64_t *counts, int64_t size) {
    int64_t total = 0;
    for (int64_t i = 0; i < size; i++)
        if (counts[i] < 0 || !swi_add(total, counts[i], &total))
            return swi_tensor_failing(SWI_FAIL(attempt, .facts = {i, counts[i]},
                                               .reason = "entry {0} cannot be repeated {1} times"));
    sw_tensor *index =
        swi_create(&(swi_attempt){.site = attempt->site, .call = attempt->call, .input = NULL},
                   SW_DIMS(total), SW_INT64, SW_CPU);
    int64_t *next = sw_data_ptr(index);
    for (int64_t i = 0; i < size && next; i++)
        for (int64_t k = 0; k < counts[i]; k++)
            *next++ = i;
    return index;
}

static sw_tensor *interleave_by(const swi_attempt *attempt, const sw_tensor *tensor,
                                const sw_tensor *repeats, int64_t dim) {
    static const char form[] = "repeat_interleave(...)";
    static const int64_t all = -1;
    swi_call widen = {
        .rule = SWI_RULE_TO, .form = form, .numbers = {SW_INT64, SW_CONTIGUOUS_FORMAT}};
    SW_AUTO sw_tensor *counts =
        swi_tensor_apply_to_compute(attempt->site, repeats, &widen, SW_INT64);
    if (swi_failed(counts))
        return sw_retain(counts);
    const int64_t *values = sw_data_ptr(counts);
    if (counts->step->numel == 1)
        return interleave(attempt, tensor, values[0], dim);
    swi_call flatten = {.rule = SWI_RULE_RESHAPE, .form = form, .lists = {sw_dims_of(&all, 1)}};
    SW_AUTO sw_tensor *index = list_entries(attempt, values, counts->step->numel);
    SW_AUTO sw_tensor *entries =
        dim == SW_OMITTED ? swi_tensor_apply(attempt->site, tensor, &flatten) : sw_retain(tensor);
    return swi_select_entries(*attempt, entries, dim == SW_OMITTED ? 0 : dim, index);
}

sw_tensor *sw_repeat_interleave_tensor_at(const sw_site *site, const sw_tensor *tensor,
                                          const sw_tensor *repeats, int64_t dim) {
    bool flattens = dim == SW_OMITTED;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form =
                         flattens ? "repeat_interleave(repeats)" : "repeat_interleave(repeats, %a)",
                     .verb = "repeat the entries of",
                     .numbers = {dim},
                     .fresh = flattens};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor) || swi_failed(repeats))
        return swi_pass_on(&attempt, swi_failed(tensor) ? tensor : repeats);
    sw_error *error = check_repeats(&attempt, repeats, dim);
    if (error)
        return swi_tensor_failing(error);
    sw_tensor held;
    swi_hold(&held, tensor);
    sw_tensor *result = interleave_by(&attempt, &held, repeats, dim);
    swi_let_go(&held);
    return result;
}
