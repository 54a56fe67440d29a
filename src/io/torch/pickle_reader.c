/* A pickle is a program for a stack machine with a memo. This runs the binary opcodes of protocols
 * 2 to 5 on nodes. No step takes more than constant time for each byte of input or of the arena. */
#include <string.h>

#include "base/memory.h"
#include "io/byte_order.h"
#include "io/torch/pickle.h"

enum {
    LONGEST_NAME = 1024,
    MOST_STACK = 1 << 25,
    SMALL_INTEGERS = 256
};

typedef struct node_list {
    sw_node **items;
    size_t count, capacity;
} node_list;

/* A mark is a NULL on the stack. */
typedef struct machine {
    swi_unpickler *u;
    sw_file *file;
    node_list stack, memo;
    sw_node *small_integers[SMALL_INTEGERS];
} machine;

bool swi_pickle_damaged(swi_unpickler *u) {
    return swi_refuse_file(u->io, "its pickle is damaged before byte {0}" SWI_AGAIN,
                           SWI_FACTS(swi_unpickled_bytes(u)));
}

bool swi_refuse_long_pickle(swi_unpickler *u) {
    return swi_refuse_file(u->io,
                           "its pickle is past the limit of {0:bytes}\n"
                           "store large values as tensors, not as lists or NumPy arrays",
                           SWI_FACTS(SWI_MOST_PICKLE));
}

/* ---- Input ---- */

static bool check_available(swi_unpickler *u, uint64_t count) {
    int64_t used = swi_unpickled_bytes(u);
    if (count > (uint64_t)(u->reader.member.size - used))
        return swi_refuse_file(u->io,
                               "the file is truncated: its pickle stops after {0 byte}" SWI_AGAIN,
                               &u->reader.member.size);
    return count <= (uint64_t)(SWI_MOST_PICKLE - used) || swi_refuse_long_pickle(u);
}

static bool read_bytes(swi_unpickler *u, void *bytes, size_t count) {
    if (count > u->end - u->at && !check_available(u, count))
        return false;
    for (size_t done = 0, part; done < count; done += part) {
        if (u->at == u->end) {
            int64_t left =
                swi_min(swi_member_left(&u->reader), SWI_MOST_PICKLE - u->reader.position);
            u->at = 0;
            u->end = (size_t)swi_min(sizeof u->buffer, left);
            if (!swi_member_read(&u->reader, u->buffer, (int64_t)u->end))
                return false;
        }
        part = (size_t)swi_min((int64_t)(count - done), (int64_t)(u->end - u->at));
        memcpy((char *)bytes + done, u->buffer + u->at, part);
        u->at += part;
    }
    return true;
}

static bool read_number(swi_unpickler *u, int width, uint64_t *number) {
    if (width == 1 && u->at < u->end) {
        *number = u->buffer[u->at++];
        return true;
    }
    unsigned char bytes[8] = {0};
    bool succeeded = read_bytes(u, bytes, (size_t)width);
    *number = swi_read_le(bytes, 8);
    return succeeded;
}

static bool read_line(swi_unpickler *u, char line[LONGEST_NAME]) {
    for (uint64_t length = 0, byte; length < LONGEST_NAME; length++) {
        if (!read_number(u, 1, &byte))
            return false;
        line[length] = (char)(byte == '\n' ? 0 : byte);
        if (byte == '\n')
            return true;
    }
    return swi_pickle_damaged(u);
}

/* Reads a count of `width` bytes, and then that many bytes. */
static sw_node *read_text(machine *m, sw_node_kind kind, int width) {
    uint64_t length;
    if (!read_number(m->u, width, &length) || !check_available(m->u, length))
        return NULL;
    char *text = swi_file_allocate(m->file, length + 1, 1);
    if (!text || !read_bytes(m->u, text, length))
        return NULL;
    text[length] = '\0';
    return swi_node_over_text(m->file, kind, text, length);
}

static sw_node *read_integer(machine *m, int width) {
    uint64_t bits;
    if (!read_number(m->u, width, &bits))
        return NULL;
    if (bits >= SMALL_INTEGERS)
        return swi_node_of_number(m->file, sw_scalar_int((int32_t)bits));
    if (!m->small_integers[bits])
        m->small_integers[bits] = swi_node_of_number(m->file, sw_scalar_int((int64_t)bits));
    return m->small_integers[bits];
}

static sw_node *read_long(machine *m, int width) {
    sw_node *node = read_text(m, SW_NODE_BIG_INTEGER, width);
    if (!node || node->length > 8)
        return node;
    uint64_t bits = swi_read_le(node->text, (int)node->length);
    uint64_t sign = node->length ? (uint64_t)1 << (8 * node->length - 1) : 0;
    *node =
        (sw_node){.kind = SW_NODE_NUMBER, .number = sw_scalar_int((int64_t)((bits ^ sign) - sign))};
    return node;
}

static sw_node *read_float(machine *m) {
    uint64_t bits;
    double value;
    if (!read_number(m->u, 8, &bits))
        return NULL;
    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return swi_node_of_number(m->file, sw_scalar_float(value));
}

static sw_node *read_global(machine *m) {
    char module[LONGEST_NAME], name[LONGEST_NAME];
    bool is_read = read_line(m->u, module) && read_line(m->u, name);
    return is_read ? swi_pickle_global(m->u, module, name) : NULL;
}

/* ---- The stack and the memo ---- */

static bool append(machine *m, node_list *list, sw_node *node) {
    if (list->count == list->capacity) {
        m->file->is_over_budget |= list->count >= MOST_STACK;
        sw_node **items = list->count < MOST_STACK
                              ? swi_grow(list->items, &list->capacity, list->count + 1, sizeof node)
                              : NULL;
        if (!items)
            return false;
        list->items = items;
    }
    list->items[list->count++] = node;
    return true;
}

static bool push(machine *m, sw_node *node) {
    return node && append(m, &m->stack, node);
}

/* Returns the top `count` nodes, which must be above any mark. They last until the next push. */
static sw_node **peek(machine *m, size_t count) {
    for (size_t i = 1; i <= count; i++)
        if (i > m->stack.count || !m->stack.items[m->stack.count - i])
            return swi_damaged_value(m->u);
    return m->stack.items + m->stack.count - count;
}

static sw_node **pop(machine *m, size_t count) {
    sw_node **top = peek(m, count);
    m->stack.count -= top ? count : 0;
    return top;
}

/* Pops the last mark and the nodes above it. */
static sw_node **pop_marked(machine *m, size_t *count) {
    for (*count = 0; *count < m->stack.count; ++*count)
        if (!m->stack.items[m->stack.count - 1 - *count]) {
            m->stack.count -= *count + 1;
            return m->stack.items + m->stack.count + 1;
        }
    return swi_damaged_value(m->u);
}

/* A width of 0 takes the next index. Picklers count up, so a far one is damage. */
static bool memoize(machine *m, int width) {
    uint64_t index = m->memo.count;
    sw_node **top = peek(m, 1);
    if (!top || (width && !read_number(m->u, width, &index)))
        return false;
    if (index > UINT8_MAX + (uint64_t)swi_unpickled_bytes(m->u))
        return swi_pickle_damaged(m->u);
    while (m->memo.count <= index)
        if (!append(m, &m->memo, NULL))
            return false;
    m->memo.items[index] = *top;
    return true;
}

static sw_node *recall(machine *m, int width) {
    uint64_t index;
    if (!read_number(m->u, width, &index))
        return NULL;
    if (index < m->memo.count && m->memo.items[index])
        return m->memo.items[index];
    return swi_damaged_value(m->u);
}

/* ---- Containers and calls ---- */

static sw_node *tuple_of(machine *m, sw_node *const *items, size_t count) {
    sw_node *tuple = items ? swi_node_new(m->file, SW_NODE_TUPLE) : NULL;
    return swi_node_append(m->file, tuple, items, count) ? tuple : NULL;
}

static sw_node *marked_tuple(machine *m) {
    size_t count;
    sw_node **items = pop_marked(m, &count);
    return tuple_of(m, items, count);
}

/* Adds `count` nodes, or for 0 those above the mark, to the container under them. An unknown object
 * that is filled like a list or a dict is a subclass of one, and may well hold the weights, so it
 * becomes one. */
static bool extend(machine *m, sw_node_kind kind, size_t count) {
    sw_node **items = count ? pop(m, count) : pop_marked(m, &count);
    sw_node **top = items ? peek(m, 1) : NULL;
    if (!top)
        return false;
    sw_node *container = *top;
    if (container->kind == SW_NODE_PLACEHOLDER && container->count)
        *container = (sw_node){.kind = kind};
    bool suits = kind == SW_NODE_DICT ? swi_is_dict(container->kind) && count % 2 == 0
                                      : container->kind == kind;
    return suits ? swi_node_append(m->file, container, items, count) : swi_pickle_damaged(m->u);
}

/* The function and its arguments are the first two of the top `count` nodes. */
static sw_node *call(machine *m, size_t count) {
    sw_node **top = pop(m, count);
    return top ? swi_pickle_call(m->u, top[0], top[1]) : NULL;
}

/* Makes an instance of one of Python 2's old classes. */
static sw_node *call_marked(machine *m) {
    size_t count;
    sw_node **items = pop_marked(m, &count);
    if (!items || !count)
        return swi_damaged_value(m->u);
    sw_node *arguments = tuple_of(m, items + 1, count - 1);
    return arguments ? swi_pickle_call(m->u, items[0], arguments) : NULL;
}

static sw_node *frozen_set(machine *m) {
    sw_node *items = marked_tuple(m), *arguments = tuple_of(m, &items, 1);
    const sw_node *function = arguments ? swi_pickle_global(m->u, "builtins", "frozenset") : NULL;
    return function ? swi_pickle_call(m->u, function, arguments) : NULL;
}

static sw_node *stack_global(machine *m) {
    sw_node **names = pop(m, 2);
    for (int i = 0; names && i < 2; i++)
        if (names[i]->kind != SW_NODE_STRING || names[i]->length >= LONGEST_NAME)
            return swi_damaged_value(m->u);
    return names ? swi_pickle_global(m->u, names[0]->text, names[1]->text) : NULL;
}

/* ---- Opcodes, in three groups that each pass on those that they do not know ---- */

static sw_node *make_plain_value(machine *m, int opcode) {
    switch (opcode) {
    case SWI_OP_NONE:
        return swi_node_new(m->file, SW_NODE_NONE);
    case SWI_OP_NEWTRUE:
    case SWI_OP_NEWFALSE:
        return swi_node_of_number(m->file, sw_scalar_bool(opcode == SWI_OP_NEWTRUE));
    case SWI_OP_BININT1:
        return read_integer(m, 1);
    case SWI_OP_BININT2:
        return read_integer(m, 2);
    case SWI_OP_BININT:
        return read_integer(m, 4);
    case SWI_OP_LONG1:
        return read_long(m, 1);
    case SWI_OP_LONG4:
        return read_long(m, 4);
    case SWI_OP_BINFLOAT:
        return read_float(m);
    case SWI_OP_SHORT_BINSTRING:
    case SWI_OP_SHORT_BINUNICODE:
        return read_text(m, SW_NODE_STRING, 1);
    case SWI_OP_BINSTRING:
    case SWI_OP_BINUNICODE:
        return read_text(m, SW_NODE_STRING, 4);
    case SWI_OP_BINUNICODE8:
        return read_text(m, SW_NODE_STRING, 8);
    case SWI_OP_SHORT_BINBYTES:
        return read_text(m, SW_NODE_BYTES, 1);
    case SWI_OP_BINBYTES:
        return read_text(m, SW_NODE_BYTES, 4);
    case SWI_OP_BINBYTES8:
        return read_text(m, SW_NODE_BYTES, 8);
    case SWI_OP_BYTEARRAY8:
        return read_text(m, SW_NODE_BYTEARRAY, 8);
    default:
        swi_refuse_file(m->u->io,
                        "its pickle is damaged, or older than protocol 2: it has opcode {0} before "
                        "byte {1}" SWI_AGAIN,
                        SWI_FACTS(opcode, swi_unpickled_bytes(m->u)));
        return NULL;
    }
}

static sw_node *make_value(machine *m, int opcode) {
    sw_node **top;
    switch (opcode) {
    case SWI_OP_EMPTY_TUPLE:
        return swi_node_new(m->file, SW_NODE_TUPLE);
    case SWI_OP_EMPTY_LIST:
        return swi_node_new(m->file, SW_NODE_LIST);
    case SWI_OP_EMPTY_DICT:
        return swi_node_new(m->file, SW_NODE_DICT);
    case SWI_OP_EMPTY_SET:
        return swi_node_new(m->file, SW_NODE_SET);
    case SWI_OP_TUPLE1:
    case SWI_OP_TUPLE2:
    case SWI_OP_TUPLE3:
        return tuple_of(m, pop(m, opcode - SWI_OP_TUPLE1 + 1), opcode - SWI_OP_TUPLE1 + 1);
    case SWI_OP_TUPLE:
        return marked_tuple(m);
    case SWI_OP_FROZENSET:
        return frozen_set(m);
    case SWI_OP_BINGET:
        return recall(m, 1);
    case SWI_OP_LONG_BINGET:
        return recall(m, 4);
    case SWI_OP_DUP:
        return (top = peek(m, 1)) ? *top : NULL;
    case SWI_OP_GLOBAL:
        return read_global(m);
    case SWI_OP_STACK_GLOBAL:
        return stack_global(m);
    case SWI_OP_REDUCE:
    case SWI_OP_NEWOBJ:
        return call(m, 2);
    case SWI_OP_NEWOBJ_EX:
        return call(m, 3);
    case SWI_OP_OBJ:
        return call_marked(m);
    case SWI_OP_BINPERSID:
        return (top = pop(m, 1)) ? swi_pickle_persistent(m->u, *top) : NULL;
    default:
        return make_plain_value(m, opcode);
    }
}

static bool step(machine *m, int opcode) {
    sw_node **top;
    switch (opcode) {
    case SWI_OP_PROTO:
        return read_number(m->u, 1, &(uint64_t){0});
    case SWI_OP_FRAME:
        return read_number(m->u, 8, &(uint64_t){0});
    case SWI_OP_MARK:
        return append(m, &m->stack, NULL);
    case SWI_OP_POP:
        return pop(m, 1) != NULL;
    case SWI_OP_POP_MARK:
        return pop_marked(m, &(size_t){0}) != NULL;
    case SWI_OP_MEMOIZE:
        return memoize(m, 0);
    case SWI_OP_BINPUT:
        return memoize(m, 1);
    case SWI_OP_LONG_BINPUT:
        return memoize(m, 4);
    case SWI_OP_APPEND:
        return extend(m, SW_NODE_LIST, 1);
    case SWI_OP_APPENDS:
        return extend(m, SW_NODE_LIST, 0);
    case SWI_OP_SETITEM:
        return extend(m, SW_NODE_DICT, 2);
    case SWI_OP_SETITEMS:
        return extend(m, SW_NODE_DICT, 0);
    case SWI_OP_ADDITEMS:
        return extend(m, SW_NODE_SET, 0);
    case SWI_OP_BUILD:
        return (top = pop(m, 2)) && swi_pickle_build(m->u, top[0], top[1]) && push(m, top[0]);
    default:
        return push(m, make_value(m, opcode));
    }
}

sw_node *swi_unpickle(swi_unpickler *u) {
    machine m = {.u = u, .file = u->file};
    uint64_t opcode;
    bool succeeded;
    do
        succeeded = read_number(u, 1, &opcode) && (opcode == SWI_OP_STOP || step(&m, (int)opcode));
    while (succeeded && opcode != SWI_OP_STOP);
    sw_node **top = succeeded ? pop(&m, 1) : NULL, *value = top ? *top : NULL;
    swi_free(m.stack.items);
    swi_free(m.memo.items);
    return value;
}
