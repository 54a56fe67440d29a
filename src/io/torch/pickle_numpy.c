/* NumPy's scalars and arrays in a checkpoint. They hold their bytes in the pickle itself:
 *
 *   scalar(dtype, bytes)
 *   _reconstruct(...), and then the state (version, shape, dtype, is_fortran, bytes)
 *   _frombuffer(bytes, dtype, shape, "C" or "F" or "K"[, permutation]), in protocol 5
 *
 * A dtype is numpy.dtype("f4", ...), with the state (version, "<", ...). An add-on such as
 * bfloat16 has its class in place of the "f4". An array of objects has a list in place of bytes. */
#include <stdio.h>
#include <string.h>

#include "io/byte_order.h"
#include "io/numpy/header.h"
#include "io/torch/pickle.h"
#include "tensor/scalar.h"

typedef struct elements {
    const sw_node *bytes;
    sw_dtype dtype;
    bool is_swapped;
    const char *foreign; /* as in swi_entry */
} elements;

/* NumPy 2 renamed numpy.core to numpy._core. */
static bool is_call_of(const sw_node *object, const char *function) {
    const char *name = object->text + strlen("numpy.");
    return strcmp(*name == '_' ? name + 1 : name, function) == 0;
}

static bool is_numpys(const sw_node *node) {
    return node->kind == SW_NODE_PLACEHOLDER &&
           strncmp(node->text, "numpy.", strlen("numpy.")) == 0;
}

bool swi_is_pickled_array(const sw_node *node) {
    return is_numpys(node) && node->count > 0 &&
           (is_call_of(node, "core.multiarray._reconstruct") ||
            is_call_of(node, "core.numeric._frombuffer") ||
            is_call_of(node, "ma.core._mareconstruct") ||
            is_call_of(node, "ma.mrecords._mrreconstruct"));
}

static const char *string_at(const sw_node *tuple, size_t index) {
    const sw_node *item = sw_node_item(tuple, index);
    return sw_node_kind_of(item) == SW_NODE_STRING ? item->text : "";
}

/* An add-on that Stridewise lacks is a byte wide. */
static bool read_add_on(const sw_node *class, const char *order, elements *out) {
    if (strncmp(class->text, "ml_dtypes.", strlen("ml_dtypes.")) != 0)
        return false;
    const char *name = class->text + strlen("ml_dtypes.");
    if (!sw_dtype_from_name(name, &out->dtype)) {
        out->dtype = SW_UINT8;
        out->foreign = name;
    }
    out->is_swapped = *order == (swi_is_big_endian() ? '<' : '>');
    return true;
}

static bool read_elements(const sw_node *dtype, const sw_node *bytes, elements *out) {
    if (!swi_is_string(bytes) || !swi_is_a(dtype, SW_NODE_PLACEHOLDER) ||
        strcmp(dtype->text, "numpy.dtype") != 0)
        return false;
    const sw_node *given = sw_node_item(dtype, 0), *type = sw_node_item(given, 0);
    const char *order = string_at(sw_node_item(dtype, 1), 1);
    *out = (elements){.bytes = bytes};
    if (swi_is_a(type, SW_NODE_PLACEHOLDER))
        return read_add_on(type, order, out);
    char descr[16];
    snprintf(descr, sizeof descr, "%.1s%.8s", order, string_at(given, 0));
    return !swi_npy_parse_descr(descr, &out->dtype, &out->is_swapped);
}

static void become_number(sw_node *object, const elements *found) {
    size_t size = (size_t)sw_dtype_size(found->dtype);
    size_t last_of_part = (size_t)swi_dtype_alignment(found->dtype) - 1;
    if (found->bytes->length != size || found->foreign)
        return;
    swi_element element;
    for (size_t i = 0; i < size; i++)
        ((char *)&element)[i] = found->bytes->text[found->is_swapped ? i ^ last_of_part : i];
    *object = (sw_node){.kind = SW_NODE_NUMBER, .number = swi_scalar_load(&element, found->dtype)};
}

/* `permutation` may be NULL. */
static bool read_layout(const sw_node *shape, bool is_fortran, const sw_node *permutation,
                        sw_layout *layout) {
    int64_t sizes[SW_MAX_DIMS], axes[SW_MAX_DIMS];
    sw_dims dims, order;
    sw_layout dense;
    if (!swi_node_dims(shape, sizes, &dims))
        return false;
    if (sw_node_kind_of(permutation) == SW_NODE_NONE)
        return swi_npy_layout(dims, is_fortran, layout);
    return swi_node_dims(permutation, axes, &order) && swi_npy_layout(dims, is_fortran, &dense) &&
           sw_layout_permute(&dense, order, layout, NULL);
}

static bool become_tensor(swi_unpickler *u, sw_node *object, const elements *found,
                          const sw_layout *layout) {
    int64_t nbytes = swi_string_size(found->bytes);
    if (swi_multiply_saturating(sw_layout_numel(layout), sw_dtype_size(found->dtype)) != nbytes ||
        !swi_pickle_claim(u, found->bytes))
        return true;
    const swi_extent *extent = swi_pickle_extent(u, found->bytes);
    if (!extent)
        return false;
    swi_payload *payload = swi_payload_new(u->file, &extent->member, found->dtype);
    swi_entry *entry = swi_entry_new(u->file, payload, layout);
    if (!entry)
        return false;
    payload->input = extent->input;
    payload->is_swapped = found->is_swapped;
    entry->foreign = found->foreign;
    entry->is_ndarray = !u->is_numpys && swi_npy_has_dtype(found->dtype);
    u->has_tensor = true;
    u->file->payload_bytes += nbytes;
    const sw_node *tensor = swi_node_of_entry(u->file, entry);
    if (tensor)
        *object = *tensor;
    return tensor != NULL;
}

/* ---- Arrays of objects ---- */

/* Makes nested lists of the next objects, as tolist() would. No size is 0. */
static sw_node *nest(sw_file *file, sw_dims shape, sw_node *const **next) {
    if (!shape.count)
        return *(*next)++;
    sw_node *list = swi_node_new(file, SW_NODE_LIST);
    for (int64_t i = 0; i < shape.values[0]; i++) {
        sw_node *item = nest(file, sw_dims_of(shape.values + 1, shape.count - 1), next);
        if (!swi_node_append(file, list, &item, 1))
            return NULL;
    }
    return list;
}

static bool may_hold_tensors(const sw_node *objects) {
    for (size_t i = 0; i < objects->count; i++)
        if (objects->items[i]->count || swi_node_entry(objects->items[i]))
            return true;
    return false;
}

/* The lists are made first, so that the budget bounds the time that looking at them takes. */
static bool become_objects(sw_file *file, sw_node *object, const sw_node *shape,
                           const sw_node *objects) {
    int64_t sizes[SW_MAX_DIMS], count;
    sw_dims dims;
    if (!swi_node_dims(shape, sizes, &dims) || !swi_count_elements(dims, &count) || !count ||
        count != objects->count)
        return true;
    sw_node *const *next = objects->items;
    const sw_node *nested = nest(file, dims, &next);
    if (nested && may_hold_tensors(objects)) {
        *object = *nested;
        object->capacity = object->count;
    }
    return nested != NULL;
}

bool swi_pickle_numpy(swi_unpickler *u, sw_node *object) {
    if (!is_numpys(object))
        return true;
    const sw_node *given = object->items[0], *state = sw_node_item(object, 1);
    elements found;
    sw_layout layout;
    if (is_call_of(object, "core.multiarray.scalar") &&
        read_elements(sw_node_item(given, 0), sw_node_item(given, 1), &found)) {
        become_number(object, &found);
        return true;
    }
    bool is_array = false, has_state = is_call_of(object, "core.multiarray._reconstruct");
    if (has_state && swi_is_a(sw_node_item(state, 4), SW_NODE_LIST))
        return become_objects(u->file, object, state->items[1], state->items[4]);
    if (has_state)
        is_array = read_elements(sw_node_item(state, 2), sw_node_item(state, 4), &found) &&
                   read_layout(sw_node_item(state, 1),
                               sw_node_number(sw_node_item(state, 3)).integer, NULL, &layout);
    else if (is_call_of(object, "core.numeric._frombuffer"))
        is_array = read_elements(sw_node_item(given, 1), sw_node_item(given, 0), &found) &&
                   read_layout(sw_node_item(given, 2), *string_at(given, 3) == 'F',
                               sw_node_item(given, 4), &layout);
    return !is_array || become_tensor(u, object, &found, &layout);
}
