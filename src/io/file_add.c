/* The sw_file_add calls, which build contents to save from the caller's values. */
#include "io/file.h"

/* Says whether the file can take another node. `is_sound` is whether the other arguments are. */
static bool can_add(sw_file *file, const sw_node *parent, bool is_sound) {
    if (!file || file->is_incomplete)
        return false;
    bool has_place = parent ? swi_is_container(parent->kind) : !file->root;
    file->is_misused |= file->path || !has_place || !is_sound;
    return !file->is_misused;
}

static sw_node *place(sw_file *file, sw_node *parent, sw_node *node) {
    if (!parent)
        file->root = node;
    file->is_incomplete = !node || (parent && !swi_node_append(file, parent, &node, 1));
    return file->is_incomplete ? NULL : node;
}

sw_node *sw_file_add(sw_file *file, sw_node *parent, sw_node_kind kind) {
    if (!can_add(file, parent, kind == SW_NODE_NONE || swi_is_container(kind)))
        return NULL;
    return place(file, parent, swi_node_new(file, kind));
}

void sw_file_add_number(sw_file *file, sw_node *parent, sw_scalar number) {
    if (can_add(file, parent, (unsigned)number.kind <= SW_NUMBER_COMPLEX))
        place(file, parent, swi_node_of_number(file, number));
}

void sw_file_add_text(sw_file *file, sw_node *parent, sw_node_kind kind, const char *text,
                      size_t length) {
    if (!can_add(file, parent, swi_has_text(kind) && (text || !length)))
        return;
    const char *copy = swi_file_copy_text(file, text, length);
    sw_dtype dtype;
    file->is_misused |= copy && kind == SW_NODE_DTYPE && !sw_dtype_from_name(copy, &dtype);
    place(file, parent, swi_node_over_text(file, kind, copy, length));
}

void sw_file_add_tensor(sw_file *file, sw_node *parent, const sw_tensor *tensor) {
    if (!can_add(file, parent, true))
        return;
    swi_entry *entry = swi_file_allocate(file, 1, sizeof *entry);
    if (entry) {
        *entry = (swi_entry){.tensor = sw_retain(tensor), .next_held = file->first_held};
        file->first_held = entry;
    }
    place(file, parent, swi_node_of_entry(file, entry));
}

void sw_file_add_again(sw_file *file, sw_node *parent, const sw_node *node) {
    if (can_add(file, parent, parent && node))
        place(file, parent, (sw_node *)node);
}

sw_node *sw_file_add_attributes(sw_file *file, sw_node *parent) {
    if (!can_add(file, parent, parent && parent->kind == SW_NODE_ORDERED_DICT) || !parent)
        return NULL;
    parent->attributes = swi_node_new(file, SW_NODE_DICT);
    file->is_incomplete = !parent->attributes;
    return parent->attributes;
}

/* New contents never look a tensor up by name, so they keep their keys in that table. */
void sw_file_add_metadata(sw_file *file, const char *key, const char *value) {
    if (!file || (file->is_misused |= !key || !value))
        return;
    if (!file->metadata)
        file->metadata = swi_node_new(file, SW_NODE_DICT);
    sw_node *name = swi_node_of_string(file, key), *text = swi_node_of_string(file, value);
    sw_node *old =
        file->path ? swi_node_get(file->metadata, key) : swi_hash_map_get(&file->by_name, key);
    if (old && text)
        *old = *text;
    else if (!swi_node_put(file, file->metadata, name, text) ||
             (!file->path && !swi_hash_map_add(&file->by_name, name->text, text)))
        file->is_incomplete = true;
}
