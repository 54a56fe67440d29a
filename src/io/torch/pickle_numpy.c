/* NumPy's scalars and arrays in a checkpoint. They hold their bytes in the pickle itself:
 *
 *   scalar(dtype, bytes)
 *   _reconstruct(...), and then the state (version, shape, dtype, is_fortran, bytes)
 *   _frombuffer(bytes, dtype, shape, "C" or "F" or "K"[, permutation]), in protocol 5
 *
 * A dtype is numpy.dtype("f4", ...), with the state (version, "<", ...). */
#include <stdio.h>
#include <string.h>

#include "io/numpy/header.h"
#include "io/torch/pickle.h"
#include "tensor/scalar.h"

typedef struct elements {
    const sw_node *bytes;
    sw_dtype dtype;
    bool is_swapped;
} elements;

/* NumPy 2 renamed numpy.core to numpy._core. */
static bool is_call_of(const sw_node *object, const char *function) {
    const char *name = object->text + strlen("numpy.");
    return strcmp(*name == '_' ? name + 1 : name, function) == 0;
}

static const char *string_at(const sw_node *tuple, size_t index) {
    const sw_node *item = sw_node_item(tuple, index);
    return sw_node_kind_of(item) == SW_NODE_STRING ? item->text : "";
}

/* Python 2 pickles bytes as strings. */
static bool read_elements(const sw_node *dtype, const sw_node *bytes, elements *out) {
    sw_node_kind kind = sw_node_kind_of(bytes);
    if (kind < SW_NODE_STRING || kind > SW_NODE_BYTEARRAY ||
        sw_node_kind_of(dtype) != SW_NODE_PLACEHOLDER || strcmp(dtype->text, "numpy.dtype") != 0)
        return false;
    char descr[16];
    snprintf(descr, sizeof descr, "%.1s%.8s", string_at(sw_node_item(dtype, 1), 1),
             string_at(sw_node_item(dtype, 0), 0));
    out->bytes = bytes;
    return !swi_npy_parse_descr(descr, &out->dtype, &out->is_swapped);
}

static void become_number(sw_node *object, const elements *found) {
    size_t size = (size_t)sw_dtype_size(found->dtype);
    size_t last_of_part = (size_t)swi_dtype_alignment(found->dtype) - 1;
    if (found->bytes->length != size)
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

/* Arrays that took the same bytes over and over could make a small file load as any size. */
static bool become_tensor(swi_unpickler *u, sw_node *object, const elements *found,
                          const sw_layout *layout) {
    int64_t nbytes = (int64_t)found->bytes->length;
    if (swi_multiply_saturating(sw_layout_numel(layout), sw_dtype_size(found->dtype)) != nbytes ||
        nbytes > swi_unpickled_bytes(u) - u->array_bytes)
        return true;
    swi_member all = swi_plain_member("", 0, nbytes);
    swi_payload *payload = swi_payload_new(u->file, &all, found->dtype);
    swi_entry *entry = swi_entry_new(u->file, payload, layout);
    if (!entry)
        return false;
    payload->pickled = found->bytes->text;
    payload->is_swapped = found->is_swapped;
    entry->is_ndarray = true;
    u->array_bytes += nbytes;
    u->file->payload_bytes += nbytes;
    *object = (sw_node){.kind = SW_NODE_TENSOR, .entry = entry};
    return true;
}

bool swi_pickle_numpy(swi_unpickler *u, sw_node *object) {
    if (strncmp(object->text, "numpy.", strlen("numpy.")) != 0)
        return true;
    const sw_node *given = object->items[0], *state = sw_node_item(object, 1);
    elements found;
    sw_layout layout;
    if (is_call_of(object, "core.multiarray.scalar") &&
        read_elements(sw_node_item(given, 0), sw_node_item(given, 1), &found)) {
        become_number(object, &found);
        return true;
    }
    bool is_array = false;
    if (is_call_of(object, "core.multiarray._reconstruct"))
        is_array = read_elements(sw_node_item(state, 2), sw_node_item(state, 4), &found) &&
                   read_layout(sw_node_item(state, 1),
                               sw_node_number(sw_node_item(state, 3)).integer, NULL, &layout);
    else if (is_call_of(object, "core.numeric._frombuffer"))
        is_array = read_elements(sw_node_item(given, 1), sw_node_item(given, 0), &found) &&
                   read_layout(sw_node_item(given, 2), *string_at(given, 3) == 'F',
                               sw_node_item(given, 4), &layout);
    return !is_array || become_tensor(u, object, &found, &layout);
}
