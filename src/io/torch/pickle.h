/* Python's pickle format, as torch.save uses it. Reading one runs nothing: it only makes nodes. */
#ifndef SWI_IO_TORCH_PICKLE_H
#define SWI_IO_TORCH_PICKLE_H

#include "io/file_writer.h"

enum {
    SWI_MOST_PICKLE = 256 << 20 /* bytes */
};

typedef enum swi_opcode {
    SWI_OP_MARK = '(',
    SWI_OP_EMPTY_TUPLE = ')',
    SWI_OP_STOP = '.',
    SWI_OP_POP = '0',
    SWI_OP_POP_MARK = '1',
    SWI_OP_DUP = '2',
    SWI_OP_BINBYTES = 'B',
    SWI_OP_SHORT_BINBYTES = 'C',
    SWI_OP_BINFLOAT = 'G',
    SWI_OP_BININT = 'J',
    SWI_OP_BININT1 = 'K',
    SWI_OP_BININT2 = 'M',
    SWI_OP_NONE = 'N',
    SWI_OP_BINPERSID = 'Q',
    SWI_OP_REDUCE = 'R',
    SWI_OP_BINSTRING = 'T',
    SWI_OP_SHORT_BINSTRING = 'U',
    SWI_OP_BINUNICODE = 'X',
    SWI_OP_EMPTY_LIST = ']',
    SWI_OP_APPEND = 'a',
    SWI_OP_BUILD = 'b',
    SWI_OP_GLOBAL = 'c',
    SWI_OP_APPENDS = 'e',
    SWI_OP_BINGET = 'h',
    SWI_OP_LONG_BINGET = 'j',
    SWI_OP_OBJ = 'o',
    SWI_OP_BINPUT = 'q',
    SWI_OP_LONG_BINPUT = 'r',
    SWI_OP_SETITEM = 's',
    SWI_OP_TUPLE = 't',
    SWI_OP_SETITEMS = 'u',
    SWI_OP_EMPTY_DICT = '}',
    SWI_OP_PROTO = 0x80,
    SWI_OP_NEWOBJ = 0x81,
    SWI_OP_TUPLE1 = 0x85,
    SWI_OP_TUPLE2 = 0x86,
    SWI_OP_TUPLE3 = 0x87,
    SWI_OP_NEWTRUE = 0x88,
    SWI_OP_NEWFALSE = 0x89,
    SWI_OP_LONG1 = 0x8a,
    SWI_OP_LONG4 = 0x8b,
    SWI_OP_SHORT_BINUNICODE = 0x8c,
    SWI_OP_BINUNICODE8 = 0x8d,
    SWI_OP_BINBYTES8 = 0x8e,
    SWI_OP_EMPTY_SET = 0x8f,
    SWI_OP_ADDITEMS = 0x90,
    SWI_OP_FROZENSET = 0x91,
    SWI_OP_NEWOBJ_EX = 0x92,
    SWI_OP_STACK_GLOBAL = 0x93,
    SWI_OP_MEMOIZE = 0x94,
    SWI_OP_FRAME = 0x95,
    SWI_OP_BYTEARRAY8 = 0x96
} swi_opcode;

/* Reads the pickles that follow each other in a member. The caller sets the first five fields. */
typedef struct swi_unpickler {
    swi_io_context *io;
    sw_file *file;
    swi_member_reader reader;
    /* Finds or makes the payload of a storage's key, which is to hold `nbytes`. */
    swi_payload *(*find_storage)(struct swi_unpickler *u, const char *key, sw_dtype dtype,
                                 int64_t nbytes);
    void *context;
    const char *module;  /* the class of the last whole nn.Module that was met, or NULL */
    int64_t array_bytes; /* of the NumPy arrays so far */
    size_t at, end;      /* of the buffer's unread bytes */
    unsigned char buffer[16384];
} swi_unpickler;

/* Returns how many of the member's bytes have been used. */
static inline int64_t swi_unpickled_bytes(const swi_unpickler *u) {
    return u->reader.position - (int64_t)(u->end - u->at);
}

/* Returns the value of the next pickle. */
sw_node *swi_unpickle(swi_unpickler *u);

/* Fails as opening a file with this pickle would, were all its storages there. */
bool swi_check_pickle(swi_io_context *io, const char *bytes, int64_t count);

/* These refuse the file, and return false. */
bool swi_pickle_damaged(swi_unpickler *u);
bool swi_refuse_long_pickle(swi_unpickler *u);

/* This is swi_pickle_damaged for a function that returns a pointer. */
static inline void *swi_damaged_value(swi_unpickler *u) {
    swi_pickle_damaged(u);
    return NULL;
}

/* ---- What the names in a pickle mean: pickle_calls.c ---- */

/* Makes the node of a global name: a dtype, or else a placeholder with no items. */
sw_node *swi_pickle_global(swi_unpickler *u, const char *module, const char *name);

/* Makes the value that a call is known to give, or else a placeholder. */
sw_node *swi_pickle_call(swi_unpickler *u, const sw_node *function, sw_node *arguments);

/* Gives a placeholder its state, or an ordered dict its attributes. */
bool swi_pickle_build(swi_unpickler *u, sw_node *object, sw_node *state);

/* Makes the storage that a persistent id names, as a tensor of one dim. */
sw_node *swi_pickle_persistent(swi_unpickler *u, const sw_node *id);

/* Returns a name such as "torch.FloatStorage", or NULL for a dtype that has only untyped storages.
 */
const char *swi_storage_class(sw_dtype dtype);

/* ---- pickle_numpy.c ---- */

/* Turns the placeholder of a call into a number or a tensor, once it is a whole NumPy scalar or
 * array of numbers. It leaves any other as it is, and fails only if memory runs out. */
bool swi_pickle_numpy(swi_unpickler *u, sw_node *object);

/* ---- Writing, with only what torch.load(weights_only=True) allows: pickle_writer.c ---- */

/* Where a tensor's values go. Its host is the tensor whose storage holds them, perhaps itself. */
typedef struct swi_placement {
    const swi_saved_tensor *tensor;
    uintptr_t space;   /* Slots can be compared only within one space. */
    int64_t low, high; /* its first and last slots there */
    bool is_dense;     /* it fills those, and keeps its strides */
    struct swi_placement *host;
    int64_t key; /* of a host's storage */
} swi_placement;

/* Pickles the file's contents. The entry of every tensor to be saved must have its placement. */
bool swi_pickle_contents(swi_file_writer *writer, swi_text *pickle);

#endif
