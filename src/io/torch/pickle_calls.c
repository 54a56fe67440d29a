/* What the calls in a checkpoint would give, worked out from their names and arguments. */
#include <stdio.h>
#include <string.h>

#include "io/torch/pickle.h"

enum {
    LONGEST_DEVICE = 32
};

sw_node *swi_pickle_global(swi_unpickler *u, const char *module, const char *name) {
    sw_dtype dtype;
    if (strcmp(module, "torch") == 0 && sw_dtype_from_name(name, &dtype))
        return swi_node_over_text(u->file, SW_NODE_DTYPE, sw_dtype_name(dtype),
                                  strlen(sw_dtype_name(dtype)));
    module = strcmp(module, "__builtin__") == 0 ? "builtins" : module;
    module = strcmp(module, "copy_reg") == 0 ? "copyreg" : module;
    size_t length = strlen(module) + 1 + strlen(name);
    char *text = swi_file_allocate(u->file, length + 1, 1);
    if (text)
        snprintf(text, length + 1, "%s.%s", module, name);
    return swi_node_over_text(u->file, SW_NODE_PLACEHOLDER, text, length);
}

static sw_node *first_argument(swi_unpickler *u, const sw_node *arguments, int unused) {
    (void)unused;
    return arguments->count ? arguments->items[0] : swi_damaged_value(u);
}

/* ---- Plain values ---- */

/* The argument, if any, is another container. Python 2 gives an OrderedDict a list of pairs. */
static sw_node *make_container(swi_unpickler *u, const sw_node *arguments, int kind) {
    sw_node *node = swi_node_new(u->file, (sw_node_kind)kind);
    const sw_node *source = swi_argument(arguments, 0);
    if (!source)
        return node;
    if (!swi_is_container(source->kind))
        return swi_damaged_value(u);
    if (!swi_is_dict((sw_node_kind)kind) || swi_is_dict(source->kind))
        return swi_node_append(u->file, node, source->items, source->count) ? node : NULL;
    for (size_t i = 0; i < source->count; i++) {
        if (source->items[i]->count != 2)
            return swi_damaged_value(u);
        if (!swi_node_append(u->file, node, source->items[i]->items, 2))
            return NULL;
    }
    return node;
}

static sw_node *make_empty_dict(swi_unpickler *u, const sw_node *arguments, int kind) {
    (void)arguments;
    return swi_node_new(u->file, (sw_node_kind)kind);
}

/* The argument, if any, is bytes, or a UTF-8 string that has a character for each byte. */
static sw_node *make_bytes(swi_unpickler *u, const sw_node *arguments, int kind) {
    sw_node *source = swi_argument(arguments, 0);
    if (!source)
        return swi_node_over_text(u->file, (sw_node_kind)kind, "", 0);
    return swi_is_string(source) ? swi_pickle_bytes(u, source, (sw_node_kind)kind)
                                 : swi_damaged_value(u);
}

static sw_node *make_complex(swi_unpickler *u, const sw_node *arguments, int unused) {
    sw_scalar real = sw_node_number(swi_argument(arguments, 0));
    sw_scalar imaginary = sw_node_number(swi_argument(arguments, 1));
    (void)unused;
    if (real.kind != SW_NUMBER_FLOAT || imaginary.kind != SW_NUMBER_FLOAT)
        return swi_damaged_value(u);
    return swi_node_of_number(u->file, sw_scalar_complex(real.parts[0], imaginary.parts[0]));
}

/* The arguments are (type[, index]). */
static sw_node *make_device(swi_unpickler *u, const sw_node *arguments, int unused) {
    const sw_node *type = swi_argument(arguments, 0);
    char name[2 * LONGEST_DEVICE];
    int64_t index;
    (void)unused;
    if (!swi_is_a(type, SW_NODE_STRING) || swi_string_size(type) > LONGEST_DEVICE)
        return swi_damaged_value(u);
    snprintf(name, sizeof name, "%s", type->text);
    if (swi_node_integer(swi_argument(arguments, 1), &index))
        snprintf(name, sizeof name, "%s:%lld", type->text, (long long)index);
    sw_node *device = swi_node_of_string(u->file, name);
    if (device)
        device->kind = SW_NODE_DEVICE;
    return device;
}

/* ---- Calls ---- */

static sw_node *new_object(swi_unpickler *u, const sw_node *class, sw_node *arguments) {
    sw_node *object = swi_node_over_text(u->file, SW_NODE_PLACEHOLDER, class->text, class->length);
    return swi_node_append(u->file, object, &arguments, 1) ? object : NULL;
}

/* Protocols 0 and 1 make an object from (class, built-in base, the value as one of that base). */
static sw_node *reconstruct(swi_unpickler *u, const sw_node *arguments, int unused) {
    sw_node *class = swi_argument(arguments, 0), *value = swi_argument(arguments, 2);
    (void)unused;
    if (!swi_is_a(class, SW_NODE_PLACEHOLDER) || !value)
        return swi_damaged_value(u);
    if (value->kind == SW_NODE_DICT || value->kind == SW_NODE_LIST)
        return value;
    if (value->kind == SW_NODE_TUPLE)
        return new_object(u, class, value);
    sw_node *given = swi_node_new(u->file, SW_NODE_TUPLE);
    return swi_node_append(u->file, given, &value, value->kind == SW_NODE_NONE ? 0 : 1)
               ? new_object(u, class, given)
               : NULL;
}

static const struct {
    const char *name;
    sw_node *(*make)(swi_unpickler *u, const sw_node *arguments, int detail);
    int detail;
} known_calls[] = {
    {"collections.OrderedDict", make_container, SW_NODE_ORDERED_DICT},
    {"torch._utils._rebuild_tensor_v2", swi_rebuild_tensor, false},
    {"torch._utils._rebuild_tensor_v3", swi_rebuild_tensor, true},
    {"torch._utils._rebuild_tensor", swi_rebuild_tensor, false},
    {"torch._utils._rebuild_qtensor", swi_rebuild_tensor, false},
    {"torch._utils._rebuild_parameter", first_argument, 0},
    {"torch._utils._rebuild_parameter_with_state", first_argument, 0},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", swi_rebuild_from_host, 0},
    {"torch._utils._rebuild_device_tensor_from_numpy", swi_rebuild_from_host, 0},
    {"torch._utils._rebuild_xla_tensor", swi_rebuild_from_host, 0},
    {"torch.storage._load_from_bytes", swi_storage_from_bytes, 0},
    {"torch._utils._rebuild_meta_tensor_no_storage", swi_rebuild_meta, 0},
    {"torch.Size", make_container, SW_NODE_SIZE},
    {"torch.device", make_device, 0},
    {"collections.Counter", make_container, SW_NODE_COUNTER},
    {"collections.defaultdict", make_empty_dict, SW_NODE_DICT},
    {"builtins.set", make_container, SW_NODE_SET},
    {"builtins.complex", make_complex, 0},
    {"builtins.bytes", make_bytes, SW_NODE_BYTES},
    {"builtins.bytearray", make_bytes, SW_NODE_BYTEARRAY},
    {"copyreg._reconstructor", reconstruct, 0},
    {"_codecs.encode", make_bytes, SW_NODE_BYTES},
};

#define SPARSE                                                                                     \
    "it holds a sparse tensor\nsave that after to_dense(), or save its indices and values"
#define NESTED "it holds a nested tensor\nsave its pieces, from unbind()"

static const struct {
    const char *name, *reason;
} refused_calls[] = {
    {"torch._utils._rebuild_sparse_tensor", SPARSE},
    {"torch._utils._rebuild_sparse_csr_tensor", SPARSE},
    {"torch._utils._rebuild_nested_tensor", NESTED},
    {"torch.nested._internal.nested_tensor._rebuild_njt", NESTED},
    {"joblib.numpy_pickle.NumpyArrayWrapper",
     "joblib wrote it, in a format of its own\n"
     "if you trust it, read it with joblib.load, and save its arrays with numpy.savez"},
};

static bool is_named_from(const sw_node *function, const char *start) {
    return swi_is_a(function, SW_NODE_PLACEHOLDER) &&
           strncmp(function->text, start, strlen(start)) == 0;
}

static sw_node *call(swi_unpickler *u, const sw_node *function, sw_node *arguments) {
    if (function->kind != SW_NODE_PLACEHOLDER || arguments->kind != SW_NODE_TUPLE)
        return swi_damaged_value(u);
    for (size_t i = 0; i < SWI_COUNT(known_calls); i++)
        if (strcmp(function->text, known_calls[i].name) == 0)
            return known_calls[i].make(u, arguments, known_calls[i].detail);
    for (size_t i = 0; i < SWI_COUNT(refused_calls); i++)
        if (strcmp(function->text, refused_calls[i].name) == 0) {
            swi_refuse_file(u->io, refused_calls[i].reason, NULL);
            return NULL;
        }
    if (is_named_from(function, "torch.return_types."))
        return make_container(u, arguments, SW_NODE_TUPLE);
    /* A traced module is made from its attributes. */
    const sw_node *first = swi_argument(arguments, 0);
    bool is_module = is_named_from(function, "torch.fx.") && swi_is_module_state(first);
    sw_node *object =
        new_object(u, function, is_module ? swi_node_new(u->file, SW_NODE_TUPLE) : arguments);
    if (!object)
        return NULL;
    return (is_module ? swi_pickle_module(u, object, first) : swi_pickle_numpy(u, object)) ? object
                                                                                           : NULL;
}

/* A tensor with attributes, or of a subclass, is (function, class, arguments, state). A subclass
 * that wraps other tensors, as DTensor does, has those in its state. */
sw_node *swi_pickle_call(swi_unpickler *u, const sw_node *function, sw_node *arguments) {
    if (!is_named_from(function, "torch._tensor._rebuild_from_type") || arguments->count != 4)
        return call(u, function, arguments);
    sw_node **parts = arguments->items, *object = call(u, parts[0], parts[2]);
    return object && swi_pickle_build(u, object, parts[3]) ? object : NULL;
}

/* The state of any other kind of node is dropped, since it has no place for one. */
bool swi_pickle_build(swi_unpickler *u, sw_node *object, sw_node *state) {
    if (object->kind == SW_NODE_ORDERED_DICT && state->kind == SW_NODE_DICT)
        object->attributes = state;
    if (object->kind != SW_NODE_PLACEHOLDER || object->count != 1)
        return true;
    if (swi_is_module_state(state))
        return swi_pickle_module(u, object, state);
    return swi_node_append(u->file, object, &state, 1) && swi_pickle_numpy(u, object);
}
