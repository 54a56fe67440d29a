/* Tensors from nested lists. */
#include <inttypes.h>

#include "catalog/adapters.h"

/* The data is read twice: once to check it and infer its dtype, and once to collect its numbers. */
typedef struct {
    const swi_context *context;
    int64_t shape[SW_MAX_DIMS], position[SW_MAX_DIMS];
    size_t rank;
    sw_scalar *next; /* where values go; NULL on the pass that only checks */
    const sw_dtype *wanted;
    sw_dtype inferred;
    bool has_inferred;
} data_reader;

/* Takes the shape from the first item at each depth. Returns false if there are too many dims. */
static bool find_shape(data_reader *reader, const swi_value *value) {
    for (; swi_is_sequence(value); value = value->items) {
        if (reader->rank == SW_MAX_DIMS)
            return false;
        reader->shape[reader->rank++] = (int64_t)value->count;
        if (value->count == 0)
            return true;
    }
    sw_dims rest = value->type == SWI_VALUE_TENSOR ? sw_shape(value->tensor) : SW_NO_DIMS;
    for (size_t d = 0; d < rest.count; d++) {
        if (reader->rank == SW_MAX_DIMS)
            return false;
        reader->shape[reader->rank++] = rest.values[d];
    }
    return true;
}

/* An error about the item at the current position, which is `depth` levels down. A NULL `detail`
 * means that memory ran out. */
static sw_error *refuse_item(const data_reader *reader, size_t depth, sw_category category,
                             const char *problem, const char *detail) {
    swi_text where = {0};
    for (size_t d = 0; d < depth; d++)
        swi_text_fill(&where, "[{0}]", &reader->position[d]);
    sw_error *error =
        where.failed || !detail
            ? swi_refuse_call(reader->context, SW_MEMORY_ERROR, "tensor", "out of memory")
            : swi_refuse_call(reader->context, category, "tensor",
                              "cannot make a tensor: data%s %s%s", swi_text_string(&where), problem,
                              detail);
    swi_text_free(&where);
    return error;
}

static sw_error *refuse_ragged(const data_reader *reader, size_t depth, const swi_value *value) {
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
    swi_text_add(&detail, depth < reader->rank ? "has shape " : "is a number");
    if (depth < reader->rank)
        swi_text_tuple(&detail, sw_dims_of(reader->shape + depth, reader->rank - depth));
    bool lengths_differ = depth < reader->rank && value->type != SWI_VALUE_NUMBER;
    sw_error *error = refuse_item(reader, depth, lengths_differ ? SW_VALUE_ERROR : SW_TYPE_ERROR,
                                  "is ragged: it ", detail.failed ? NULL : detail.data);
    swi_text_free(&detail);
    return error;
}

static sw_error *infer(data_reader *reader, size_t depth, sw_dtype dtype) {
    if (reader->wanted || sw_promote_types(reader->has_inferred ? reader->inferred : dtype, dtype,
                                           &reader->inferred)) {
        reader->has_inferred = true;
        return NULL;
    }
    return refuse_item(reader, depth, SW_RUNTIME_ERROR,
                       "has no dtype in common with the items before it: it is ",
                       sw_dtype_name(dtype));
}

static sw_error *read_tensor(data_reader *reader, size_t depth, const swi_value *value) {
    sw_dims shape = sw_shape(value->tensor);
    int64_t count = sw_numel(value->tensor);
    bool fits = depth == reader->rank ? count == 1
                                      : shape.count == reader->rank - depth &&
                                            memcmp(shape.values, reader->shape + depth,
                                                   shape.count * sizeof(int64_t)) == 0;
    if (!fits)
        return refuse_ragged(reader, depth, value);
    if (!reader->next)
        return infer(reader, depth, sw_tensor_dtype(value->tensor));
    reader->next += count;
    return sw_elements_at(&reader->context->site, value->tensor, 0, count, reader->next - count);
}

static sw_error *read_number(data_reader *reader, size_t depth, const swi_value *value) {
    sw_number_kind target = reader->wanted ? sw_dtype_kind(*reader->wanted) : SW_NUMBER_INT;
    bool is_huge = value->type == SWI_VALUE_HUGE_INTEGER;
    if ((is_huge || (value->number.kind == SW_NUMBER_UINT && target == SW_NUMBER_INT)) &&
        target < SW_NUMBER_FLOAT)
        return refuse_item(reader, depth, SW_VALUE_ERROR, "is an integer that overflows 64 bits",
                           "");
    if (reader->wanted && value->number.kind == SW_NUMBER_COMPLEX && target != SW_NUMBER_COMPLEX &&
        target != SW_NUMBER_BOOL)
        return refuse_item(reader, depth, SW_TYPE_ERROR, "is complex, and does not fit ",
                           sw_dtype_name(*reader->wanted));
    if (!reader->next)
        return infer(reader, depth,
                     value->is_typed ? (sw_dtype)value->own_dtype : swi_dtype_for(value->number));
    *reader->next++ = value->number;
    return NULL;
}

static sw_error *read_value(data_reader *reader, size_t depth, const swi_value *value) {
    if (value->type == SWI_VALUE_TENSOR)
        return read_tensor(reader, depth, value);
    if (value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER)
        return depth == reader->rank ? read_number(reader, depth, value)
                                     : refuse_ragged(reader, depth, value);
    if (!swi_is_sequence(value)) {
        bool is_type_error = reader->wanted || value->type == SWI_VALUE_STRING;
        return refuse_item(reader, depth, is_type_error ? SW_TYPE_ERROR : SW_RUNTIME_ERROR,
                           "is neither a number nor a list, but of type ",
                           swi_value_type_name(value));
    }
    if (depth == reader->rank || (int64_t)value->count != reader->shape[depth])
        return refuse_ragged(reader, depth, value);
    for (size_t i = 0; i < value->count; i++) {
        reader->position[depth] = (int64_t)i;
        sw_error *error = read_value(reader, depth + 1, &value->items[i]);
        if (error)
            return error;
    }
    return NULL;
}

sw_tensor *swi_tensor_from_data(const swi_context *context, const swi_value *data,
                                const sw_dtype *dtype, sw_device device) {
    if (data->type == SWI_VALUE_TENSOR)
        return sw_to_copy_at(&context->site, data->tensor,
                             dtype ? *dtype : sw_tensor_dtype(data->tensor), device,
                             SW_PRESERVE_FORMAT);
    data_reader reader = {.context = context, .wanted = dtype, .inferred = SW_FLOAT32};
    sw_error *error = find_shape(&reader, data) ? read_value(&reader, 0, data)
                                                : refuse_item(&reader, 0, SW_VALUE_ERROR,
                                                              "is nested more than 64 deep", "");
    if (error)
        return swi_unless_error(error, NULL);
    int64_t count = 1;
    for (size_t d = 0; d < reader.rank; d++)
        count = swi_multiply_saturating(count, reader.shape[d]);
    sw_scalar *values = reader.next = swi_arena_take(context->arena, (size_t)count, sizeof *values);
    error = values ? read_value(&reader, 0, data)
                   : swi_refuse_call(context, SW_MEMORY_ERROR, "tensor",
                                     "cannot allocate room for %" PRId64 " numbers", count);
    return error ? swi_unless_error(error, NULL)
                 : sw_from_scalars_at(&context->site, values, sw_dims_of(reader.shape, reader.rank),
                                      dtype ? *dtype : reader.inferred, device);
}
