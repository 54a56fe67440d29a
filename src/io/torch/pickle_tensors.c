/* The storages and tensors that the calls in a checkpoint would give. */
#include <string.h>

#include "io/torch/pickle.h"

enum {
    LONGEST_KEY = 256,
    MOST_FLAGS = 16 /* keys and values in a tensor's dict of flags */
};

/* How the elements of a payload are to be read. */
typedef struct element_type {
    sw_dtype dtype, stored_dtype;
    unsigned flips;
    const char *foreign; /* as in swi_entry */
} element_type;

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

static const struct {
    const char *class, *dtype;
} quantized_storages[] = {{".QInt8Storage", "qint8"},
                          {".QUInt8Storage", "quint8"},
                          {".QInt32Storage", "qint32"},
                          {".QUInt4x2Storage", "quint4x2"},
                          {".QUInt2x4Storage", "quint2x4"}};

const char *swi_storage_class(sw_dtype dtype) {
    return storage_classes[dtype];
}

static bool refuse_dtype(swi_unpickler *u, const sw_node *name) {
    if (!swi_is_a(name, SW_NODE_PLACEHOLDER))
        return swi_pickle_damaged(u);
    return swi_refuse_part(u->io, name->text,
                           "a tensor has the type %s: Stridewise has no such dtype\n"
                           "convert it in PyTorch, with to()",
                           NULL);
}

/* Of the dtypes that Stridewise lacks, only these are wider than a byte. */
static sw_dtype stand_in_for(const char *foreign) {
    if (strcmp(foreign, "complex32") == 0 || strcmp(foreign, "bcomplex32") == 0 ||
        strcmp(foreign, "qint32") == 0)
        return SW_UINT32;
    return strcmp(foreign, "bits16") == 0 ? SW_UINT16 : SW_UINT8;
}

static bool read_dtype(swi_unpickler *u, const sw_node *name, element_type *type) {
    *type = (element_type){0};
    if (swi_is_a(name, SW_NODE_PLACEHOLDER) &&
        strncmp(name->text, "torch.", strlen("torch.")) == 0) {
        type->foreign = name->text + strlen("torch.");
        type->dtype = stand_in_for(type->foreign);
    } else if (!swi_is_a(name, SW_NODE_DTYPE) || !sw_dtype_from_name(name->text, &type->dtype)) {
        return refuse_dtype(u, name);
    }
    type->stored_dtype = type->dtype;
    return true;
}

/* Old files name classes such as torch.cuda.FloatStorage. */
static bool read_storage_class(swi_unpickler *u, const sw_node *class, element_type *type) {
    const char *name = swi_is_a(class, SW_NODE_PLACEHOLDER) ? strrchr(class->text, '.') : NULL;
    *type = (element_type){.dtype = SW_UINT8, .stored_dtype = SW_UINT8};
    for (sw_dtype dtype = 0; name && storage_classes[dtype]; dtype++)
        if (strcmp(name, storage_classes[dtype] + strlen("torch")) == 0) {
            type->dtype = type->stored_dtype = dtype;
            return true;
        }
    for (size_t i = 0; name && i < SWI_COUNT(quantized_storages); i++)
        if (strcmp(name, quantized_storages[i].class) == 0) {
            type->foreign = quantized_storages[i].dtype;
            type->dtype = type->stored_dtype = stand_in_for(type->foreign);
            return true;
        }
    return (name && strcmp(name, ".UntypedStorage") == 0) || refuse_dtype(u, class);
}

/* Only in these do the shape and the strides count elements that are smaller than bytes. */
static bool is_packed(const element_type *type) {
    return type->foreign &&
           (strcmp(type->foreign, "quint4x2") == 0 || strcmp(type->foreign, "quint2x4") == 0);
}

/* Finds or makes the payload that reads the same bytes in that way. */
static swi_payload *variant_of(swi_unpickler *u, swi_payload *payload, const element_type *type) {
    swi_payload *origin = payload->origin, *known = origin;
    do
        if (known->dtype == type->dtype && known->stored_dtype == type->stored_dtype &&
            known->flips == type->flips)
            return known;
    while ((known = known->next_variant));
    int64_t nbytes = origin->nbytes;
    if (type->dtype != type->stored_dtype &&
        !swi_multiply(nbytes / sw_dtype_size(type->stored_dtype), sw_dtype_size(type->dtype),
                      &nbytes))
        return swi_damaged_value(u);
    swi_payload *variant = swi_file_allocate(u->file, 1, sizeof *variant);
    if (variant) {
        *variant = *origin;
        variant->nbytes = nbytes;
        variant->dtype = type->dtype;
        variant->stored_dtype = type->stored_dtype;
        variant->flips = type->flips;
        origin->next_variant = variant;
    }
    return variant;
}

static sw_node *new_tensor(swi_unpickler *u, swi_payload *payload, const element_type *type,
                           const sw_layout *layout) {
    swi_entry *entry = swi_entry_new(u->file, payload, layout);
    if (entry) {
        entry->foreign = type->foreign;
        entry->is_packed = is_packed(type);
    }
    u->has_tensor = true;
    return swi_node_of_entry(u->file, entry);
}

static sw_node *tensor_over(swi_unpickler *u, swi_payload *bytes, const element_type *type,
                            sw_dims shape, sw_dims strides, int64_t offset) {
    swi_payload *payload = bytes ? variant_of(u, bytes, type) : NULL;
    if (!payload)
        return NULL;
    sw_layout layout;
    int64_t slots = payload->nbytes / sw_dtype_size(payload->dtype);
    if (shape.count == strides.count &&
        sw_layout_strided(shape, strides, offset, is_packed(type) ? INT64_MAX : slots, &layout,
                          NULL))
        return new_tensor(u, payload, type, &layout);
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
    const sw_node *key = swi_argument(id, 2), *part = swi_argument(id, 5);
    int64_t count, nbytes, offset = 0;
    element_type type;
    if (id->kind != SW_NODE_TUPLE || !swi_node_is(swi_argument(id, 0), "storage") ||
        !swi_is_a(key, SW_NODE_STRING) || swi_string_size(key) > LONGEST_KEY ||
        !swi_node_integer(swi_argument(id, 4), &count) || count < 0)
        return swi_damaged_value(u);
    if (!u->find_storage) {
        swi_refuse_file(u->io,
                        "its pickle names storages that are not with it, as the data.pkl inside a "
                        ".pt file does\nload the .pt file itself, or zip its folder again",
                        NULL);
        return NULL;
    }
    if (!read_storage_class(u, id->items[1], &type))
        return NULL;
    if (!swi_multiply(count, sw_dtype_size(type.dtype), &nbytes) ||
        (swi_is_a(part, SW_NODE_TUPLE) &&
         !(swi_node_integer(swi_argument(part, 1), &offset) &&
           swi_node_integer(swi_argument(part, 2), &count) && offset >= 0)))
        return swi_damaged_value(u);
    return tensor_over(u, u->find_storage(u, key->text, type.dtype, nbytes), &type, SW_DIMS(count),
                       SW_DIMS(1), offset);
}

/* PyTorch conjugates and negates lazily, and saves the flags in place of the values. */
static bool read_flips(swi_unpickler *u, const sw_node *flags, sw_dtype dtype, unsigned *flips) {
    *flips = 0;
    if (!swi_is_a(flags, SW_NODE_DICT) || flags->count > MOST_FLAGS)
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

/* The arguments are (storage, offset, shape, strides, requires_grad, hooks[, dtype][, flags]). A
 * quantized tensor has the same first four. */
sw_node *swi_rebuild_tensor(swi_unpickler *u, const sw_node *arguments, int has_dtype) {
    const swi_entry *storage = arguments->count ? swi_node_entry(arguments->items[0]) : NULL;
    int64_t offset, sizes[SW_MAX_DIMS], steps[SW_MAX_DIMS];
    sw_dims shape, strides;
    if (sw_node_count(swi_argument(arguments, 2)) > SW_MAX_DIMS) {
        swi_refuse_file(u->io, "a tensor has more than the limit of {0} dims",
                        SWI_FACTS(SW_MAX_DIMS));
        return NULL;
    }
    if (!storage || !swi_node_integer(swi_argument(arguments, 1), &offset) || offset < 0 ||
        !swi_add(offset, storage->offset, &offset) ||
        !swi_node_dims(swi_argument(arguments, 2), sizes, &shape) ||
        !swi_node_dims(swi_argument(arguments, 3), steps, &strides))
        return swi_damaged_value(u);
    element_type type = {
        .dtype = storage->dtype, .stored_dtype = storage->dtype, .foreign = storage->foreign};
    if (has_dtype && !read_dtype(u, swi_argument(arguments, 6), &type))
        return NULL;
    const sw_node *flags = swi_argument(arguments, has_dtype ? 7 : 6);
    if (!type.foreign && !read_flips(u, flags, type.dtype, &type.flips))
        return NULL;
    return tensor_over(u, storage->payload, &type, shape, strides, offset);
}

/* The arguments are (dtype, shape, strides, requires_grad). */
sw_node *swi_rebuild_meta(swi_unpickler *u, const sw_node *arguments, int unused) {
    int64_t sizes[SW_MAX_DIMS], steps[SW_MAX_DIMS], nbytes;
    sw_dims shape, strides;
    element_type type;
    sw_layout layout;
    (void)unused;
    if (!read_dtype(u, swi_argument(arguments, 0), &type))
        return NULL;
    if (!swi_node_dims(swi_argument(arguments, 1), sizes, &shape) ||
        !swi_node_dims(swi_argument(arguments, 2), steps, &strides) ||
        shape.count != strides.count ||
        !sw_layout_strided(shape, strides, 0, INT64_MAX, &layout, NULL) ||
        !swi_multiply(swi_layout_slots(&layout), sw_dtype_size(type.dtype), &nbytes))
        return swi_damaged_value(u);
    swi_member nothing = swi_plain_member("", 0, nbytes);
    swi_payload *payload = swi_payload_new(u->file, &nothing, type.dtype);
    if (payload)
        payload->is_absent = true;
    return new_tensor(u, payload, &type, &layout);
}

/* A device without storages, such as a TPU, saves a copy on the host, as a NumPy array or a tensor.
 * That is of float32 if NumPy lacks the dtype. The arguments are (copy, dtype, device, ...). */
sw_node *swi_rebuild_from_host(swi_unpickler *u, const sw_node *arguments, int unused) {
    const swi_entry *copy = arguments->count ? swi_node_entry(arguments->items[0]) : NULL;
    element_type type;
    sw_layout layout;
    (void)unused;
    if (!copy || copy->is_packed)
        return swi_damaged_value(u);
    if (!read_dtype(u, swi_argument(arguments, 1), &type))
        return NULL;
    type.foreign = type.foreign ? type.foreign : copy->foreign;
    type.stored_dtype = copy->payload->stored_dtype;
    type.flips = copy->payload->flips;
    swi_entry_layout(copy, &layout);
    return new_tensor(u, variant_of(u, copy->payload, &type), &type, &layout);
}
