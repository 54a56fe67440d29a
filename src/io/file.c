#include "io/file.h"

#include <string.h>

#include "base/memory.h"

sw_file *sw_file_new(void) {
    sw_file *file = swi_allocate_zeroed(1, sizeof *file);
    if (file) {
        file->budget = SWI_MOST_CONTENTS;
        file->input.descriptor = file->spill.descriptor = -1;
        swi_arena_open(&file->arena);
    }
    return file;
}

void sw_file_release(sw_file *file) {
    for (sw_file *next; file; file = next) {
        next = file->next_shard;
        for (swi_payload *payload = file->first_shared; payload; payload = payload->next_shared)
            sw_storage_release(payload->shared);
        for (swi_entry *entry = file->first_held; entry; entry = entry->next_held)
            sw_release(entry->tensor);
        swi_free(file->tensors);
        swi_hash_map_free(&file->by_name);
        swi_input_close(&file->input);
        swi_input_close(&file->spill);
        swi_arena_close(&file->arena);
        swi_free(file);
    }
}

/* ---- Making contents ---- */

void *swi_file_allocate(sw_file *file, size_t count, size_t size) {
    size_t nbytes;
    if (__builtin_mul_overflow(count, size, &nbytes) || nbytes > (size_t)file->budget) {
        file->is_over_budget = true;
        return NULL;
    }
    file->budget -= (int64_t)nbytes;
    return swi_arena_take(&file->arena, count, size);
}

bool swi_explain_budget(swi_io_context *io, const sw_file *file) {
    return file && file->is_over_budget &&
           swi_refuse_file(io,
                           "its names and plain values would take more memory than the limit "
                           "allows\nsave only the tensors, as a state_dict",
                           NULL);
}

char *swi_file_copy_text(sw_file *file, const char *text, size_t length) {
    char *copy = length < SIZE_MAX ? swi_file_allocate(file, length + 1, 1) : NULL;
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

sw_node *swi_node_new(sw_file *file, sw_node_kind kind) {
    sw_node *node = swi_file_allocate(file, 1, sizeof *node);
    if (node)
        *node = (sw_node){.kind = kind};
    return node;
}

sw_node *swi_node_of_number(sw_file *file, sw_scalar number) {
    sw_node *node = swi_node_new(file, SW_NODE_NUMBER);
    if (node)
        node->number = number;
    return node;
}

sw_node *swi_node_of_entry(sw_file *file, swi_entry *entry) {
    sw_node *node = entry ? swi_node_new(file, SW_NODE_TENSOR) : NULL;
    if (node && entry->foreign)
        *node = (sw_node){.kind = SW_NODE_PLACEHOLDER,
                          .text = entry->foreign,
                          .length = strlen(entry->foreign),
                          .foreign = entry};
    else if (node)
        node->entry = entry;
    return node;
}

sw_node *swi_node_over_text(sw_file *file, sw_node_kind kind, const char *text, size_t length) {
    sw_node *node = text ? swi_node_new(file, kind) : NULL;
    if (node) {
        node->text = text;
        node->length = length;
    }
    return node;
}

sw_node *swi_node_of_string(sw_file *file, const char *string) {
    size_t length = strlen(string);
    return swi_node_over_text(file, SW_NODE_STRING, swi_file_copy_text(file, string, length),
                              length);
}

bool swi_node_append(sw_file *file, sw_node *container, sw_node *const *items, size_t count) {
    if (!container)
        return false;
    if (container->count + count > container->capacity) {
        size_t capacity = 2 * (size_t)container->count + count;
        sw_node **larger = swi_file_allocate(file, capacity, sizeof *larger);
        if (!larger)
            return false;
        for (size_t i = 0; i < container->count; i++)
            larger[i] = container->items[i];
        container->items = larger;
        container->capacity = (uint32_t)capacity;
    }
    for (size_t i = 0; i < count; i++) {
        if (!items[i])
            return false;
        container->items[container->count++] = items[i];
    }
    file->item_count += (int64_t)count;
    return true;
}

bool swi_node_put(sw_file *file, sw_node *dict, sw_node *key, sw_node *value) {
    return swi_node_append(file, dict, (sw_node *[]){key, value}, 2);
}

bool swi_node_read(swi_io_context *io, sw_file *file, sw_node *node) {
    if (!swi_has_text(node->kind) || !node->unread)
        return true;
    swi_member_reader reader = swi_member_open(io, node->unread->input, &node->unread->member);
    size_t length = (size_t)reader.member.size;
    char *text = swi_file_allocate(file, length + 1, 1);
    bool succeeded = text && swi_member_read(&reader, text, reader.member.size);
    swi_member_close(&reader);
    if (succeeded) {
        text[length] = '\0';
        *node = (sw_node){.kind = node->kind, .text = text, .length = length};
    }
    return succeeded;
}

bool swi_file_warn(sw_file *file, swi_text *text) {
    sw_node *node = text->failed ? NULL : swi_node_of_string(file, swi_text_string(text));
    swi_text_free(text);
    return swi_node_append(file, &file->warnings, &node, 1);
}

bool swi_file_omit(sw_file *file, swi_text *text) {
    if (!swi_file_warn(file, text))
        return false;
    if (!file->omission)
        file->omission = file->warnings.items[file->warnings.count - 1]->text;
    return true;
}

swi_payload *swi_payload_new(sw_file *file, const swi_member *member, sw_dtype dtype) {
    swi_payload *payload = swi_file_allocate(file, 1, sizeof *payload);
    if (payload)
        *payload = (swi_payload){.owner = file,
                                 .input = &file->input,
                                 .member = *member,
                                 .nbytes = member->size,
                                 .dtype = dtype,
                                 .stored_dtype = dtype,
                                 .origin = payload};
    return payload;
}

bool swi_entry_set_layout(sw_file *file, swi_entry *entry, const sw_layout *layout) {
    entry->dims = swi_file_allocate(file, 2 * (size_t)layout->rank, sizeof *entry->dims);
    entry->rank = layout->rank;
    entry->offset = layout->offset;
    for (int d = 0; entry->dims && d < layout->rank; d++) {
        entry->dims[d] = layout->shape[d];
        entry->dims[layout->rank + d] = layout->strides[d];
    }
    return entry->dims != NULL;
}

swi_entry *swi_entry_new(sw_file *file, swi_payload *payload, const sw_layout *layout) {
    swi_entry *entry = payload ? swi_file_allocate(file, 1, sizeof *entry) : NULL;
    if (entry)
        *entry = (swi_entry){.payload = payload, .dtype = payload->dtype};
    return entry && swi_entry_set_layout(file, entry, layout) ? entry : NULL;
}

/* ---- Questions ---- */

void swi_entry_layout(const swi_entry *entry, sw_layout *layout) {
    swi_layout_begin(layout, entry->offset);
    for (int d = 0; d < entry->rank; d++)
        swi_layout_push(layout, entry->dims[d], entry->dims[entry->rank + d]);
}

bool swi_node_is(const sw_node *node, const char *string) {
    return node && node->kind == SW_NODE_STRING && strcmp(node->text, string) == 0;
}

bool swi_node_integer(const sw_node *node, int64_t *integer) {
    bool is_integer = node && node->kind == SW_NODE_NUMBER && node->number.kind == SW_NUMBER_INT;
    *integer = is_integer ? node->number.integer : 0;
    return is_integer;
}

sw_node *swi_node_get(const sw_node *dict, const char *key) {
    for (size_t i = 0; dict && swi_is_dict(dict->kind) && i + 1 < dict->count; i += 2)
        if (swi_node_is(dict->items[i], key))
            return dict->items[i + 1];
    return NULL;
}

bool swi_node_dims(const sw_node *node, int64_t *values, sw_dims *dims) {
    if (!node || node->kind < SW_NODE_LIST || node->kind > SW_NODE_SIZE ||
        node->count > SW_MAX_DIMS)
        return false;
    for (size_t d = 0; d < node->count; d++)
        if (!swi_node_integer(node->items[d], &values[d]) || values[d] < 0)
            return false;
    *dims = sw_dims_of(values, node->count);
    return true;
}

void swi_metadata_json(swi_json *json, const char *key, const sw_node *metadata) {
    swi_json_open(json, key, '{');
    for (size_t i = 0; i < sw_node_count(metadata); i += 2)
        swi_json_string(json, metadata->items[i]->text, metadata->items[i + 1]->text);
    swi_json_close(json, '}');
}

size_t sw_file_count(const sw_file *file) {
    return file && file->path ? file->count : 0;
}

const char *sw_file_name(const sw_file *file, size_t index) {
    return index < sw_file_count(file) ? file->tensors[index].name : NULL;
}

const char *sw_file_warning(const sw_file *file, size_t index) {
    return file ? sw_node_text(sw_node_item(&file->warnings, index), NULL) : NULL;
}

const sw_node *sw_file_root(const sw_file *file) {
    return file ? file->root : NULL;
}

const sw_node *sw_file_metadata(const sw_file *file) {
    return file ? file->metadata : NULL;
}

sw_node_kind sw_node_kind_of(const sw_node *node) {
    return node ? node->kind : SW_NODE_NONE;
}

sw_scalar sw_node_number(const sw_node *node) {
    return node && node->kind == SW_NODE_NUMBER ? node->number : sw_scalar_int(0);
}

const char *sw_node_text(const sw_node *node, size_t *length) {
    static const sw_node ndarray = {
        .kind = SW_NODE_STRING, .text = "numpy.ndarray", .length = sizeof "numpy.ndarray" - 1};
    if (node && node->kind == SW_NODE_TENSOR && node->entry->is_ndarray)
        node = &ndarray;
    bool has_text = node && (swi_has_text(node->kind) || node->kind == SW_NODE_PLACEHOLDER);
    if (length)
        *length = has_text ? node->length : 0;
    return has_text ? node->text : NULL;
}

size_t sw_node_count(const sw_node *node) {
    return node ? node->count : 0;
}

const sw_node *sw_node_attributes(const sw_node *node) {
    return node && node->kind == SW_NODE_ORDERED_DICT ? node->attributes : NULL;
}

const sw_node *sw_node_item(const sw_node *node, size_t index) {
    return node && index < node->count ? node->items[index] : NULL;
}
