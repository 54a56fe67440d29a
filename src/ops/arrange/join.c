/* cat and stack. */
#include <stridewise/join.h>

#include "base/memory.h"
#include "ops/mismatches.h"
#include "tensor/access.h"

enum {
    FEW_ENTRIES = 8 /* need no heap */
};

static sw_error *check_entries(const swi_attempt *attempt, sw_tensors tensors, bool stacks,
                               swi_request *request) {
    if (tensors.count == 0)
        return SWI_FAIL(attempt, .category = stacks ? SW_RUNTIME_ERROR : SW_VALUE_ERROR,
                        .reason = "the list of tensors is empty");
    if (!tensors.values)
        return swi_explain_null(attempt, "list of tensors");
    for (size_t i = 0; i < tensors.count; i++) {
        const sw_tensor *entry = tensors.values[i];
        if (swi_failed(entry))
            return swi_error_of(attempt, entry);
        sw_dtype dtype = entry->step->dtype, so_far = request->dtype;
        if (i == 0)
            *request = (swi_request){
                .layout = NULL, .dtype = dtype, .device = entry->storage->device, .is_copy = true};
        else if (dtype != so_far && !sw_promote_types(so_far, dtype, &request->dtype))
            return SWI_FAIL(attempt, .facts = {(int64_t)i, dtype, so_far},
                            .reason = "entry {0} is of {1:dtype}, which has no common dtype with "
                                      "the {2:dtype} before it: convert one with to()");
        if (entry->storage->device != request->device)
            return SWI_FAIL(attempt, .facts = {(int64_t)i},
                            .reason = "of entries 0 and {0}, one is a meta tensor and one is not");
    }
    return NULL;
}

static void copy_entries(const swi_join *join, const sw_tensor *held, int dim, sw_tensor *result,
                         const sw_layout *layout) {
    int64_t strides[SW_MAX_DIMS], start = 0;
    for (int d = 0; d < layout->rank - join->stacks; d++)
        strides[d] = layout->strides[d + (join->stacks && d >= dim)];
    sw_dtype dtype = result->step->dtype;
    for (size_t i = 0; i < join->count; i++) {
        if (held[i].step->numel == 0)
            continue;
        swi_access from;
        swi_access_open(&from, &held[i]);
        char *to = result->storage->data + start * layout->strides[dim] * swi_dtypes[dtype].size;
        swi_run_copy(swi_shape(&from.layout), (swi_operand){to, dtype, strides},
                     swi_access_operand(&from));
        start += join->stacks ? 1 : from.layout.shape[dim];
        swi_access_close(&from);
    }
}

static sw_tensor *join_held(const sw_site *site, swi_call *call, const swi_join *join,
                            const sw_tensor *held, swi_request request) {
    sw_layout layout;
    swi_seam seam = {0};
    swi_attempt attempt = {.site = site, .call = call, .input = NULL};
    if (!swi_layout_join(join, &layout, &seam, NULL))
        return swi_tensor_failing(swi_explain_join(&attempt, join));
    attempt.input = held[seam.model < join->count ? seam.model : 0].step;
    call->fresh = (uint64_t)join->stacks << seam.dim;
    request.layout = &layout;
    sw_tensor *result = swi_tensor_allocate(&attempt, request);
    if (!swi_failed(result) && !swi_is_meta(result))
        copy_entries(join, held, seam.dim, result, &layout);
    return result;
}

static sw_tensor *join_tensors(const sw_site *site, swi_call *call, sw_tensors tensors,
                               bool stacks) {
    swi_attempt attempt = {.site = site, .call = call, .input = NULL};
    swi_request request = {0};
    sw_error *error = check_entries(&attempt, tensors, stacks, &request);
    if (error)
        return swi_tensor_failing(error);
    sw_tensor few[FEW_ENTRIES] = {0}, *held = few;
    const swi_step *few_steps[FEW_ENTRIES], **steps = few_steps;
    if (tensors.count > FEW_ENTRIES) {
        if (!(held = swi_allocate_zeroed(tensors.count, sizeof *held + sizeof *steps)))
            return swi_tensor_failing(&swi_out_of_memory_error);
        steps = (const swi_step **)(held + tensors.count);
    }
    for (size_t i = 0; i < tensors.count; i++) {
        swi_hold(&held[i], tensors.values[i]);
        steps[i] = held[i].step;
    }
    swi_join join = swi_join_of(steps, tensors.count, call->numbers[0], stacks);
    sw_tensor *result = join_held(site, call, &join, held, request);
    for (size_t i = 0; i < tensors.count; i++)
        swi_let_go(&held[i]);
    if (held != few)
        swi_free(held);
    return result;
}

sw_tensor *sw_cat_at(const sw_site *site, sw_tensors tensors, int64_t dim) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = "cat(tensors, %a)",
                     .verb = "join the tensors",
                     .numbers = {dim}};
    return join_tensors(site, &call, tensors, false);
}

sw_tensor *sw_stack_at(const sw_site *site, sw_tensors tensors, int64_t dim) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = "stack(tensors, %a)",
                     .verb = "stack the tensors",
                     .numbers = {dim}};
    return join_tensors(site, &call, tensors, true);
}
