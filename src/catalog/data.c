#include "catalog/data.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "catalog/bind.h"

typedef struct {
    const swi_context *context;
    int64_t shape[SW_MAX_DIMS], position[SW_MAX_DIMS];
    size_t rank;
    sw_scalar *next; /* where values go; NULL on the pass that only checks */
    const sw_dtype *wanted;
    sw_dtype inferred;
    bool has_inferred;
} reading;

sw_dtype swi_dtype_for(sw_scalar number) {
    static const sw_dtype defaults[] = {SW_BOOL, SW_INT64, SW_INT64, SW_FLOAT32, SW_COMPLEX64};
    return defaults[number.kind];
}

/* The shape that the first item at each depth promises; false if it is too deep. */
static bool find_shape(reading *state, const swi_value *value) {
    for (; swi_is_sequence(value); value = value->items) {
        if (state->rank == SW_MAX_DIMS)
            return false;
        state->shape[state->rank++] = (int64_t)value->count;
        if (value->count == 0)
            return true;
    }
    sw_dims rest = value->type == SWI_VALUE_TENSOR ? sw_shape(value->tensor) : SW_NO_DIMS;
    for (size_t d = 0; d < rest.count; d++) {
        if (state->rank == SW_MAX_DIMS)
            return false;
        state->shape[state->rank++] = rest.values[d];
    }
    return true;
}

/* An error about the item at the current position, which is `depth` levels down. A NULL `detail`
 * means that memory ran out. */
static sw_error *complain(const reading *state, size_t depth, sw_category category,
                          const char *problem, const char *detail) {
    swi_text where = {0};
    for (size_t d = 0; d < depth; d++)
        swi_text_fill(&where, "[{0}]", &state->position[d]);
    sw_error *error =
        where.failed || !detail
            ? swi_complain(state->context, SW_MEMORY_ERROR, "tensor", "out of memory")
            : swi_complain(state->context, category, "tensor", "cannot make a tensor: data%s %s%s",
                           swi_text_string(&where), problem, detail);
    swi_text_free(&where);
    return error;
}

static sw_error *complain_ragged(const reading *state, size_t depth, const swi_value *value) {
    swi_text detail = {0};
    if (swi_is_sequence(value)) {
        swi_text_fill(&detail, "has {0 item}", SWI_FACTS((int64_t)value->count));
    } else if (value->type == SWI_VALUE_TENSOR) {
        swi_text_add(&detail, "has shape ");
        swi_text_tuple(&detail, sw_shape(value->tensor));
    } else {
        swi_text_add(&detail, "is a number");
    }
    swi_text_add(&detail, ", where the first at that depth ");
    swi_text_add(&detail, depth < state->rank ? "has shape " : "is a number");
    if (depth < state->rank)
        swi_text_tuple(&detail, sw_dims_of(state->shape + depth, state->rank - depth));
    bool lengths_differ = depth < state->rank && value->type != SWI_VALUE_NUMBER;
    sw_error *error = complain(state, depth, lengths_differ ? SW_VALUE_ERROR : SW_TYPE_ERROR,
                               "is ragged: it ", detail.failed ? NULL : detail.data);
    swi_text_free(&detail);
    return error;
}

static sw_error *infer(reading *state, size_t depth, sw_dtype dtype) {
    if (state->wanted ||
        sw_promote_types(state->has_inferred ? state->inferred : dtype, dtype, &state->inferred)) {
        state->has_inferred = true;
        return NULL;
    }
    return complain(state, depth, SW_RUNTIME_ERROR,
                    "has no dtype in common with the items before it: it is ",
                    sw_dtype_name(dtype));
}

static sw_error *read_tensor(reading *state, size_t depth, const swi_value *value) {
    sw_dims shape = sw_shape(value->tensor);
    int64_t count = sw_numel(value->tensor);
    bool fits = depth == state->rank
                    ? count == 1
                    : shape.count == state->rank - depth &&
                          memcmp(shape.values, state->shape + depth, shape.count * 8) == 0;
    if (!fits)
        return complain_ragged(state, depth, value);
    if (!state->next)
        return infer(state, depth, sw_tensor_dtype(value->tensor));
    state->next += count;
    return sw_elements_at(&state->context->site, value->tensor, 0, count, state->next - count);
}

static sw_error *read_number(reading *state, size_t depth, const swi_value *value) {
    sw_number_kind target = state->wanted ? sw_dtype_kind(*state->wanted) : SW_NUMBER_INT;
    bool is_huge = value->type == SWI_VALUE_HUGE_INTEGER;
    if ((is_huge || (value->number.kind == SW_NUMBER_UINT && target == SW_NUMBER_INT)) &&
        target < SW_NUMBER_FLOAT)
        return complain(state, depth, SW_VALUE_ERROR, "is an integer that overflows 64 bits", "");
    if (state->wanted && value->number.kind == SW_NUMBER_COMPLEX && target != SW_NUMBER_COMPLEX &&
        target != SW_NUMBER_BOOL)
        return complain(state, depth, SW_TYPE_ERROR, "is complex, and does not fit ",
                        sw_dtype_name(*state->wanted));
    if (!state->next)
        return infer(state, depth,
                     value->own_dtype ? (sw_dtype)(value->own_dtype - 1)
                                      : swi_dtype_for(value->number));
    *state->next++ = value->number;
    return NULL;
}

static sw_error *read_value(reading *state, size_t depth, const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        return read_tensor(state, depth, value);
    if (value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER)
        return depth == state->rank ? read_number(state, depth, value)
                                    : complain_ragged(state, depth, value);
    if (!swi_is_sequence(value)) {
        bool is_type_error = state->wanted || value->type == SWI_VALUE_STRING;
        return complain(state, depth, is_type_error ? SW_TYPE_ERROR : SW_RUNTIME_ERROR,
                        "is neither a number nor a list, but of type ", swi_value_type_name(value));
    }
    if (depth == state->rank || (int64_t)value->count != state->shape[depth])
        return complain_ragged(state, depth, value);
    for (size_t i = 0; i < value->count; i++) {
        state->position[depth] = (int64_t)i;
        sw_error *error = read_value(state, depth + 1, &value->items[i]);
        if (error)
            return error;
    }
    return NULL;
}

sw_tensor *swi_tensor_from_data(const swi_context *context, const swi_value *data,
                                const sw_dtype *dtype, sw_device device, sw_error **error) {
    if (data->type == SWI_VALUE_TENSOR)
        return sw_to_copy_at(&context->site, data->tensor,
                             dtype ? *dtype : sw_tensor_dtype(data->tensor), device,
                             SW_PRESERVE_FORMAT);
    reading state = {.context = context, .wanted = dtype, .inferred = SW_FLOAT32};
    *error = find_shape(&state, data)
                 ? read_value(&state, 0, data)
                 : complain(&state, 0, SW_VALUE_ERROR, "is nested more than 64 deep", "");
    if (*error)
        return NULL;
    int64_t count = 1;
    for (size_t d = 0; d < state.rank; d++)
        count = swi_multiply_saturating(count, state.shape[d]);
    sw_scalar *values = state.next = swi_arena_take(context->arena, (size_t)count, sizeof *values);
    *error = values ? read_value(&state, 0, data)
                    : swi_complain(context, SW_MEMORY_ERROR, "tensor",
                                   "cannot allocate room for %" PRId64 " numbers", count);
    return *error ? NULL
                  : sw_from_scalars_at(&context->site, values, sw_dims_of(state.shape, state.rank),
                                       dtype ? *dtype : state.inferred, device);
}
