/* A pickle is a program for a stack machine with a memo. This runs the opcodes of protocols
 * 0 to 5 on nodes. No step takes more than constant time for each byte of input or of the arena. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/torch/pickle.h"

enum {
    MOST_STACK = 1 << 25,
    SMALL_INTEGERS = 256,
    /* These stand for the width of a place in the memo. */
    NEXT_PLACE = 0,
    PLACE_IN_DECIMAL = -1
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

/* ---- Operands ---- */

static sw_node *read_integer(machine *m, int width) {
    uint64_t bits;
    if (!swi_pickle_number(m->u, width, &bits))
        return NULL;
    if (bits >= SMALL_INTEGERS)
        return swi_node_of_number(m->file, sw_scalar_int((int32_t)bits));
    if (!m->small_integers[bits])
        m->small_integers[bits] = swi_node_of_number(m->file, sw_scalar_int((int64_t)bits));
    return m->small_integers[bits];
}

static sw_node *read_float(machine *m) {
    uint64_t bits;
    double value;
    if (!swi_pickle_number(m->u, 8, &bits))
        return NULL;
    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return swi_node_of_number(m->file, sw_scalar_float(value));
}

static sw_node *read_global(machine *m) {
    char module[SWI_LONG_STRING], name[SWI_LONG_STRING];
    bool is_read = swi_pickle_line(m->u, module) && swi_pickle_line(m->u, name);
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

/* Pops a node or, as protocol 0 needs, a mark. */
static bool drop(machine *m) {
    if (!m->stack.count)
        return swi_pickle_damaged(m->u);
    m->stack.count--;
    return true;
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

static bool read_place(machine *m, int width, uint64_t *index) {
    char line[SWI_LONG_STRING], *end;
    *index = m->memo.count;
    if (width != PLACE_IN_DECIMAL)
        return width == NEXT_PLACE || swi_pickle_number(m->u, width, index);
    if (!swi_pickle_line(m->u, line))
        return false;
    *index = strtoull(line, &end, 10);
    return (end > line && !*end) || swi_pickle_damaged(m->u);
}

/* Picklers count up, so a far place is damage. */
static bool memoize(machine *m, int width) {
    uint64_t index;
    sw_node **top = peek(m, 1);
    if (!top || !read_place(m, width, &index))
        return false;
    if (index > UINT8_MAX + (uint64_t)(swi_unpickled_bytes(m->u) - m->u->passed_bytes))
        return swi_pickle_damaged(m->u);
    while (m->memo.count <= index)
        if (!append(m, &m->memo, NULL))
            return false;
    m->memo.items[index] = *top;
    return true;
}

static sw_node *recall(machine *m, int width) {
    uint64_t index;
    if (!read_place(m, width, &index))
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

static sw_node *marked_container(machine *m, sw_node_kind kind) {
    sw_node *container = marked_tuple(m);
    if (!container)
        return NULL;
    container->kind = kind;
    return kind == SW_NODE_DICT && container->count % 2 ? swi_damaged_value(m->u) : container;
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

static sw_node *call_named(machine *m) {
    const sw_node *class = read_global(m);
    sw_node *arguments = class ? marked_tuple(m) : NULL;
    return arguments ? swi_pickle_call(m->u, class, arguments) : NULL;
}

static sw_node *frozen_set(machine *m) {
    sw_node *items = marked_tuple(m), *arguments = tuple_of(m, &items, 1);
    const sw_node *function = arguments ? swi_pickle_global(m->u, "builtins", "frozenset") : NULL;
    return function ? swi_pickle_call(m->u, function, arguments) : NULL;
}

static sw_node *stack_global(machine *m) {
    sw_node **names = pop(m, 2);
    for (int i = 0; names && i < 2; i++)
        if (names[i]->kind != SW_NODE_STRING || swi_string_size(names[i]) >= SWI_LONG_STRING)
            return swi_damaged_value(m->u);
    return names ? swi_pickle_global(m->u, names[0]->text, names[1]->text) : NULL;
}

/* ---- Opcodes, in four groups that each pass on those that they do not know ---- */

static const char *refusal_of(int opcode) {
    if (opcode == SWI_OP_NEXT_BUFFER)
        return "its pickle has only the layouts of arrays, whose values went to a buffer_callback\n"
               "pickle it again without that";
    if (opcode == SWI_OP_PERSID)
        return "its pickle is damaged, or torch.save wrote it in protocol 0, which torch.load "
               "cannot read either\nsave it again in the default protocol";
    return "its pickle is damaged: it has opcode {0} before byte {1}" SWI_AGAIN;
}

static sw_node *make_old_value(machine *m, int opcode) {
    switch (opcode) {
    case SWI_OP_INT:
    case SWI_OP_LONG:
        return swi_pickle_decimal(m->u);
    case SWI_OP_FLOAT:
        return swi_pickle_decimal_float(m->u);
    case SWI_OP_STRING:
    case SWI_OP_UNICODE:
        return swi_pickle_escaped(m->u, opcode == SWI_OP_UNICODE);
    case SWI_OP_GET:
        return recall(m, PLACE_IN_DECIMAL);
    case SWI_OP_LIST:
        return marked_container(m, SW_NODE_LIST);
    case SWI_OP_DICT:
        return marked_container(m, SW_NODE_DICT);
    case SWI_OP_INST:
        return call_named(m);
    default:
        swi_refuse_file(m->u->io, refusal_of(opcode), SWI_FACTS(opcode, swi_unpickled_bytes(m->u)));
        return NULL;
    }
}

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
        return swi_pickle_narrow(swi_pickle_string(m->u, SW_NODE_BIG_INTEGER, 1));
    case SWI_OP_LONG4:
        return swi_pickle_narrow(swi_pickle_string(m->u, SW_NODE_BIG_INTEGER, 4));
    case SWI_OP_BINFLOAT:
        return read_float(m);
    case SWI_OP_SHORT_BINSTRING:
    case SWI_OP_SHORT_BINUNICODE:
        return swi_pickle_string(m->u, SW_NODE_STRING, 1);
    case SWI_OP_BINSTRING:
    case SWI_OP_BINUNICODE:
        return swi_pickle_string(m->u, SW_NODE_STRING, 4);
    case SWI_OP_BINUNICODE8:
        return swi_pickle_string(m->u, SW_NODE_STRING, 8);
    case SWI_OP_SHORT_BINBYTES:
        return swi_pickle_string(m->u, SW_NODE_BYTES, 1);
    case SWI_OP_BINBYTES:
        return swi_pickle_string(m->u, SW_NODE_BYTES, 4);
    case SWI_OP_BINBYTES8:
        return swi_pickle_string(m->u, SW_NODE_BYTES, 8);
    case SWI_OP_BYTEARRAY8:
        return swi_pickle_string(m->u, SW_NODE_BYTEARRAY, 8);
    default:
        return make_old_value(m, opcode);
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
        return swi_pickle_number(m->u, 1, &(uint64_t){0});
    case SWI_OP_FRAME:
        return swi_pickle_number(m->u, 8, &(uint64_t){0});
    case SWI_OP_MARK:
        return append(m, &m->stack, NULL);
    case SWI_OP_POP:
        return drop(m);
    case SWI_OP_POP_MARK:
        return pop_marked(m, &(size_t){0}) != NULL;
    case SWI_OP_MEMOIZE:
        return memoize(m, NEXT_PLACE);
    case SWI_OP_PUT:
        return memoize(m, PLACE_IN_DECIMAL);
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
        succeeded =
            swi_pickle_number(u, 1, &opcode) && (opcode == SWI_OP_STOP || step(&m, (int)opcode));
    while (succeeded && opcode != SWI_OP_STOP);
    sw_node **top = succeeded ? pop(&m, 1) : NULL, *value = top ? *top : NULL;
    swi_free(m.stack.items);
    swi_free(m.memo.items);
    return value && swi_fill_state_dicts(u) ? value : NULL;
}
