/* Whole pickled modules. Each becomes a placeholder whose state is what Module.state_dict would
 * give, without the hooks and overrides of its class: its parameters, its persistent buffers, and
 * then those of its children, under dotted names.
 *
 * A child can be finished after its parent if they refer to each other, so the state_dicts are
 * filled only once the pickle has ended. */
#include <string.h>

#include "io/torch/pickle.h"

enum {
    SEARCHED_ITEMS = 512, /* Module.__init__ sets its attributes before a subclass sets its own. */
    SPARE_STEPS = 1 << 20,
    STEPS_PER_ITEM = 16,
    STEPS_PER_QUESTION = 256
};

typedef struct pickled_module {
    uint64_t key; /* the address of its placeholder */
    const sw_node *parameters, *buffers, *transient, *children;
    sw_node *state_dict;
    bool is_entered;
} pickled_module;

typedef struct collector {
    swi_unpickler *u;
    sw_node *state_dict;
    swi_text name;
    int64_t steps_left;
    int depth;
} collector;

static const sw_node *attribute(const sw_node *state, const char *name) {
    sw_node start = *state;
    start.count = (uint32_t)swi_min(state->count, SEARCHED_ITEMS);
    return swi_node_get(&start, name);
}

bool swi_is_module_state(const sw_node *state) {
    return state && attribute(state, "_parameters") && attribute(state, "_modules");
}

bool swi_pickle_module(swi_unpickler *u, sw_node *object, const sw_node *state) {
    pickled_module *module = swi_file_allocate(u->file, 1, sizeof *module);
    sw_node *state_dict = swi_node_new(u->file, SW_NODE_ORDERED_DICT);
    if (!module || !swi_node_append(u->file, object, &state_dict, 1))
        return false;
    state_dict->module = object->text;
    *module = (pickled_module){.key = (uintptr_t)object,
                               .parameters = attribute(state, "_parameters"),
                               .buffers = attribute(state, "_buffers"),
                               .transient = attribute(state, "_non_persistent_buffers_set"),
                               .children = attribute(state, "_modules"),
                               .state_dict = state_dict};
    return swi_hash_map_add(&u->modules, &module->key, module) != NULL;
}

/* Children that are shared at every level would take exponential time. */
static bool take_step(collector *c, sw_node *key) {
    if (--c->steps_left < 0)
        return swi_refuse_file(c->u->io,
                               "its modules share their children more often than the limit allows\n"
                               "save only the tensors, as a state_dict",
                               NULL);
    return (c->steps_left % STEPS_PER_QUESTION || swi_io_may_continue(c->u->io)) &&
           swi_node_read(c->u->io, c->u->file, key) &&
           (key->kind == SW_NODE_STRING || swi_pickle_damaged(c->u));
}

static bool collect(collector *c, pickled_module *module);

/* A value that is no module goes in as it is, so that any tensors inside it are found. */
static bool collect_value(collector *c, sw_node *value) {
    sw_file *file = c->u->file;
    pickled_module *child = swi_hash_map_get(&c->u->modules, &(uint64_t){(uintptr_t)value});
    if (child) {
        swi_text_add(&c->name, ".");
        return collect(c, child);
    }
    const char *name = swi_file_copy_text(file, c->name.data, c->name.length);
    return swi_node_put(file, c->state_dict,
                        swi_node_over_text(file, SW_NODE_STRING, name, c->name.length), value);
}

static bool collect_dict(collector *c, const sw_node *dict, const swi_hash_map *left_out) {
    size_t length = c->name.length;
    for (size_t i = 0; dict && swi_is_dict(dict->kind) && i + 1 < dict->count; i += 2) {
        sw_node *key = dict->items[i], *value = dict->items[i + 1];
        if (!take_step(c, key))
            return false;
        c->steps_left -= (int64_t)key->length / SWI_LONG_STRING;
        if (value->kind == SW_NODE_NONE || (left_out && swi_hash_map_get(left_out, key->text)))
            continue;
        swi_text_add_bytes(&c->name, key->text, key->length);
        if (c->name.failed || !collect_value(c, value))
            return false;
        c->name.length = length;
    }
    return true;
}

static bool collect_buffers(collector *c, const pickled_module *module) {
    swi_hash_map transient = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < sw_node_count(module->transient); i++) {
        sw_node *name = module->transient->items[i];
        succeeded = take_step(c, name) && swi_hash_map_add(&transient, name->text, name);
    }
    succeeded = succeeded && collect_dict(c, module->buffers, &transient);
    swi_hash_map_free(&transient);
    return succeeded;
}

/* A module that is its own descendant is passed over there. */
static bool collect(collector *c, pickled_module *module) {
    if (module->is_entered)
        return true;
    if (c->depth == SWI_MOST_NESTING)
        return swi_refuse_file(c->u->io,
                               "its modules are nested deeper than the limit of {0} levels",
                               SWI_FACTS(SWI_MOST_NESTING));
    module->is_entered = true;
    c->depth++;
    bool succeeded = collect_dict(c, module->parameters, NULL) && collect_buffers(c, module) &&
                     collect_dict(c, module->children, NULL);
    c->depth--;
    module->is_entered = false;
    return succeeded;
}

bool swi_fill_state_dicts(swi_unpickler *u) {
    collector c = {.u = u, .steps_left = SPARE_STEPS + STEPS_PER_ITEM * u->file->item_count};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < u->modules.count; i++) {
        pickled_module *module = u->modules.pairs[i].value;
        c.state_dict = module->state_dict;
        succeeded = collect(&c, module);
    }
    swi_text_free(&c.name);
    swi_hash_map_free(&u->modules);
    u->modules = (swi_hash_map){.key_words = 1};
    return succeeded;
}
