/* Whatever can be reached twice is put in the pickle's memo, so that sharing and cycles survive. A
 * node's `memo` counts from 1 through all the saves of its file, so one that is not above `base` is
 * left from an earlier save. */
#include <stdio.h>
#include <string.h>

#include "io/byte_order.h"
#include "io/torch/pickle.h"

enum {
    MOST_GLOBALS = 32,    /* Globals take the first places of the memo. */
    LONGEST_REPEATED = 32 /* A value of more bytes is memoized. */
};

typedef struct pickler {
    swi_file_writer *writer;
    swi_text *text;
    int64_t base;
    const char *globals[MOST_GLOBALS];
    int depth;
} pickler;

static void put(pickler *p, swi_opcode opcode) {
    swi_text_le(p->text, opcode, 1);
}

static void put_with(pickler *p, swi_opcode opcode, uint64_t operand, int width) {
    put(p, opcode);
    swi_text_le(p->text, operand, width);
}

static void put_text(pickler *p, swi_opcode opcode, int width, const char *text, size_t length) {
    put_with(p, opcode, length, width);
    swi_text_add_bytes(p->text, text, length);
}

static void put_string(pickler *p, const char *string) {
    put_text(p, SWI_OP_BINUNICODE, 4, string, strlen(string));
}

static void put_integer(pickler *p, int64_t value) {
    if (value >= 0 && value <= UINT8_MAX) {
        put_with(p, SWI_OP_BININT1, (uint64_t)value, 1);
    } else if (value >= INT32_MIN && value <= INT32_MAX) {
        put_with(p, SWI_OP_BININT, (uint64_t)value, 4);
    } else {
        put_with(p, SWI_OP_LONG1, 8, 1);
        swi_text_le(p->text, (uint64_t)value, 8);
    }
}

static void put_float(pickler *p, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_with(p, SWI_OP_BINFLOAT, __builtin_bswap64(bits), 8);
}

/* `name` is a static string such as "torch.Size". */
static void put_global(pickler *p, const char *name) {
    size_t i = 0;
    while (p->globals[i] && strcmp(p->globals[i], name) != 0)
        i++;
    assert(i + 1 < MOST_GLOBALS);
    if (!p->globals[i]) {
        const char *dot = strrchr(name, '.');
        swi_text_printf(p->text, "%c%.*s\n%s\n", SWI_OP_GLOBAL, (int)(dot - name), name, dot + 1);
    }
    put_with(p, p->globals[i] ? SWI_OP_BINGET : SWI_OP_BINPUT, i, 1);
    p->globals[i] = name;
}

static void put_dtype(pickler *p, const char *name) {
    swi_text_printf(p->text, "%ctorch\n%s\n", SWI_OP_GLOBAL, name);
}

/* The arguments go between these two. */
static void begin_call(pickler *p, const char *function) {
    put_global(p, function);
    put(p, SWI_OP_MARK);
}

static void end_call(pickler *p) {
    put(p, SWI_OP_TUPLE);
    put(p, SWI_OP_REDUCE);
}

static void put_dims(pickler *p, sw_dims dims) {
    put(p, SWI_OP_MARK);
    for (size_t d = 0; d < dims.count; d++)
        put_integer(p, dims.values[d]);
    put(p, SWI_OP_TUPLE);
}

/* ---- Tensors ---- */

static void put_storage(pickler *p, const swi_placement *host) {
    const swi_saved_tensor *tensor = host->tensor;
    const char *class = swi_storage_class(tensor->dtype);
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)host->key);
    put(p, SWI_OP_MARK);
    put_string(p, "storage");
    put_global(p, class ? class : "torch.storage.UntypedStorage");
    put_string(p, key);
    put_string(p, "cpu");
    put_integer(p, tensor->nbytes / (class ? sw_dtype_size(tensor->dtype) : 1));
    put(p, SWI_OP_TUPLE);
    put(p, SWI_OP_BINPERSID);
}

static void put_tensor(pickler *p, const swi_placement *place) {
    sw_dtype dtype = place->tensor->dtype;
    sw_layout own, written;
    swi_entry_layout(place->tensor->entry, &own);
    sw_layout_dense(swi_shape(&own), SW_CONTIGUOUS_FORMAT, &written, NULL);
    /* A stride that is negative here is of a dim of size 1, and means nothing. */
    for (int d = 0; (place->host->is_dense || !place->tensor->nbytes) && d < own.rank; d++)
        written.strides[d] = swi_abs(own.strides[d]);
    bool is_typed = swi_storage_class(dtype) != NULL;
    begin_call(p, is_typed ? "torch._utils._rebuild_tensor_v2" : "torch._utils._rebuild_tensor_v3");
    put_storage(p, place->host);
    put_integer(p, place->low - place->host->low);
    put_dims(p, swi_shape(&own));
    put_dims(p, sw_dims_of(written.strides, (size_t)own.rank));
    put(p, SWI_OP_NEWFALSE);
    begin_call(p, "collections.OrderedDict");
    end_call(p);
    if (!is_typed)
        put_dtype(p, sw_dtype_name(dtype));
    end_call(p);
}

/* ---- Plain values ---- */

static void put_number(pickler *p, sw_scalar number) {
    if (number.kind == SW_NUMBER_BOOL) {
        put(p, number.integer ? SWI_OP_NEWTRUE : SWI_OP_NEWFALSE);
    } else if (number.kind == SW_NUMBER_FLOAT) {
        put_float(p, number.parts[0]);
    } else if (number.kind == SW_NUMBER_COMPLEX) {
        begin_call(p, "__builtin__.complex");
        put_float(p, number.parts[0]);
        put_float(p, number.parts[1]);
        end_call(p);
    } else if (number.kind == SW_NUMBER_UINT && number.integer < 0) {
        put_with(p, SWI_OP_LONG1, 9, 1);
        swi_text_le(p->text, number.natural, 8);
        swi_text_le(p->text, 0, 1);
    } else {
        put_integer(p, number.integer);
    }
}

/* Protocol 2 has no bytes, so they are encoded from a string with a character for each. */
static void put_bytes(pickler *p, const sw_node *node) {
    const unsigned char *bytes = (const unsigned char *)node->text;
    size_t length = node->length;
    for (size_t i = 0; i < node->length; i++)
        length += bytes[i] < 0x80 ? 0 : 1;
    begin_call(p, "_codecs.encode");
    put_with(p, SWI_OP_BINUNICODE, length, 4);
    for (size_t i = 0; i < node->length; i++)
        if (bytes[i] < 0x80)
            swi_text_le(p->text, bytes[i], 1);
        else
            swi_text_le(p->text, (0xc0 | bytes[i] >> 6) | (bytes[i] & 0xbf) << 8, 2);
    put_string(p, "latin1");
    end_call(p);
}

static bool refuse(pickler *p, const char *reason, int64_t fact) {
    return swi_refuse_request(&p->writer->io, SW_VALUE_ERROR, reason, &fact);
}

static bool put_leaf(pickler *p, const sw_node *node) {
    switch (node->kind) {
    case SW_NODE_NONE:
        put(p, SWI_OP_NONE);
        return true;
    case SW_NODE_NUMBER:
        put_number(p, node->number);
        return true;
    case SW_NODE_TENSOR:
        put_tensor(p, node->entry->placement);
        return true;
    case SW_NODE_BYTES:
        put_bytes(p, node);
        return true;
    case SW_NODE_BYTEARRAY:
        begin_call(p, "__builtin__.bytearray");
        put_bytes(p, node);
        end_call(p);
        return true;
    case SW_NODE_BIG_INTEGER:
        put_text(p, SWI_OP_LONG1, 1, node->text, node->length);
        return node->length <= UINT8_MAX ||
               refuse(p, "an integer takes more than the {0} bytes that torch.load allows",
                      UINT8_MAX);
    case SW_NODE_DTYPE:
        put_dtype(p, node->text);
        return true;
    case SW_NODE_DEVICE:
        begin_call(p, "torch.device");
        put_string(p, node->text);
        end_call(p);
        return true;
    default:
        put_text(p, SWI_OP_BINUNICODE, 4, node->text, node->length);
        return true;
    }
}

/* ---- Containers ---- */

static bool put_node(pickler *p, sw_node *node);

static void memoize(pickler *p, sw_node *node) {
    node->memo = ++p->writer->file->memo_count;
    put_with(p, SWI_OP_LONG_BINPUT, (uint64_t)(node->memo - p->base + MOST_GLOBALS), 4);
}

static bool put_items(pickler *p, const sw_node *node, swi_opcode closing) {
    put(p, SWI_OP_MARK);
    for (size_t i = 0; i < node->count; i++)
        if (!put_node(p, node->items[i]))
            return false;
    put(p, closing);
    return true;
}

/* Containers that may hold themselves are memoized while they are still empty. */
static bool put_fillable(pickler *p, sw_node *node) {
    bool is_list = node->kind == SW_NODE_LIST;
    if (node->kind == SW_NODE_ORDERED_DICT) {
        begin_call(p, "collections.OrderedDict");
        end_call(p);
    } else {
        put(p, is_list ? SWI_OP_EMPTY_LIST : SWI_OP_EMPTY_DICT);
    }
    memoize(p, node);
    if (node->count && !put_items(p, node, is_list ? SWI_OP_APPENDS : SWI_OP_SETITEMS))
        return false;
    if (!sw_node_attributes(node))
        return true;
    bool succeeded = put_node(p, node->attributes);
    put(p, SWI_OP_BUILD);
    return succeeded;
}

static bool put_container(pickler *p, sw_node *node) {
    sw_node_kind kind = node->kind;
    if (kind == SW_NODE_LIST || kind == SW_NODE_DICT || kind == SW_NODE_ORDERED_DICT)
        return put_fillable(p, node);
    if (kind != SW_NODE_TUPLE)
        begin_call(p, kind == SW_NODE_SET    ? "__builtin__.set"
                      : kind == SW_NODE_SIZE ? "torch.Size"
                                             : "collections.Counter");
    if (kind == SW_NODE_COUNTER)
        put(p, SWI_OP_EMPTY_DICT);
    if (!put_items(p, node, kind == SW_NODE_COUNTER ? SWI_OP_SETITEMS : SWI_OP_TUPLE))
        return false;
    if (kind != SW_NODE_TUPLE)
        end_call(p);
    memoize(p, node);
    return true;
}

/* A safe loader would refuse the object, so its state, or else its arguments, stand for it. If it
 * has both, they are a pair. */
static bool put_placeholder(pickler *p, const sw_node *node) {
    if (node->count == 2 && node->items[0]->count)
        return put_items(p, node, SWI_OP_TUPLE);
    return put_node(p, node->items[node->count - 1]);
}

static bool put_node(pickler *p, sw_node *node) {
    if (node->memo > p->base) {
        put_with(p, SWI_OP_LONG_BINGET, (uint64_t)(node->memo - p->base + MOST_GLOBALS), 4);
        return true;
    }
    if (p->text->length > SWI_MOST_PICKLE)
        return false;
    if (!swi_is_container(node->kind) && !node->count) {
        size_t start = p->text->length;
        bool succeeded = put_leaf(p, node);
        if (p->text->length - start > LONGEST_REPEATED)
            memoize(p, node);
        return succeeded;
    }
    if (p->depth > 2 * SWI_MOST_NESTING)
        return refuse(p, "a set, a tuple or an object holds itself\nsave only the tensors", 0);
    p->depth++;
    bool succeeded =
        node->kind == SW_NODE_PLACEHOLDER ? put_placeholder(p, node) : put_container(p, node);
    p->depth--;
    return succeeded;
}

/* A choice of tensors has lost its nesting, and is a dict by dotted name. */
static void put_chosen(pickler *p) {
    put(p, SWI_OP_EMPTY_DICT);
    put(p, SWI_OP_MARK);
    for (size_t i = 0; i < p->writer->count; i++) {
        put_string(p, p->writer->tensors[i].name);
        put_tensor(p, p->writer->tensors[i].entry->placement);
    }
    put(p, SWI_OP_SETITEMS);
}

bool swi_pickle_contents(swi_file_writer *writer, swi_text *pickle) {
    pickler p = {.writer = writer, .text = pickle, .base = writer->file->memo_count};
    sw_node *root = writer->file->root;
    put_with(&p, SWI_OP_PROTO, 2, 1);
    bool succeeded = true;
    if (writer->options.only && root->kind != SW_NODE_TENSOR)
        put_chosen(&p);
    else
        succeeded = put_node(&p, root);
    put(&p, SWI_OP_STOP);
    if (pickle->length > SWI_MOST_PICKLE)
        return refuse(&p,
                      "the plain values take more than the limit of {0:bytes}\n"
                      "store large values as tensors",
                      SWI_MOST_PICKLE);
    return succeeded && !pickle->failed;
}
