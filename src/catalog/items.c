/* Python's brackets: tensor[index], and assignment to that. */
#include "catalog/bind.h"
#include "catalog/data.h"

/* As in Python, an end too large for 64 bits is as good as the largest that fits. */
static bool read_slice_part(const swi_value *value, int64_t *part) {
    bool is_number = value->type == SWI_VALUE_NUMBER;
    if (value->type == SWI_VALUE_NONE)
        *part = SW_OMITTED;
    else if (value->type == SWI_VALUE_HUGE_INTEGER)
        *part = value->number.parts[0] < 0 ? -INT64_MAX : INT64_MAX;
    else if (is_number && value->number.kind == SW_NUMBER_UINT)
        *part = INT64_MAX;
    else if (is_number && value->number.kind <= SW_NUMBER_INT)
        *part = value->number.integer + (value->number.integer == INT64_MIN);
    else
        return swi_value_integer(value, part);
    return true;
}

static sw_error *read_slice(const swi_context *context, const swi_value *slice,
                            sw_subscript *subscript) {
    int64_t *parts[] = {&subscript->start, &subscript->stop, &subscript->step};
    *subscript = SW_ALL;
    for (int i = 0; i < 3; i++)
        if (!read_slice_part(&slice->items[i], parts[i]))
            return swi_complain(context, SW_TYPE_ERROR, "getitem",
                                "a slice is made of integers and None, not of %s",
                                swi_value_type_name(&slice->items[i]));
    return NULL;
}

static sw_error *read_subscript(const swi_context *context, const swi_value *item,
                                sw_subscript *subscript) {
    int64_t integer;
    if (item->type == SWI_VALUE_SLICE)
        return read_slice(context, item, subscript);
    if (item->type == SWI_VALUE_NONE)
        *subscript = SW_NEW_AXIS;
    else if (item->type == SWI_VALUE_ELLIPSIS)
        *subscript = SW_ELLIPSIS;
    else if ((item->type != SWI_VALUE_TENSOR || sw_dim(item->tensor) == 0) &&
             swi_value_integer(item, &integer))
        *subscript = SW_AT(integer);
    else if (item->type == SWI_VALUE_HUGE_INTEGER ||
             (item->type == SWI_VALUE_NUMBER && item->number.kind == SW_NUMBER_UINT))
        return swi_complain(context, SW_VALUE_ERROR, "getitem", "the index overflows 64 bits");
    else
        return swi_complain(
            context, item->type == SWI_VALUE_STRING ? SW_TYPE_ERROR : SW_INDEX_ERROR, "getitem",
            "an index is an integer, a slice, None or ..., not of type %s",
            swi_value_type_name(item));
    return NULL;
}

static sw_error *read_subscripts(const swi_context *context, const swi_value *index,
                                 sw_subscripts *subscripts) {
    bool is_tuple = index->type == SWI_VALUE_TUPLE;
    size_t count = is_tuple ? index->count : 1;
    sw_subscript *items = swi_arena_take(context->arena, count, sizeof *items);
    if (!items)
        return swi_complain(context, SW_MEMORY_ERROR, "getitem", "out of memory");
    *subscripts = (sw_subscripts){items, count};
    sw_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = read_subscript(context, is_tuple ? &index->items[i] : index, &items[i]);
    return error;
}

sw_tensor *swi_get_item(const swi_context *context, const sw_tensor *tensor, const swi_value *index,
                        sw_error **error) {
    sw_subscripts subscripts = {0};
    *error = read_subscripts(context, index, &subscripts);
    return *error ? NULL : sw_index_at(&context->site, tensor, subscripts);
}

sw_error *swi_set_item(const swi_context *context, sw_tensor *tensor, const swi_value *index,
                       const swi_value *value) {
    sw_subscripts subscripts = {0};
    sw_error *error = read_subscripts(context, index, &subscripts);
    if (error)
        return error;
    if (value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER)
        return sw_assign_scalar_at(&context->site, tensor, subscripts, value->number);
    if (value->type == SWI_VALUE_TENSOR)
        return sw_assign_at(&context->site, tensor, subscripts, value->tensor);
    return swi_complain(context, SW_TYPE_ERROR, "setitem",
                        "what is assigned must be a tensor or a number, not of type %s",
                        swi_value_type_name(value));
}
