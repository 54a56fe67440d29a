/* Whatever can be reached twice is put in the pickle's memo, so that sharing and cycles survive. A
 * node's `memo` counts from 1 through all the saves of its file, so one that is not above `base` is
 * left from an earlier save.
 *
 * A tuple can be memoized only after its items, so one that holds itself, through a list or a dict,
 * is met again too early. Python's pickler then pops the spare tuple, with an opcode that
 * torch.load refuses. Here such contents are pickled afresh, with every list and dict left empty at
 * first and filled after the root. */
#include <stdio.h>
#include <string.h>

#include "base/escape.h"
#include "base/memory.h"
#include "io/byte_order.h"
#include "io/torch/pickle.h"

enum {
    MOST_GLOBALS = 32, /* Globals take the first places of the memo. */
    UNFINISHED = -1,   /* the memo of a tuple while its items are written */
    MOST_DEPTH = 2 * SWI_MOST_NESTING,
    ITEMS_PER_BATCH = 1000, /* as in Python, so that a reader's stack stays short */
    BYTES_PER_PIECE = 512,
    SURROGATE_SIZE = 3
};

typedef enum action {
    PUT_NODE,
    PUT_ITEMS, /* Writes the items from `next` on, and the opcode that closes them. */
    FILL,      /* Fills the container that is on top of the reader's stack. */
    BUILD,     /* Gives a container the attributes that have just been written. */
    MAKE       /* Ends a container that is made from its items. */
} action;

/* Something that is left to do. Recursion would not fit a small stack. */
typedef struct task {
    action action;
    int depth;
    sw_node *node;
    size_t next;
} task;

typedef struct pickler {
    swi_file_writer *writer;
    swi_text *text;
    int64_t base;
    const char *globals[MOST_GLOBALS];
    task *tasks; /* The last is done first. */
    size_t task_count, task_capacity;
    int64_t steps;    /* taken in checking keys */
    bool has_ring;    /* An unfinished tuple was met. */
    bool fills_later; /* The containers in `unfilled` wait until the root has been written. */
    sw_node **unfilled;
    size_t unfilled_count, unfilled_capacity;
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

/* A safe loader knows no aliases, such as "half". */
static void put_dtype(pickler *p, const char *name) {
    sw_dtype dtype;
    if (sw_dtype_from_name(name, &dtype))
        name = sw_dtype_name(dtype);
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
static bool put_bytes(pickler *p, const sw_node *node) {
    const unsigned char *bytes = (const unsigned char *)node->text;
    begin_call(p, "_codecs.encode");
    put_with(p, SWI_OP_BINUNICODE, 0, 4);
    size_t start = p->text->length;
    for (size_t i = 0; i < node->length;) {
        unsigned char piece[BYTES_PER_PIECE];
        size_t count = 0;
        for (; i < node->length && count + 2 <= sizeof piece; i++) {
            if (bytes[i] >= 0x80)
                piece[count++] = 0xc0 | bytes[i] >> 6;
            piece[count++] = bytes[i] < 0x80 ? bytes[i] : bytes[i] & 0xbf;
        }
        swi_text_add_bytes(p->text, (const char *)piece, count);
        if (p->text->length > SWI_MOST_PICKLE || !swi_io_may_continue(&p->writer->io))
            return false;
    }
    for (size_t i = 0; i < 4 && !p->text->failed; i++)
        p->text->data[start - 4 + i] = (char)((p->text->length - start) >> 8 * i);
    put_string(p, "latin1");
    end_call(p);
    return true;
}

static bool refuse(pickler *p, const char *reason, int64_t fact) {
    return swi_refuse_request(&p->writer->io, SW_VALUE_ERROR, reason, &fact);
}

/* A pickle's strings are UTF-8 in which NUL and lone surrogates may also stand. */
static bool check_string(pickler *p, const char *text, size_t length) {
    for (size_t at = 0; (at += swi_utf8_span(text + at)) < length;) {
        const char *next = text + at;
        bool is_surrogate = next[0] == '\xed' && swi_continues_character(next[1]) &&
                            swi_continues_character(next[2]);
        if (next[0] && !is_surrogate)
            return swi_check_utf8(p->writer, "string", strlen(text) > at ? text : next);
        at += is_surrogate ? SURROGATE_SIZE : 1;
    }
    return true;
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
        return put_bytes(p, node);
    case SW_NODE_BYTEARRAY:
        begin_call(p, "__builtin__.bytearray");
        if (!put_bytes(p, node))
            return false;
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
        return swi_check_utf8(p->writer, "device", node->text);
    default:
        put_text(p, SWI_OP_BINUNICODE, 4, node->text, node->length);
        return check_string(p, node->text, node->length);
    }
}

/* ---- Containers ---- */

static bool schedule(pickler *p, action what, sw_node *node, int depth) {
    task *tasks = swi_grow(p->tasks, &p->task_capacity, p->task_count + 1, sizeof *tasks);
    if (!tasks)
        return false;
    p->tasks = tasks;
    tasks[p->task_count++] = (task){.action = what, .depth = depth, .node = node};
    return true;
}

static void put_memo(pickler *p, const sw_node *node, swi_opcode narrow, swi_opcode wide) {
    uint64_t index = (uint64_t)(node->memo - p->base + MOST_GLOBALS);
    put_with(p, index <= UINT8_MAX ? narrow : wide, index, index <= UINT8_MAX ? 1 : 4);
}

static void memoize(pickler *p, sw_node *node) {
    node->memo = ++p->writer->file->memo_count;
    put_memo(p, node, SWI_OP_BINPUT, SWI_OP_LONG_BINPUT);
}

static void recall(pickler *p, const sw_node *node) {
    put_memo(p, node, SWI_OP_BINGET, SWI_OP_LONG_BINGET);
}

/* Says whether Python could hash what the node is written as. */
static bool is_hashable(pickler *p, const sw_node *node, int depth) {
    sw_node_kind kind = node->kind;
    if (kind != SW_NODE_TUPLE && kind != SW_NODE_SIZE && kind != SW_NODE_PLACEHOLDER)
        return kind != SW_NODE_BYTEARRAY && !swi_is_container(kind);
    for (size_t i = 0; i < node->count; i++)
        if (depth == MOST_DEPTH || ++p->steps > SWI_MOST_PICKLE ||
            !is_hashable(p, node->items[i], depth + 1))
            return false;
    return true;
}

/* Of two equal strings, a reader would keep only the last one's value. An opened file that has
 * such keys loses nothing more by being written as it is. */
static bool check_distinct(pickler *p, const sw_node *dict) {
    swi_hash_map keys = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < dict->count; i += 2) {
        const sw_node *key = dict->items[i];
        if (key->kind != SW_NODE_STRING || strlen(key->text) != key->length)
            continue;
        const void *first = swi_hash_map_add(&keys, key->text, &dict->items[i]);
        succeeded = first == &dict->items[i];
        if (first && !succeeded)
            swi_refuse_name(&p->writer->io, SW_VALUE_ERROR, key->text,
                            "a dict has the key %s twice\nrename one");
    }
    swi_hash_map_free(&keys);
    return succeeded;
}

static bool check_items(pickler *p, const sw_node *node) {
    bool is_dict = swi_is_dict(node->kind);
    int64_t size;
    for (size_t i = 0; node->kind == SW_NODE_SIZE && i < node->count; i++)
        if (!swi_node_integer(node->items[i], &size))
            return refuse(p, "a Size holds something other than integers", 0);
    for (size_t i = 0; (is_dict || node->kind == SW_NODE_SET) && i < node->count;
         i += is_dict ? 2 : 1)
        if (!is_hashable(p, node->items[i], 0))
            return refuse(p,
                          "a dict's key or a set's item would load as a set, a list or a dict, "
                          "and could not be hashed\nuse a tuple in place of a frozenset",
                          0);
    return !is_dict || p->writer->file->path || check_distinct(p, node);
}

static swi_opcode closing_of(sw_node_kind kind) {
    return kind == SW_NODE_LIST ? SWI_OP_APPENDS
           : swi_is_dict(kind)  ? SWI_OP_SETITEMS
                                : SWI_OP_TUPLE;
}

/* The task has just been taken from the list, so there is room to put it back. */
static bool put_next_item(pickler *p, task items) {
    swi_opcode closing = closing_of(items.node->kind);
    size_t i = items.next++;
    if (i == 0)
        put(p, SWI_OP_MARK);
    if (i == items.node->count) {
        put(p, closing);
        return true;
    }
    if (closing != SWI_OP_TUPLE && i && i % ITEMS_PER_BATCH == 0) {
        put(p, closing);
        put(p, SWI_OP_MARK);
    }
    p->tasks[p->task_count++] = items;
    return schedule(p, PUT_NODE, items.node->items[i], items.depth);
}

/* The attributes follow the items, and are copied out of their dict at once. */
static bool fill(pickler *p, sw_node *node, int depth) {
    if (sw_node_attributes(node) &&
        !(schedule(p, BUILD, node, depth) &&
          (!p->fills_later || schedule(p, FILL, node->attributes, depth)) &&
          schedule(p, PUT_NODE, node->attributes, depth)))
        return false;
    return !node->count || schedule(p, PUT_ITEMS, node, depth);
}

/* Containers that may hold themselves are memoized while they are still empty. */
static bool put_fillable(pickler *p, sw_node *node, int depth) {
    if (node->kind == SW_NODE_ORDERED_DICT) {
        begin_call(p, "collections.OrderedDict");
        end_call(p);
    } else {
        put(p, node->kind == SW_NODE_LIST ? SWI_OP_EMPTY_LIST : SWI_OP_EMPTY_DICT);
    }
    memoize(p, node);
    if (!p->fills_later)
        return fill(p, node, depth);
    sw_node **unfilled =
        swi_grow(p->unfilled, &p->unfilled_capacity, p->unfilled_count + 1, sizeof *unfilled);
    if (!unfilled)
        return false;
    p->unfilled = unfilled;
    unfilled[p->unfilled_count++] = node;
    return true;
}

static const char *maker_of(sw_node_kind kind) {
    return kind == SW_NODE_SET       ? "__builtin__.set"
           : kind == SW_NODE_SIZE    ? "torch.Size"
           : kind == SW_NODE_COUNTER ? "collections.Counter"
                                     : NULL;
}

/* These go around the items of a container that is made from them. */
static bool begin_made(pickler *p, sw_node *node, int depth) {
    if (maker_of(node->kind))
        begin_call(p, maker_of(node->kind));
    if (node->kind == SW_NODE_COUNTER)
        put(p, SWI_OP_EMPTY_DICT);
    if (!schedule(p, MAKE, node, depth))
        return false;
    node->memo = UNFINISHED;
    return schedule(p, PUT_ITEMS, node, depth);
}

static void end_made(pickler *p, sw_node *node) {
    if (maker_of(node->kind))
        end_call(p);
    memoize(p, node);
}

/* A safe loader would refuse an object, so its state, or else its arguments, stand for it. If it
 * has both, they are a pair. */
static bool put_container(pickler *p, sw_node *node, int depth) {
    sw_node_kind kind = node->kind;
    if (kind == SW_NODE_PLACEHOLDER && (node->count != 2 || !node->items[0]->count))
        return schedule(p, PUT_NODE, node->items[node->count - 1], depth);
    bool is_fillable = kind == SW_NODE_LIST || kind == SW_NODE_DICT || kind == SW_NODE_ORDERED_DICT;
    return check_items(p, node) &&
           (is_fillable ? put_fillable(p, node, depth) : begin_made(p, node, depth));
}

static bool put_node(pickler *p, sw_node *node, int depth) {
    if (node->memo > p->base) {
        recall(p, node);
        return true;
    }
    if (p->text->length > SWI_MOST_PICKLE || !swi_io_may_continue(&p->writer->io))
        return false;
    if (!swi_is_container(node->kind) && !node->count) {
        bool succeeded = put_leaf(p, node);
        if (node->kind != SW_NODE_NONE && node->kind != SW_NODE_NUMBER)
            memoize(p, node);
        return succeeded;
    }
    p->has_ring = node->memo == UNFINISHED;
    if (p->has_ring && !p->fills_later)
        return false;
    if (p->has_ring || depth > MOST_DEPTH)
        return refuse(p, "a set, a tuple or an object holds itself\nsave only the tensors", 0);
    return put_container(p, node, depth + 1);
}

/* Does a task, and all that it leads to. No node is left unfinished, even by a failure. */
static bool complete(pickler *p, action what, sw_node *node) {
    bool succeeded = schedule(p, what, node, 0);
    while (p->task_count > 0) {
        task next = p->tasks[--p->task_count];
        if (next.action == MAKE)
            end_made(p, next.node);
        else if (next.action == BUILD)
            put(p, SWI_OP_BUILD);
        else if (succeeded)
            succeeded = next.action == PUT_NODE    ? put_node(p, next.node, next.depth)
                        : next.action == PUT_ITEMS ? put_next_item(p, next)
                                                   : fill(p, next.node, next.depth);
    }
    return succeeded;
}

/* A choice of tensors has lost its nesting, and is a dict by dotted name. Names of one tensor have
 * one placement, and so one node. */
static bool put_chosen(pickler *p) {
    const swi_saved_tensor *tensors = p->writer->tensors;
    sw_node *nodes = swi_allocate_zeroed(p->writer->count, sizeof *nodes);
    bool succeeded = nodes != NULL;
    put(p, SWI_OP_EMPTY_DICT);
    put(p, SWI_OP_MARK);
    for (size_t i = 0; succeeded && i < p->writer->count; i++) {
        sw_node *node = &nodes[tensors[i].entry->placement->tensor - tensors];
        node->kind = SW_NODE_TENSOR;
        node->entry = tensors[i].entry;
        put_string(p, tensors[i].name);
        succeeded = check_string(p, tensors[i].name, strlen(tensors[i].name)) &&
                    complete(p, PUT_NODE, node);
    }
    put(p, SWI_OP_SETITEMS);
    swi_free(nodes);
    return succeeded;
}

/* The containers that are filled later stay on the stack, below the root. */
static bool put_root(pickler *p, sw_node *root) {
    if (p->writer->options.only && root->kind != SW_NODE_TENSOR)
        return put_chosen(p);
    bool succeeded = complete(p, PUT_NODE, root);
    for (size_t i = 0; succeeded && i < p->unfilled_count; i++) {
        recall(p, p->unfilled[i]);
        succeeded = complete(p, FILL, p->unfilled[i]);
    }
    return succeeded && (!p->fills_later || complete(p, PUT_NODE, root));
}

static bool put_pickle(pickler *p) {
    p->base = p->writer->file->memo_count;
    p->text->length = 0;
    put_with(p, SWI_OP_PROTO, 2, 1);
    bool succeeded = put_root(p, p->writer->file->root);
    put(p, SWI_OP_STOP);
    swi_free(p->unfilled);
    swi_free(p->tasks);
    return succeeded;
}

bool swi_pickle_contents(swi_file_writer *writer, swi_text *pickle) {
    pickler p = {.writer = writer, .text = pickle};
    bool succeeded = put_pickle(&p);
    if (!succeeded && p.has_ring)
        succeeded = put_pickle(&(pickler){.writer = writer, .text = pickle, .fills_later = true});
    if (pickle->length > SWI_MOST_PICKLE)
        return refuse(&p,
                      "the plain values take more than the limit of {0:bytes}\n"
                      "store large values as tensors",
                      SWI_MOST_PICKLE);
    return succeeded && !pickle->failed;
}
