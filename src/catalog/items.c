/* Python's brackets: tensor[index], and assignment to that. */
#include "catalog/adapters.h"

enum {
    LONGEST_TUPLE_LIKE_LIST = 31
};

/* As in Python, an end too large for 64 bits is as good as the largest that fits. */
static inline bool read_slice_part(const swi_value *value, int64_t *part) {
    bool is_number = value->type == SWI_VALUE_NUMBER;
    if (value->type == SWI_VALUE_NONE)
        *part = SW_OMITTED;
    else if (is_number && value->number.kind <= SW_NUMBER_INT)
        *part = swi_max(value->number.integer, -INT64_MAX);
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
    const swi_value *part = slice->items; /* This stops at the part that is wrong. */
    *subscript = SW_ALL;
    if (read_slice_part(part, &subscript->start) && read_slice_part(++part, &subscript->stop) &&
        read_slice_part(++part, &subscript->step))
        return NULL;
    return swi_refuse_call(context, SW_TYPE_ERROR, "getitem",
                           "a slice is made of integers and None, not of %s",
                           swi_value_type_name(part));
}

/* The subscripts that have been read. The reader owns the tensors among them. */
typedef struct subscript_reader {
    sw_subscripts subscripts;
    sw_subscript *items;
    bool has_made_tensors;
} subscript_reader;

/* As in PyTorch, a list or a NumPy array is a mask if it can be one, and else is taken as int64. */
static sw_error *make_index(const swi_context *context, const swi_value *item, sw_tensor **index) {
    SW_AUTO sw_tensor *made = item->type == SWI_VALUE_TENSOR
                                  ? sw_retain(item->tensor)
                                  : swi_tensor_from_data(context, item, NULL, SW_CPU);
    sw_dtype dtype = sw_tensor_dtype(made);
    bool stays = dtype == SW_BOOL || dtype == SW_UINT8 ||
                 (item->type == SWI_VALUE_TENSOR && !item->is_typed);
    *index = stays ? sw_retain(made) : sw_to_at(&context->site, made, SW_INT64, SW_PRESERVE_FORMAT);
    return sw_error_retain(sw_tensor_error(made));
}

static sw_error *read_uncommon(const swi_context *context, const swi_value *item,
                               subscript_reader *reader, sw_subscript *subscript) {
    int64_t integer;
    if ((item->type != SWI_VALUE_TENSOR ||
         (sw_dim(item->tensor) == 0 && sw_tensor_dtype(item->tensor) != SW_UINT8)) &&
        swi_value_integer(item, &integer)) {
        *subscript = SW_AT(integer);
        return NULL;
    }
    if (item->type == SWI_VALUE_TENSOR || swi_is_sequence(item) ||
        swi_is_number_of(item, SW_NUMBER_BOOL)) {
        sw_tensor *index;
        sw_error *error = make_index(context, item, &index);
        *subscript = SW_BY(index);
        reader->has_made_tensors = true;
        return error;
    }
    *subscript = SW_ALL;
    if (swi_is_large_integer(item))
        return swi_refuse_call(context, SW_VALUE_ERROR, "getitem", "the index overflows 64 bits");
    return swi_refuse_call(
        context, item->type == SWI_VALUE_STRING ? SW_TYPE_ERROR : SW_INDEX_ERROR, "getitem",
        "an index is an integer, a slice, None, ..., a list or a tensor, not of type %s",
        swi_value_type_name(item));
}

static sw_error *read_subscript(const swi_context *context, const swi_value *item,
                                subscript_reader *reader) {
    sw_subscript *subscript = &reader->items[reader->subscripts.count++];
    if (item->type == SWI_VALUE_SLICE)
        return read_slice(context, item, subscript);
    if (swi_is_number_of(item, SW_NUMBER_INT))
        *subscript = SW_AT(item->number.integer);
    else if (item->type == SWI_VALUE_NONE)
        *subscript = SW_NEW_AXIS;
    else if (item->type == SWI_VALUE_ELLIPSIS)
        *subscript = SW_ELLIPSIS;
    else
        return read_uncommon(context, item, reader, subscript);
    return NULL;
}

/* PyTorch takes a short list of anything but numbers for a tuple. */
static bool acts_as_tuple(const swi_value *index) {
    if (index->type != SWI_VALUE_LIST || index->count > LONGEST_TUPLE_LIKE_LIST)
        return index->type == SWI_VALUE_TUPLE;
    for (size_t i = 0; i < index->count; i++) {
        swi_value_type type = index->items[i].type;
        if (swi_is_sequence(&index->items[i]) || type == SWI_VALUE_TENSOR ||
            type == SWI_VALUE_SLICE || type == SWI_VALUE_ELLIPSIS || type == SWI_VALUE_NONE)
            return true;
    }
    return false;
}

/* The caller must call release_indices afterwards, even if this fails. */
static sw_error *read_subscripts(const swi_context *context, const swi_value *index,
                                 subscript_reader *reader) {
    bool is_tuple = acts_as_tuple(index);
    size_t count = is_tuple ? index->count : 1;
    sw_subscript *items = swi_arena_take(context->arena, count, sizeof *items);
    *reader = (subscript_reader){.subscripts = {items, 0}, .items = items};
    if (!items)
        return swi_refuse_call(context, SW_MEMORY_ERROR, "getitem", "out of memory");
    sw_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = read_subscript(context, is_tuple ? &index->items[i] : index, reader);
    return error;
}

static void release_indices(const subscript_reader *reader) {
    for (size_t i = 0; reader->has_made_tensors && i < reader->subscripts.count; i++)
        sw_release((sw_tensor *)reader->items[i].tensor);
}

sw_tensor *swi_get_item(const swi_context *context, const sw_tensor *tensor,
                        const swi_value *index) {
    subscript_reader reader;
    sw_error *error = read_subscripts(context, index, &reader);
    sw_tensor *result = error ? swi_unless_error(error, NULL)
                              : sw_index_at(&context->site, tensor, reader.subscripts);
    release_indices(&reader);
    return result;
}

static sw_error *assign(const swi_context *context, sw_tensor *tensor, sw_subscripts subscripts,
                        const swi_value *value) {
    if (value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER)
        return sw_assign_scalar_at(&context->site, tensor, subscripts, value->number);
    if (value->type == SWI_VALUE_TENSOR)
        return sw_assign_at(&context->site, tensor, subscripts, value->tensor);
    return swi_refuse_call(context, SW_TYPE_ERROR, "setitem",
                           "what is assigned must be a tensor or a number, not of type %s",
                           swi_value_type_name(value));
}

/* As in PyTorch, a lone True assigns as None does, and a lone False does nothing at all. */
sw_error *swi_set_item(const swi_context *context, sw_tensor *tensor, const swi_value *index,
                       const swi_value *value) {
    if (swi_is_number_of(index, SW_NUMBER_BOOL))
        return index->number.integer ? assign(context, tensor, SW_SUBSCRIPTS(SW_NEW_AXIS), value)
                                     : NULL;
    subscript_reader reader;
    sw_error *error = read_subscripts(context, index, &reader);
    if (!error)
        error = assign(context, tensor, reader.subscripts, value);
    release_indices(&reader);
    return error;
}
