/* A pickle can refer to a container many times, and from within itself. A tensor gets a name for
 * each way that leads to it, so a container is entered again, unless it had no tensors or the walk
 * is still inside it. A placeholder is entered only once, as objects often refer to each other. A
 * tuple is always entered, because Python does the same when it hashes one. What remains could take
 * exponential time, and is cut off by a count of steps. */
#include "io/listing.h"

#include <string.h>

#include "base/memory.h"

typedef struct walk {
    swi_subject *subject;
    sw_file *file;
    swi_text name; /* each part has a dot before it */
    int64_t steps_left;
    int depth;
} walk;

static bool visit(walk *w, sw_node *node);

static bool add_tensor(walk *w, swi_entry *entry) {
    sw_file *file = w->file;
    if (file->count == SWI_MOST_TENSORS)
        return swi_reject(w->subject, "it has more than the limit of {0} tensors\nsplit it up",
                          SWI_FACTS(SWI_MOST_TENSORS));
    swi_named *tensors = swi_grow(file->tensors, &file->capacity, file->count + 1, sizeof *tensors);
    if (!tensors)
        return false;
    file->tensors = tensors;
    size_t dot = w->name.length > 0, length = w->name.length - dot;
    const char *name = swi_file_copy(file, swi_text_string(&w->name) + dot, length);
    if (!name || w->name.failed)
        return false;
    file->has_nul_name |= strlen(name) != length;
    tensors[file->count++] = (swi_named){name, entry};
    if (entry->payload)
        entry->payload->users++;
    return true;
}

/* A key that is not a string, a number or None goes by its position, as a list's items do. */
static bool visit_under(walk *w, sw_node *node, const sw_node *key, size_t position) {
    if (node->kind != SW_NODE_TENSOR && node->count == 0)
        return visit(w, node);
    size_t length = w->name.length;
    swi_text_add(&w->name, ".");
    if (key && key->kind == SW_NODE_STRING)
        swi_text_add_bytes(&w->name, key->text, key->length);
    else if (key && key->kind == SW_NODE_NUMBER)
        swi_text_scalar(&w->name, key->number);
    else if (key && key->kind == SW_NODE_NONE)
        swi_text_add(&w->name, "None");
    else
        swi_text_int(&w->name, (int64_t)position);
    w->steps_left -= (int64_t)(w->name.length - length) / 64;
    bool succeeded = !w->name.failed && visit(w, node);
    w->name.length = length;
    return succeeded;
}

static bool visit_pair(walk *w, sw_node *const *pair, size_t position) {
    bool had_plain_values = w->file->has_plain_values;
    const sw_node label = {SW_NODE_STRING, .text = "key", .length = 3};
    if (!visit_under(w, pair[0], &label, 0))
        return false;
    w->file->has_plain_values = had_plain_values;
    return visit_under(w, pair[1], pair[0], position);
}

static bool visit_items(walk *w, sw_node *node) {
    bool is_dict = swi_is_dict(node->kind), succeeded = true;
    if (is_dict && node->count % 2)
        return swi_decline(w->subject, SW_VALUE_ERROR, NULL, NULL, "a dict's last key has no value",
                           NULL);
    for (size_t i = 0; succeeded && i < node->count; i += 1 + is_dict)
        if (is_dict)
            succeeded = visit_pair(w, node->items + i, i / 2);
        else if (node->kind == SW_NODE_PLACEHOLDER)
            succeeded = visit(w, node->items[i]);
        else
            succeeded = visit_under(w, node->items[i], NULL, i);
    return succeeded;
}

static bool visit(walk *w, sw_node *node) {
    if (--w->steps_left < 0)
        return swi_reject(w->subject,
                          "it refers to the same containers more often than the limit allows\n"
                          "save only the tensors, as a state_dict",
                          NULL);
    if (node->kind == SW_NODE_TENSOR)
        return add_tensor(w, node->entry);
    w->file->has_plain_values |= !swi_is_container(node->kind);
    if (node->count == 0 || node->is_passed)
        return true;
    if (w->depth == SWI_MOST_NESTING)
        return swi_reject(w->subject, "it is nested deeper than the limit of {0} levels",
                          SWI_FACTS(SWI_MOST_NESTING));
    size_t before = w->file->count;
    node->is_passed = w->file->path && node->kind != SW_NODE_TUPLE && node->kind != SW_NODE_SIZE;
    w->depth++;
    bool succeeded = visit_items(w, node);
    w->depth--;
    node->is_passed &= node->kind == SW_NODE_PLACEHOLDER || w->file->count == before;
    return succeeded;
}

bool swi_list_tensors(swi_subject *subject, sw_file *file) {
    walk w = {subject, file,
              .steps_left = file->path ? (1 << 20) + 16 * file->item_count : INT64_MAX};
    file->count = 0;
    bool succeeded = visit(&w, file->root);
    swi_text_free(&w.name);
    return succeeded;
}

bool swi_find_tensor(sw_file *file, const char *name, swi_entry **entry) {
    for (size_t i = 0, count = file->by_name.count ? 0 : file->count; i < count; i++)
        if (!swi_lookup_add(&file->by_name, file->tensors[i].name, file->tensors[i].entry)) {
            swi_lookup_free(&file->by_name);
            return false;
        }
    *entry = swi_lookup_get(&file->by_name, name);
    return true;
}
