/* What the calls in a checkpoint would give, worked out from their names and arguments. */
#include <stdio.h>
#include <string.h>

#include "io/torch/pickle.h"

enum {
    LONGEST_KEY = 256,
    LONGEST_DEVICE = 32,
    MOST_FLAGS = 16,   /* keys and values in a tensor's dict of flags */
    MODULE_ITEMS = 128 /* keys and values of a state that are searched for a module's */
};

static const char *const storage_classes[SWI_DTYPE_COUNT] = {
    [SW_BOOL] = "torch.BoolStorage",
    [SW_UINT8] = "torch.ByteStorage",
    [SW_INT8] = "torch.CharStorage",
    [SW_INT16] = "torch.ShortStorage",
    [SW_INT32] = "torch.IntStorage",
    [SW_INT64] = "torch.LongStorage",
    [SW_FLOAT16] = "torch.HalfStorage",
    [SW_BFLOAT16] = "torch.BFloat16Storage",
    [SW_FLOAT32] = "torch.FloatStorage",
    [SW_FLOAT64] = "torch.DoubleStorage",
    [SW_COMPLEX64] = "torch.ComplexFloatStorage",
    [SW_COMPLEX128] = "torch.ComplexDoubleStorage"};

const char *swi_storage_class(sw_dtype dtype) {
    return storage_classes[dtype];
}

static sw_node *argument(const sw_node *arguments, size_t index) {
    return index < arguments->count ? arguments->items[index] : NULL;
}

static bool is_a(const sw_node *node, sw_node_kind kind) {
    return node && node->kind == kind;
}

sw_node *swi_pickle_global(swi_unpickler *u, const char *module, const char *name) {
    sw_dtype dtype;
    if (strcmp(module, "torch") == 0 && sw_dtype_from_name(name, &dtype))
        return swi_node_over_text(u->file, SW_NODE_DTYPE, sw_dtype_name(dtype),
                                  strlen(sw_dtype_name(dtype)));
    module = strcmp(module, "__builtin__") == 0 ? "builtins" : module;
    size_t length = strlen(module) + 1 + strlen(name);
    char *text = swi_file_allocate(u->file, length + 1, 1);
    if (text)
        snprintf(text, length + 1, "%s.%s", module, name);
    return swi_node_over_text(u->file, SW_NODE_PLACEHOLDER, text, length);
}

/* ---- Storages and tensors ---- */

static bool refuse_dtype(swi_unpickler *u, const sw_node *name) {
    if (!is_a(name, SW_NODE_PLACEHOLDER))
        return swi_pickle_damaged(u);
    return swi_refuse_part(u->io, name->text,
                           strncmp(name->text, "torch.Q", 7) == 0
                               ? "a tensor has the type %s: it is quantized\n"
                                 "save it after dequantize() or int_repr()"
                               : "a tensor has the type %s: Stridewise has no such dtype\n"
                                 "convert it in PyTorch, with to()",
                           NULL);
}

static bool read_dtype(swi_unpickler *u, const sw_node *name, sw_dtype *dtype) {
    return (is_a(name, SW_NODE_DTYPE) && sw_dtype_from_name(name->text, dtype)) ||
           refuse_dtype(u, name);
}

/* Old files name classes such as torch.cuda.FloatStorage. */
static bool read_storage_class(swi_unpickler *u, const sw_node *class, sw_dtype *dtype) {
    const char *name = is_a(class, SW_NODE_PLACEHOLDER) ? strrchr(class->text, '.') : NULL;
    for (*dtype = 0; name && storage_classes[*dtype]; ++*dtype)
        if (strcmp(name, storage_classes[*dtype] + strlen("torch")) == 0)
            return true;
    *dtype = SW_UINT8;
    return (name && strcmp(name, ".UntypedStorage") == 0) || refuse_dtype(u, class);
}

/* Finds or makes the payload that reads the same bytes as `dtype` and with these flips. */
static swi_payload *variant_of(sw_file *file, swi_payload *payload, sw_dtype dtype,
                               unsigned flips) {
    swi_payload *origin = payload->origin, *known = origin;
    do
        if (known->dtype == dtype && known->flips == flips)
            return known;
    while ((known = known->next_variant));
    swi_payload *variant = swi_file_allocate(file, 1, sizeof *variant);
    if (variant) {
        *variant = *origin;
        variant->dtype = variant->stored_dtype = dtype;
        variant->flips = flips;
        origin->next_variant = variant;
    }
    return variant;
}

static sw_node *tensor_over(swi_unpickler *u, swi_payload *payload, sw_dims shape, sw_dims strides,
                            int64_t offset) {
    if (!payload)
        return NULL;
    sw_layout layout;
    int64_t slots = payload->nbytes / sw_dtype_size(payload->dtype);
    if (shape.count == strides.count &&
        sw_layout_strided(shape, strides, offset, slots, &layout, NULL))
        return swi_node_of_entry(u->file, swi_entry_new(u->file, payload, &layout));
    swi_refuse_file(u->io,
                    "it is damaged: a tensor's shape and strides do not fit its storage of "
                    "{0 element}" SWI_AGAIN,
                    &slots);
    return NULL;
}

/* An id is ("storage", class, key, device, count). Legacy files may add (key, offset, count) of a
 * part, and also tag each module's class, as ("module", class, file, source). */
sw_node *swi_pickle_persistent(swi_unpickler *u, const sw_node *id) {
    if (id->kind == SW_NODE_TUPLE && id->count > 1 && swi_node_is(id->items[0], "module"))
        return id->items[1];
    const sw_node *key = argument(id, 2), *part = argument(id, 5);
    int64_t count, nbytes, offset = 0;
    sw_dtype dtype;
    if (id->kind != SW_NODE_TUPLE || !swi_node_is(argument(id, 0), "storage") ||
        !is_a(key, SW_NODE_STRING) || key->length > LONGEST_KEY ||
        !swi_node_integer(argument(id, 4), &count) || count < 0)
        return swi_damaged_value(u);
    if (!read_storage_class(u, id->items[1], &dtype))
        return NULL;
    if (!swi_multiply(count, sw_dtype_size(dtype), &nbytes) ||
        (is_a(part, SW_NODE_TUPLE) &&
         !(swi_node_integer(argument(part, 1), &offset) &&
           swi_node_integer(argument(part, 2), &count) && offset >= 0)))
        return swi_damaged_value(u);
    swi_payload *payload = u->find_storage(u, key->text, dtype, nbytes);
    return payload ? tensor_over(u, variant_of(u->file, payload, dtype, 0), SW_DIMS(count),
                                 SW_DIMS(1), offset)
                   : NULL;
}

/* PyTorch conjugates and negates lazily, and saves the flags in place of the values. */
static bool read_flips(swi_unpickler *u, const sw_node *flags, sw_dtype dtype, unsigned *flips) {
    *flips = 0;
    if (!is_a(flags, SW_NODE_DICT) || flags->count > MOST_FLAGS)
        return sw_node_kind_of(flags) == SW_NODE_NONE || swi_pickle_damaged(u);
    sw_number_kind kind = sw_dtype_kind(dtype);
    if (sw_node_number(swi_node_get(flags, "conj")).integer && kind == SW_NUMBER_COMPLEX)
        *flips |= SWI_CONJUGATE;
    if (sw_node_number(swi_node_get(flags, "neg")).integer)
        *flips |= SWI_NEGATE;
    return !*flips || kind >= SW_NUMBER_FLOAT ||
           swi_refuse_file(
               u->io, "an integer tensor is negated lazily\nsave it after resolve_neg()", NULL);
}

/* The arguments are (storage, offset, shape, strides, requires_grad, hooks[, dtype][, flags]). */
static sw_node *rebuild_tensor(swi_unpickler *u, const sw_node *arguments, int has_dtype) {
    const sw_node *storage = argument(arguments, 0);
    int64_t offset, sizes[SW_MAX_DIMS], steps[SW_MAX_DIMS];
    sw_dims shape, strides;
    if (sw_node_count(argument(arguments, 2)) > SW_MAX_DIMS) {
        swi_refuse_file(u->io, "a tensor has more than the limit of {0} dims",
                        SWI_FACTS(SW_MAX_DIMS));
        return NULL;
    }
    if (!is_a(storage, SW_NODE_TENSOR) || !swi_node_integer(argument(arguments, 1), &offset) ||
        offset < 0 || !swi_add(offset, storage->entry->offset, &offset) ||
        !swi_node_dims(argument(arguments, 2), sizes, &shape) ||
        !swi_node_dims(argument(arguments, 3), steps, &strides))
        return swi_damaged_value(u);
    sw_dtype dtype = storage->entry->dtype;
    unsigned flips;
    if ((has_dtype && !read_dtype(u, argument(arguments, 6), &dtype)) ||
        !read_flips(u, argument(arguments, has_dtype ? 7 : 6), dtype, &flips))
        return NULL;
    return tensor_over(u, variant_of(u->file, storage->entry->payload, dtype, flips), shape,
                       strides, offset);
}

/* The arguments are (dtype, shape, strides, requires_grad). */
static sw_node *rebuild_meta(swi_unpickler *u, const sw_node *arguments, int unused) {
    int64_t sizes[SW_MAX_DIMS], steps[SW_MAX_DIMS], nbytes;
    sw_dims shape, strides;
    sw_dtype dtype = SW_UINT8;
    sw_layout layout;
    (void)unused;
    if (!read_dtype(u, argument(arguments, 0), &dtype))
        return NULL;
    if (!swi_node_dims(argument(arguments, 1), sizes, &shape) ||
        !swi_node_dims(argument(arguments, 2), steps, &strides) || shape.count != strides.count ||
        !sw_layout_strided(shape, strides, 0, INT64_MAX, &layout, NULL) ||
        !swi_multiply(swi_layout_slots(&layout), sw_dtype_size(dtype), &nbytes))
        return swi_damaged_value(u);
    swi_member nothing = swi_plain_member("", 0, nbytes);
    swi_payload *payload = swi_payload_new(u->file, &nothing, dtype);
    if (payload)
        payload->is_absent = true;
    return swi_node_of_entry(u->file, swi_entry_new(u->file, payload, &layout));
}

static sw_node *first_argument(swi_unpickler *u, const sw_node *arguments, int unused) {
    (void)unused;
    return arguments->count ? arguments->items[0] : swi_damaged_value(u);
}

/* ---- Plain values ---- */

/* The argument, if any, is another container. Python 2 gives an OrderedDict a list of pairs. */
static sw_node *make_container(swi_unpickler *u, const sw_node *arguments, int kind) {
    sw_node *node = swi_node_new(u->file, (sw_node_kind)kind);
    const sw_node *source = argument(arguments, 0);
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
    const sw_node *source = argument(arguments, 0);
    if (!source || source->kind == SW_NODE_BYTES)
        return swi_node_over_text(u->file, (sw_node_kind)kind, source ? source->text : "",
                                  source ? source->length : 0);
    if (source->kind != SW_NODE_STRING)
        return swi_damaged_value(u);
    char *bytes = swi_file_allocate(u->file, source->length + 1, 1);
    if (!bytes)
        return NULL;
    const unsigned char *next = (const unsigned char *)source->text, *end = next + source->length;
    size_t length = 0;
    while (next < end) {
        if (*next >= 0x80 && (*next & 0xfe) != 0xc2)
            return swi_damaged_value(u);
        bytes[length++] = (char)(*next < 0x80 ? *next : *next << 6 | (next[1] & 0x3f));
        next += *next < 0x80 ? 1 : 2;
    }
    bytes[length] = '\0';
    return swi_node_over_text(u->file, (sw_node_kind)kind, bytes, length);
}

static sw_node *make_complex(swi_unpickler *u, const sw_node *arguments, int unused) {
    sw_scalar real = sw_node_number(argument(arguments, 0));
    sw_scalar imaginary = sw_node_number(argument(arguments, 1));
    (void)unused;
    if (real.kind != SW_NUMBER_FLOAT || imaginary.kind != SW_NUMBER_FLOAT)
        return swi_damaged_value(u);
    return swi_node_of_number(u->file, sw_scalar_complex(real.parts[0], imaginary.parts[0]));
}

/* The arguments are (type[, index]). */
static sw_node *make_device(swi_unpickler *u, const sw_node *arguments, int unused) {
    const sw_node *type = argument(arguments, 0);
    char name[2 * LONGEST_DEVICE];
    int64_t index;
    (void)unused;
    if (!is_a(type, SW_NODE_STRING) || type->length > LONGEST_DEVICE)
        return swi_damaged_value(u);
    snprintf(name, sizeof name, "%s", type->text);
    if (swi_node_integer(argument(arguments, 1), &index))
        snprintf(name, sizeof name, "%s:%lld", type->text, (long long)index);
    sw_node *device = swi_node_of_string(u->file, name);
    if (device)
        device->kind = SW_NODE_DEVICE;
    return device;
}

/* ---- Calls ---- */

static const struct {
    const char *name;
    sw_node *(*make)(swi_unpickler *u, const sw_node *arguments, int detail);
    int detail;
} known_calls[] = {
    {"collections.OrderedDict", make_container, SW_NODE_ORDERED_DICT},
    {"torch._utils._rebuild_tensor_v2", rebuild_tensor, false},
    {"torch._utils._rebuild_tensor_v3", rebuild_tensor, true},
    {"torch._utils._rebuild_tensor", rebuild_tensor, false},
    {"torch._utils._rebuild_parameter", first_argument, 0},
    {"torch._utils._rebuild_parameter_with_state", first_argument, 0},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", first_argument, 0},
    {"torch._utils._rebuild_meta_tensor_no_storage", rebuild_meta, 0},
    {"torch.Size", make_container, SW_NODE_SIZE},
    {"torch.device", make_device, 0},
    {"collections.Counter", make_container, SW_NODE_COUNTER},
    {"collections.defaultdict", make_empty_dict, SW_NODE_DICT},
    {"builtins.set", make_container, SW_NODE_SET},
    {"builtins.complex", make_complex, 0},
    {"builtins.bytes", make_bytes, SW_NODE_BYTES},
    {"builtins.bytearray", make_bytes, SW_NODE_BYTEARRAY},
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
    {"torch._utils._rebuild_qtensor",
     "it holds a quantized tensor\nsave that after dequantize() or int_repr()"},
    {"torch._utils._rebuild_nested_tensor", NESTED},
    {"torch.nested._internal.nested_tensor._rebuild_njt", NESTED},
};

static bool is_named_from(const sw_node *function, const char *start) {
    return is_a(function, SW_NODE_PLACEHOLDER) &&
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
    sw_node *object =
        swi_node_over_text(u->file, SW_NODE_PLACEHOLDER, function->text, function->length);
    return swi_node_append(u->file, object, &arguments, 1) && swi_pickle_numpy(u, object) ? object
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

/* Module.__init__ sets these attributes before a subclass sets its own. */
static bool is_module_state(const sw_node *state) {
    sw_node start = *state;
    start.count = (uint32_t)swi_min(state->count, MODULE_ITEMS);
    return swi_node_get(&start, "_parameters") && swi_node_get(&start, "_modules");
}

/* The state of any other kind of node is dropped, since it has no place for one. */
bool swi_pickle_build(swi_unpickler *u, sw_node *object, sw_node *state) {
    if (object->kind == SW_NODE_ORDERED_DICT && state->kind == SW_NODE_DICT)
        object->attributes = state;
    if (object->kind != SW_NODE_PLACEHOLDER || object->count != 1)
        return true;
    if (!is_module_state(state))
        return swi_node_append(u->file, object, &state, 1) && swi_pickle_numpy(u, object);
    u->module = object->text;
    return true;
}
