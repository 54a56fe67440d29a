/* Reading elements one at a time. */
#include "tensor/access.h"
#include "tensor/scalar.h"

/* Reads `count` elements in row-major order, from `position` on. */
static void read_run(const sw_tensor *tensor, int64_t *position, int64_t count, sw_scalar *values) {
    swi_access access;
    swi_access_open(&access, tensor);
    const sw_layout *layout = &access.layout;
    for (int64_t i = 0; i < count; i++) {
        int64_t slot = 0;
        for (int d = 0; d < layout->rank; d++)
            slot += position[d] * layout->strides[d];
        const char *element = swi_access_operand(&access).data + slot * sw_dtype_size(access.dtype);
        values[i] = swi_scalar_load(element, access.dtype);
        for (int d = layout->rank - 1; d >= 0 && ++position[d] == layout->shape[d]; d--)
            position[d] = 0;
    }
    swi_access_close(&access);
}

static sw_error *check_read(const swi_attempt *attempt, const sw_tensor *tensor,
                            const sw_scalar *values) {
    sw_error *error = swi_check_readable(attempt, tensor);
    return error || values ? error : swi_explain_null(attempt, "place for the result");
}

sw_error *sw_item_at(const sw_site *site, const sw_tensor *tensor, sw_scalar *value) {
    swi_call call = {.form = "item()", .verb = "take one number from"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = check_read(&attempt, tensor, value);
    if (error)
        return error;
    if (tensor->step->numel != 1)
        return SWI_FAIL(&attempt, .kind = SW_ELEMENT_COUNT, .fault = SW_FAULT_COUNT,
                        .reason = "it has {0} elements, not one", .facts = {tensor->step->numel});
    read_run(tensor, (int64_t[SW_MAX_DIMS]){0}, 1, value);
    return NULL;
}

sw_error *sw_element_at(const sw_site *site, const sw_tensor *tensor, sw_dims position,
                        sw_scalar *value) {
    swi_call call = {.form = "[%l]", .verb = "read an element of", .lists = {position}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = check_read(&attempt, tensor, value);
    if (error)
        return error;
    sw_layout layout;
    sw_refusal why;
    swi_step_layout(tensor->step, &layout);
    if (!swi_check_list(position, &why))
        return swi_explain_failure(&attempt, &why);
    if (position.count != (size_t)layout.rank)
        return SWI_FAIL(&attempt, .category = SW_INDEX_ERROR, .fault = SW_FAULT_RANK,
                        .reason = "it has {0 dim}, and the position has {1}",
                        .facts = {layout.rank, (int64_t)position.count});
    int64_t wrapped[SW_MAX_DIMS] = {0};
    for (int d = 0; d < layout.rank; d++)
        if (!swi_wrap_index(&layout, d, position.values[d], &wrapped[d], &why))
            return swi_explain_failure(&attempt, &why);
    read_run(tensor, wrapped, 1, value);
    return NULL;
}

sw_error *sw_elements_at(const sw_site *site, const sw_tensor *tensor, int64_t first, int64_t count,
                         sw_scalar *values) {
    swi_call call = {.form = "elements(%i, %i)", .verb = "read", .numbers = {first, count}};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = check_read(&attempt, tensor, count ? values : &(sw_scalar){0});
    if (error)
        return error;
    const swi_step *step = tensor->step;
    if (first < 0 || count < 0 || count > step->numel - first)
        return SWI_FAIL(&attempt, .category = SW_INDEX_ERROR, .fault = SW_FAULT_COUNT,
                        .reason = "it has {0 element}, so there are not {1} from number {2} on",
                        .facts = {step->numel, count, first});
    int64_t position[SW_MAX_DIMS] = {0};
    for (int d = step->rank - 1; d >= 0 && count > 0; d--) {
        position[d] = first % swi_step_size(step, d);
        first /= swi_step_size(step, d);
    }
    read_run(tensor, position, count, values);
    return NULL;
}
