/* Python's brackets: tensor[index], and assignment to that. */
#include "catalog/bind.h"
#include "catalog/data.h"

/* As in Python, an end too large for 64 bits is as good as the largest that fits. */
static inline bool read_slice_part(const swi_value *value, int64_t *part) {
    bool is_number = value->type == SWI_VALUE_NUMBER;
    if (value->type == SWI_VALUE_NONE)
        *part = SW_OMITTED;
    else if (is_number && value->number.kind <= SW_NUMBER_INT)
        *part = value->number.integer + (value->number.integer == INT64_MIN);
    else if (value->type == SWI_VALUE_HUGE_INTEGER)
        *part = value->number.parts[0] < 0 ? -INT64_MAX : INT64_MAX;
    else if (is_number && value->number.kind == SW_NUMBER_UINT)
        *part = INT64_MAX;
    else
        return swi_value_integer(value, part);
    return true;
}

static sw_error *read_slice(const swi_context *context, const swi_value *slice,
                            sw_subscript *subscript) {
    const swi_value *part = slice->items; /* it stops at the one that is wrong */
    *subscript = SW_ALL;
    if (read_slice_part(part, &subscript->start) && read_slice_part(++part, &subscript->stop) &&
        read_slice_part(++part, &subscript->step))
        return NULL;
    return swi_complain(context, SW_TYPE_ERROR, "getitem",
                        "a slice is made of integers and None, not of %s",
                        swi_value_type_name(part));
}

/* The subscripts, and the tensors that were made for them, which it owns. */
typedef struct reading {
    sw_subscripts subscripts;
    sw_subscript *items;
    bool has_made_tensors;
} reading;

/* As in PyTorch, a list or a NumPy array is a mask if it can be one, and else is taken as int64. */
static sw_error *make_index(const swi_context *context, const swi_value *item, sw_tensor **index) {
    sw_error *error = NULL;
    SW_AUTO sw_tensor *made = item->type == SWI_VALUE_TENSOR
                                  ? sw_retain(item->tensor)
                                  : swi_tensor_from_data(context, item, NULL, SW_CPU, &error);
    sw_dtype dtype = sw_tensor_dtype(made);
    bool stays = dtype == SW_BOOL || dtype == SW_UINT8 ||
                 (item->type == SWI_VALUE_TENSOR && !item->own_dtype);
    *index = error || stays ? sw_retain(made)
                            : sw_to_at(&context->site, made, SW_INT64, SW_PRESERVE_FORMAT);
    return error;
}

static bool is_bool(const swi_value *value) {
    return value->type == SWI_VALUE_NUMBER && value->number.kind == SW_NUMBER_BOOL;
}

static sw_error *read_uncommon(const swi_context *context, const swi_value *item, reading *state,
                               sw_subscript *subscript) {
    int64_t integer;
    if ((item->type != SWI_VALUE_TENSOR ||
         (sw_dim(item->tensor) == 0 && sw_tensor_dtype(item->tensor) != SW_UINT8)) &&
        swi_value_integer(item, &integer)) {
        *subscript = SW_AT(integer);
        return NULL;
    }
    if (item->type == SWI_VALUE_TENSOR || swi_is_sequence(item) || is_bool(item)) {
        sw_tensor *index;
        sw_error *error = make_index(context, item, &index);
        *subscript = SW_BY(index);
        state->has_made_tensors = true;
        return error;
    }
    *subscript = SW_ALL;
    if (item->type == SWI_VALUE_HUGE_INTEGER ||
        (item->type == SWI_VALUE_NUMBER && item->number.kind == SW_NUMBER_UINT))
        return swi_complain(context, SW_VALUE_ERROR, "getitem", "the index overflows 64 bits");
    return swi_complain(
        context, item->type == SWI_VALUE_STRING ? SW_TYPE_ERROR : SW_INDEX_ERROR, "getitem",
        "an index is an integer, a slice, None, ..., a list or a tensor, not of type %s",
        swi_value_type_name(item));
}

static sw_error *read_subscript(const swi_context *context, const swi_value *item, reading *state) {
    sw_subscript *subscript = &state->items[state->subscripts.count++];
    if (item->type == SWI_VALUE_SLICE)
        return read_slice(context, item, subscript);
    if (item->type == SWI_VALUE_NUMBER && item->number.kind == SW_NUMBER_INT)
        *subscript = SW_AT(item->number.integer);
    else if (item->type == SWI_VALUE_NONE)
        *subscript = SW_NEW_AXIS;
    else if (item->type == SWI_VALUE_ELLIPSIS)
        *subscript = SW_ELLIPSIS;
    else
        return read_uncommon(context, item, state, subscript);
    return NULL;
}

/* PyTorch takes a short list of anything but numbers for a tuple. */
static bool acts_as_tuple(const swi_value *index) {
    if (index->type != SWI_VALUE_LIST || index->count >= 32)
        return index->type == SWI_VALUE_TUPLE;
    for (size_t i = 0; i < index->count; i++) {
        swi_value_type type = index->items[i].type;
        if (swi_is_sequence(&index->items[i]) || type == SWI_VALUE_TENSOR ||
            type == SWI_VALUE_SLICE || type == SWI_VALUE_ELLIPSIS || type == SWI_VALUE_NONE)
            return true;
    }
    return false;
}

/* Finish the reading even if this fails. */
static sw_error *read_subscripts(const swi_context *context, const swi_value *index,
                                 reading *state) {
    bool is_tuple = acts_as_tuple(index);
    size_t count = is_tuple ? index->count : 1;
    sw_subscript *items = swi_arena_take(context->arena, count, sizeof *items);
    *state = (reading){.subscripts = {items, 0}, .items = items};
    if (!items)
        return swi_complain(context, SW_MEMORY_ERROR, "getitem", "out of memory");
    sw_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = read_subscript(context, is_tuple ? &index->items[i] : index, state);
    return error;
}

static void finish(const reading *state) {
    for (size_t i = 0; state->has_made_tensors && i < state->subscripts.count; i++)
        sw_release((sw_tensor *)state->items[i].tensor);
}

sw_tensor *swi_get_item(const swi_context *context, const sw_tensor *tensor, const swi_value *index,
                        sw_error **error) {
    reading state;
    *error = read_subscripts(context, index, &state);
    sw_tensor *result = *error ? NULL : sw_index_at(&context->site, tensor, state.subscripts);
    finish(&state);
    return result;
}

static sw_error *assign(const swi_context *context, sw_tensor *tensor, sw_subscripts subscripts,
                        const swi_value *value) {
    if (value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER)
        return sw_assign_scalar_at(&context->site, tensor, subscripts, value->number);
    if (value->type == SWI_VALUE_TENSOR)
        return sw_assign_at(&context->site, tensor, subscripts, value->tensor);
    return swi_complain(context, SW_TYPE_ERROR, "setitem",
                        "what is assigned must be a tensor or a number, not of type %s",
                        swi_value_type_name(value));
}

/* As in PyTorch, a lone True assigns as None does, and a lone False does nothing at all. */
sw_error *swi_set_item(const swi_context *context, sw_tensor *tensor, const swi_value *index,
                       const swi_value *value) {
    if (is_bool(index))
        return index->number.integer ? assign(context, tensor, SW_SUBSCRIPTS(SW_NEW_AXIS), value)
                                     : NULL;
    reading state;
    sw_error *error = read_subscripts(context, index, &state);
    if (!error)
        error = assign(context, tensor, state.subscripts, value);
    finish(&state);
    return error;
}
