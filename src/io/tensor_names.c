/* A pickle can refer to a container many times, and from within itself. A tensor gets a name for
 * each way that leads to it, so a container is entered again, unless it had no tensors or the walk
 * is still inside it. A placeholder is entered only once, as objects often refer to each other. A
 * tuple is entered whenever Python would enter it: from within itself, and to hash it. What remains
 * could take exponential time, and is cut off by a count of steps. */
#include <string.h>

#include "base/memory.h"
#include "io/formats.h"
#include "io/torch/pickle.h"

enum {
    SPARE_STEPS = 1 << 20,
    STEPS_PER_ITEM = 16,
    NAME_BYTES_PER_STEP = 64,
    VISITS_PER_QUESTION = 256,
    MOST_WARNINGS = 10 /* of tensors of foreign dtypes */
};

/* These say where in the tree the walk is. */
typedef struct context {
    int labels; /* how many keys and attributes the walk is inside */
    int sets, modules;
} context;

/* A container that the walk is inside. These are not on the stack, which may be small. */
typedef struct level {
    sw_node *node;
    size_t next; /* This item is visited next. The attributes come after the last. */
    size_t name_length, listed_before;
    context inside;
} level;

typedef struct walk {
    swi_io_context *io;
    sw_file *file;
    swi_text name; /* each part has a dot before it */
    int64_t steps_left, visits;
    level *levels;
    size_t depth, level_capacity;
    context inside;
    swi_named_tensor *foreign; /* They join the others at the end. */
    size_t foreign_capacity;
} walk;

static bool visit(walk *w, sw_node *node);

static const char *copy_name(walk *w) {
    size_t dot = w->name.length > 0 ? 1 : 0;
    const char *name = swi_text_string(&w->name) + dot;
    return w->name.failed ? NULL : swi_file_copy_text(w->file, name, w->name.length - dot);
}

static bool append(swi_named_tensor **list, size_t *count, size_t *capacity,
                   swi_named_tensor tensor) {
    swi_named_tensor *larger = swi_grow(*list, capacity, *count + 1, sizeof *larger);
    if (!larger)
        return false;
    *list = larger;
    larger[(*count)++] = tensor;
    return true;
}

static bool add_tensor(walk *w, swi_entry *entry) {
    sw_file *file = w->file;
    if (swi_listed_count(file) == SWI_MOST_TENSORS)
        return swi_refuse_file(w->io, "it has more than the limit of {0} tensors\nsplit it up",
                               SWI_FACTS(SWI_MOST_TENSORS));
    swi_named_tensor tensor = {copy_name(w), entry};
    if (!tensor.name)
        return false;
    if (entry->foreign)
        return append(&w->foreign, &file->foreign_count, &w->foreign_capacity, tensor);
    file->has_nul_name |= strlen(tensor.name) + 1 < w->name.length;
    file->has_free_tensor |= !w->inside.modules && !entry->is_ndarray;
    if (entry->payload)
        entry->payload->users++;
    return append(&file->tensors, &file->count, &file->capacity, tensor);
}

static bool is_leaf(const sw_node *node) {
    return node->count == 0 && !sw_node_attributes(node);
}

static bool is_first_plain_value(const walk *w, const sw_node *node) {
    return !w->file->path && !w->inside.labels && !w->file->plain_value &&
           !swi_is_container(node->kind);
}

/* A key that is not a string, a number or None goes by its position, as a list's items do. */
static bool visit_under(walk *w, sw_node *node, const sw_node *key, size_t position) {
    if (!swi_node_entry(node) && is_leaf(node) && !is_first_plain_value(w, node))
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
    w->steps_left -= (int64_t)(w->name.length - length) / NAME_BYTES_PER_STEP;
    return !w->name.failed && visit(w, node);
}

/* Visits a key or a dict of attributes, whose plain values any format may leave out. */
static bool visit_label(walk *w, sw_node *node, const char *part) {
    const sw_node key = {.kind = SW_NODE_STRING, .text = part, .length = strlen(part)};
    w->inside.labels++;
    return visit_under(w, node, &key, 0);
}

static bool visit_item(walk *w, const sw_node *node, size_t i) {
    if (swi_is_dict(node->kind))
        return i % 2 ? visit_under(w, node->items[i], node->items[i - 1], i / 2)
                     : visit_label(w, node->items[i], "key");
    return node->kind == SW_NODE_PLACEHOLDER ? visit(w, node->items[i])
                                             : visit_under(w, node->items[i], NULL, i);
}

/* Visits the next item of the innermost container, or leaves that. */
static bool advance(walk *w) {
    level *top = &w->levels[w->depth - 1];
    sw_node *node = top->node;
    size_t i = top->next++;
    w->name.length = top->name_length;
    w->inside = top->inside;
    if (i < node->count)
        return visit_item(w, node, i);
    if (i == node->count && sw_node_attributes(node))
        return visit_label(w, node->attributes, "__dict__");
    bool is_done =
        node->kind == SW_NODE_PLACEHOLDER || swi_listed_count(w->file) == top->listed_before;
    node->visit = is_done ? w->file->walks : 0;
    w->depth--;
    return true;
}

static bool enter(walk *w, sw_node *node) {
    bool is_tuple = node->kind == SW_NODE_TUPLE || node->kind == SW_NODE_SIZE;
    bool may_be_hashed = is_tuple && (w->inside.labels || w->inside.sets);
    if (is_leaf(node) || (node->visit == w->file->walks && !may_be_hashed))
        return true;
    if (w->depth == SWI_MOST_NESTING)
        return swi_refuse_file(w->io, "it is nested deeper than the limit of {0} levels",
                               SWI_FACTS(SWI_MOST_NESTING));
    if (swi_is_dict(node->kind) && node->count % 2)
        return swi_refuse_request(w->io, SW_VALUE_ERROR, "a dict's last key has no value", NULL);
    level *levels = swi_grow(w->levels, &w->level_capacity, w->depth + 1, sizeof *levels);
    if (!levels)
        return false;
    node->visit = is_tuple ? 0 : w->file->walks;
    w->inside.sets += node->kind == SW_NODE_SET ? 1 : 0;
    w->levels = levels;
    levels[w->depth++] = (level){.node = node,
                                 .name_length = w->name.length,
                                 .listed_before = swi_listed_count(w->file),
                                 .inside = w->inside};
    return true;
}

/* An array that a tensor can hold has become one by now. */
static bool count_if_opaque(walk *w, const sw_node *node) {
    sw_file *file = w->file;
    if (node->visit == file->walks || !swi_is_pickled_array(node) || file->opaque_count++ > 0)
        return true;
    file->opaque_name = copy_name(w);
    return file->opaque_name != NULL;
}

/* It only enters a container, and leaves the items to later calls of `advance`. */
static bool visit(walk *w, sw_node *node) {
    if (--w->steps_left < 0)
        return swi_refuse_file(w->io,
                               "it refers to the same containers more often than the limit allows\n"
                               "save only the tensors, as a state_dict",
                               NULL);
    if (++w->visits % VISITS_PER_QUESTION == 0 && !swi_io_may_continue(w->io))
        return false;
    if (swi_node_entry(node))
        return add_tensor(w, swi_node_entry(node));
    if (!swi_node_read(w->io, w->file, node) || !count_if_opaque(w, node))
        return false;
    if (is_first_plain_value(w, node) && !(w->file->plain_value = copy_name(w)))
        return false;
    const char *module = node->kind == SW_NODE_ORDERED_DICT ? node->module : NULL;
    w->file->module = w->file->module ? w->file->module : module;
    w->inside.modules += module ? 1 : 0;
    return enter(w, node);
}

/* ---- What cannot be loaded as it was saved ---- */

void swi_text_foreign(swi_text *text, const char *name, const swi_entry *entry) {
    swi_text_name(text, "tensor ", name);
    swi_text_name(text, " has the dtype ", entry->foreign);
    swi_text_add(text, ", which Stridewise lacks");
}

static bool warn_of_foreign(sw_file *file) {
    for (size_t i = 0; i < file->foreign_count && i < MOST_WARNINGS; i++) {
        const swi_named_tensor *tensor = &file->tensors[file->count + i];
        swi_text warning = {0};
        swi_text_foreign(&warning, tensor->name, tensor->entry);
        swi_text_add(&warning, ", so its values are left out");
        if (i + 1 == MOST_WARNINGS && file->foreign_count > MOST_WARNINGS)
            swi_text_printf(&warning, ", as are those of %zu more",
                            file->foreign_count - MOST_WARNINGS);
        if (!swi_file_omit(file, &warning))
            return false;
    }
    return true;
}

static bool warn_of_modules(sw_file *file) {
    if (!file->module)
        return true;
    swi_text warning = {0};
    swi_text_name(&warning, "of whole pickled modules, such as ", file->module);
    swi_text_add(&warning, ", only the parameters and buffers of the state_dict() are read");
    return swi_file_omit(file, &warning);
}

bool swi_list_tensors(swi_io_context *io, sw_file *file) {
    walk w = {
        .io = io, .file = file, .steps_left = SPARE_STEPS + STEPS_PER_ITEM * file->item_count};
    file->count = file->foreign_count = 0;
    file->opaque_count = 0;
    file->walks++;
    bool succeeded = visit(&w, file->root);
    while (succeeded && w.depth > 0)
        succeeded = advance(&w);
    swi_free(w.levels);
    size_t listed = file->count;
    for (size_t i = 0; succeeded && w.foreign && i < file->foreign_count; i++)
        succeeded = append(&file->tensors, &listed, &file->capacity, w.foreign[i]);
    swi_free(w.foreign);
    swi_text_free(&w.name);
    return succeeded && warn_of_foreign(file) && warn_of_modules(file);
}

bool swi_find_tensor(sw_file *file, const char *name, swi_entry **entry) {
    for (size_t i = 0, count = file->by_name.count ? 0 : swi_listed_count(file); i < count; i++)
        if (!swi_hash_map_add(&file->by_name, file->tensors[i].name, file->tensors[i].entry)) {
            swi_hash_map_free(&file->by_name);
            return false;
        }
    *entry = swi_hash_map_get(&file->by_name, name);
    return true;
}
