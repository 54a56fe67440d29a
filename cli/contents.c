/* load(file)["name"]: the contents of a file, whose tensors are read when they are picked. */
#include <string.h>

#include "base/memory.h"
#include "catalog/adapters.h"
#include "evaluator.h"

typedef struct swi_open_file {
    sw_file *file;
    const swi_node *call; /* of load() */
    const char *gpu;
    sw_tensor **loaded; /* by their numbers in the file, so that a name always gives one tensor */
    struct swi_open_file *next;
} open_file;

typedef struct contents {
    swi_opaque opaque;
    open_file *source;
    const char *name; /* the keys that lead here, joined by dots; NULL for the whole file */
} contents;

/* The arguments of load(). Those that were left out or are None are NULL. */
typedef struct loading {
    const swi_value *path, *device, *mmap;
} loading;

static bool names_device(const swi_value *value) {
    return value->type == SWI_VALUE_STRING && swi_names_a_device(value->string);
}

static bool read_arguments(const swi_arguments *arguments, loading *out) {
    size_t count = arguments->positional_count;
    *out = (loading){.path = arguments->values, .device = count > 1 ? &arguments->values[1] : NULL};
    for (size_t k = 0; k < arguments->keyword_count; k++) {
        const char *keyword = arguments->keywords[k];
        const swi_value *value = &arguments->values[count + k];
        bool is_flag = swi_is_number_of(value, SW_NUMBER_BOOL);
        if (strcmp(keyword, "map_location") == 0 && !out->device)
            out->device = value->type == SWI_VALUE_NONE ? NULL : value;
        else if (strcmp(keyword, "mmap") == 0 && is_flag)
            out->mmap = value;
        else if (strcmp(keyword, "weights_only") != 0 || !is_flag)
            return false;
    }
    return (count == 1 || count == 2) && out->path->type == SWI_VALUE_STRING &&
           (!out->device || names_device(out->device));
}

bool swi_loads_whole_file(const swi_arguments *arguments) {
    return read_arguments(arguments, &(loading){0});
}

static sw_load_mode mode_of(const swi_context *context, const loading *how) {
    if (context->layouts_only || (how->device && strcmp(how->device->string, "meta") == 0))
        return SW_LOAD_META;
    return (how->mmap ? how->mmap->number.integer : context->maps_files) ? SW_LOAD_MAP
                                                                         : SW_LOAD_READ;
}

static void close_file(open_file *source) {
    for (size_t i = 0; source->loaded && i < sw_file_count(source->file); i++)
        sw_release(source->loaded[i]);
    swi_free(source->loaded);
    sw_file_release(source->file);
    source->loaded = NULL;
    source->file = NULL;
}

void swi_close_files(swi_evaluator *e) {
    for (open_file *source = e->files; source; source = source->next)
        close_file(source);
}

/* The number of the first tensor of that name, or else the number of tensors. */
static size_t number_of(const sw_file *file, const char *name) {
    size_t number = 0;
    while (number < sw_file_count(file) && strcmp(sw_file_name(file, number), name) != 0)
        number++;
    return number;
}

/* A NULL name stands for the only tensor. The library explains a name that is not there. */
static bool load_tensor(swi_evaluator *e, const swi_node *node, open_file *source, const char *name,
                        swi_object *out) {
    size_t count = sw_file_count(source->file);
    size_t number = name ? number_of(source->file, name) : count == 1 ? 0 : count;
    sw_tensor **kept = &source->loaded[number]; /* There is a spare one, after the last. */
    if (!*kept) {
        swi_context context = swi_context_at(e, node);
        *kept = sw_file_load_at(&context.site, source->file, name);
    }
    SW_AUTO sw_tensor *tensor = number < count ? sw_retain(*kept) : *kept;
    if (number == count)
        *kept = NULL;
    if (sw_failed(tensor))
        return swi_fail_with(e->failure, node->span, sw_error_retain(sw_tensor_error(tensor)),
                             false);
    swi_value value = {.type = SWI_VALUE_TENSOR, .tensor = tensor};
    if (!swi_place(e, &value, source->gpu))
        return false;
    swi_value_retain(&value);
    out->value = value;
    return true;
}

static bool new_contents(swi_evaluator *e, open_file *source, const char *name, swi_object *out) {
    contents *made = swi_arena_take(e->evaluation->context.arena, 1, sizeof *made);
    if (!made)
        return swi_fail_for_memory(e->failure);
    *made = (contents){.opaque = {.type_name = "dict", .kind = SWI_CONTENTS, .repr = "{...}"},
                       .source = source,
                       .name = name};
    out->value = swi_opaque_value(&made->opaque);
    return true;
}

bool swi_open_contents(swi_evaluator *e, const swi_node *call, const swi_arguments *arguments,
                       swi_object *out) {
    loading how;
    if (!read_arguments(arguments, &how))
        return swi_misuse(e->failure, call->span, "these arguments name no whole file");
    swi_context context = swi_context_at(e, call);
    open_file *source = swi_arena_take(context.arena, 1, sizeof *source);
    if (!source)
        return swi_fail_for_memory(e->failure);
    *source = (open_file){.call = call, .next = e->files};
    e->files = source;
    if (how.device && !swi_read_gpu(e, how.device, &source->gpu))
        return false;
    sw_error *error =
        sw_file_open_at(&context.site, how.path->string, mode_of(&context, &how), &source->file);
    if (error)
        return swi_fail_with(e->failure, call->span, error, false);
    size_t count = sw_file_count(source->file);
    source->loaded = swi_allocate_zeroed(count + 1, sizeof(sw_tensor *));
    if (!source->loaded)
        return swi_fail_for_memory(e->failure);
    if (count != 1 || *sw_file_name(source->file, 0))
        return new_contents(e, source, NULL, out);
    bool ok = load_tensor(e, call, source, NULL, out);
    close_file(source);
    return ok;
}

bool swi_is_key_of(const swi_object *object, const swi_value *key) {
    const contents *self = swi_thing_of(&object->value, SWI_CONTENTS);
    bool is_one_tensor = self && !self->name && sw_file_count(self->source->file) == 1;
    return self && (key->type == SWI_VALUE_STRING ||
                    (swi_is_number_of(key, SW_NUMBER_INT) && !is_one_tensor));
}

static bool leads_to_tensors(const sw_file *file, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < sw_file_count(file); i++)
        if (strncmp(sw_file_name(file, i), name, length) == 0 &&
            sw_file_name(file, i)[length] == '.')
            return true;
    return false;
}

bool swi_index_contents(swi_evaluator *e, const swi_node *link, const swi_object *object,
                        const swi_value *key, swi_object *out) {
    const contents *self = swi_thing_of(&object->value, SWI_CONTENTS);
    swi_text text = {0};
    if (self->name)
        swi_text_printf(&text, "%s.", self->name);
    if (key->type == SWI_VALUE_STRING)
        swi_text_add(&text, key->string);
    else
        swi_text_digits(&text, key->number.integer);
    const char *name = swi_keep_text(e, &text);
    if (!name)
        return false;
    const sw_file *file = self->source->file;
    if (number_of(file, name) == sw_file_count(file) && leads_to_tensors(file, name))
        return new_contents(e, self->source, name, out);
    return load_tensor(e, link, self->source, name, out);
}

bool swi_settle_contents(swi_evaluator *e, bool is_main, swi_object *object) {
    const contents *self = swi_thing_of(&object->value, SWI_CONTENTS);
    if (!self)
        return true;
    *object = (swi_object){0};
    open_file *source = self->source;
    bool is_new = !source->loaded[0];
    if (!load_tensor(e, source->call, source, self->name, object))
        return false;
    if (is_new)
        swi_announce(e, (swi_evaluated_call){.op = "load",
                                             .span = source->call->span,
                                             .arguments = &(swi_arguments){0},
                                             .result = object,
                                             .is_main = is_main});
    return true;
}
