/* Python's pickle format. Reading one runs nothing: it only makes nodes. */
#ifndef SWI_IO_TORCH_PICKLE_H
#define SWI_IO_TORCH_PICKLE_H

#include "io/file_writer.h"

#define SWI_DAMAGED_STORAGE "it is damaged or incomplete: storage %s "

enum {
    SWI_MOST_PICKLE = 256 << 20, /* bytes, apart from long strings */
    SWI_LONG_STRING = 1024       /* No name is so long. */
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
    SWI_OP_FLOAT = 'F',
    SWI_OP_BINFLOAT = 'G',
    SWI_OP_INT = 'I',
    SWI_OP_BININT = 'J',
    SWI_OP_BININT1 = 'K',
    SWI_OP_LONG = 'L',
    SWI_OP_BININT2 = 'M',
    SWI_OP_NONE = 'N',
    SWI_OP_PERSID = 'P',
    SWI_OP_BINPERSID = 'Q',
    SWI_OP_REDUCE = 'R',
    SWI_OP_STRING = 'S',
    SWI_OP_BINSTRING = 'T',
    SWI_OP_SHORT_BINSTRING = 'U',
    SWI_OP_UNICODE = 'V',
    SWI_OP_BINUNICODE = 'X',
    SWI_OP_EMPTY_LIST = ']',
    SWI_OP_APPEND = 'a',
    SWI_OP_BUILD = 'b',
    SWI_OP_GLOBAL = 'c',
    SWI_OP_DICT = 'd',
    SWI_OP_APPENDS = 'e',
    SWI_OP_GET = 'g',
    SWI_OP_BINGET = 'h',
    SWI_OP_INST = 'i',
    SWI_OP_LONG_BINGET = 'j',
    SWI_OP_LIST = 'l',
    SWI_OP_OBJ = 'o',
    SWI_OP_PUT = 'p',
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
    SWI_OP_BYTEARRAY8 = 0x96,
    SWI_OP_NEXT_BUFFER = 0x97
} swi_opcode;

/* Reads the pickles that follow each other in a member. */
typedef struct swi_unpickler {
    swi_io_context *io;
    sw_file *file;
    swi_member_reader reader;
    /* Finds or makes the payload of a storage's key, which is to hold `nbytes`. It is NULL if no
     * storages come with the pickle. */
    swi_payload *(*find_storage)(struct swi_unpickler *u, const char *key, sw_dtype dtype,
                                 int64_t nbytes);
    void *context;
    bool is_nested;        /* in a string of another pickle */
    bool is_numpys;        /* The file is NumPy's, all of whose arrays load as tensors. */
    bool has_tensor;       /* One has been made. */
    swi_hash_map modules;  /* those of this pickle, by the address of their placeholders */
    int64_t passed_bytes;  /* those that do not count towards SWI_MOST_PICKLE */
    int64_t claimed_bytes; /* of the strings that have become the values of tensors */
    size_t at, end;        /* of the buffer's unread bytes */
    unsigned char buffer[16384];
} swi_unpickler;

/* It leaves the member's checksum to the caller. Freeing NULL does nothing. */
swi_unpickler *swi_unpickler_new(swi_io_context *io, sw_file *file, swi_input *input,
                                 const swi_member *member);
void swi_unpickler_free(swi_unpickler *u);

/* Returns how many of the member's bytes have been used. */
static inline int64_t swi_unpickled_bytes(const swi_unpickler *u) {
    return u->reader.position - (int64_t)(u->end - u->at);
}

/* Returns the value of the next pickle. */
sw_node *swi_unpickle(swi_unpickler *u);

/* Fails as opening a file with this pickle would, were all its storages there. */
bool swi_check_pickle(swi_io_context *io, const char *bytes, int64_t count);

/* Refuses the file, and returns false. */
bool swi_pickle_damaged(swi_unpickler *u);

/* This is swi_pickle_damaged for a function that returns a pointer. */
static inline void *swi_damaged_value(swi_unpickler *u) {
    swi_pickle_damaged(u);
    return NULL;
}

/* ---- Bytes and strings: pickle_input.c ---- */

/* Fills the buffer, which must be used up. */
bool swi_pickle_refill(swi_unpickler *u);

/* These read an unsigned number of at most 8 bytes. */
bool swi_pickle_wide_number(swi_unpickler *u, int width, uint64_t *number);
static inline bool swi_pickle_number(swi_unpickler *u, int width, uint64_t *number) {
    if (width != 1 || u->at == u->end)
        return swi_pickle_wide_number(u, width, number);
    *number = u->buffer[u->at++];
    return true;
}

/* Reads a line, and drops its newline. */
bool swi_pickle_line(swi_unpickler *u, char line[SWI_LONG_STRING]);

/* Passes over bytes that are not opcodes. */
bool swi_pickle_skip(swi_unpickler *u, int64_t count);

/* Reads a count of `width` bytes, and then a string of that many, which may be left unread. */
sw_node *swi_pickle_string(swi_unpickler *u, sw_node_kind kind, int width);

/* Says whether a node, which may be NULL, is a string or bytes. Python 2 pickles both alike. */
static inline bool swi_is_string(const sw_node *node) {
    return node && node->kind >= SW_NODE_STRING && node->kind <= SW_NODE_BYTEARRAY;
}

static inline int64_t swi_string_size(const sw_node *string) {
    return string->unread ? string->unread->member.size : (int64_t)string->length;
}

/* Returns where a string lies, whether it has been read or not. */
swi_extent *swi_pickle_extent(swi_unpickler *u, const sw_node *string);

/* Says whether the string may become the values of a tensor. Tensors that took the same bytes over
 * and over could make a small file load as any size. */
bool swi_pickle_claim(swi_unpickler *u, const sw_node *string);

/* Makes bytes or a bytearray of bytes, or of a string that has a character for each. */
sw_node *swi_pickle_bytes(swi_unpickler *u, sw_node *source, sw_node_kind kind);

/* A string that is not in the file as it is, and is unpacked a piece at a time. It goes to the
 * file's spill if the file holds enough such strings already. Start from {0}. */
typedef struct swi_unpacked {
    swi_text held;
    int64_t spilled;
} swi_unpacked;

bool swi_unpacked_add(swi_unpickler *u, swi_unpacked *string, const void *bytes, size_t count);

/* Makes the node if all has succeeded, and in any case frees the string. */
sw_node *swi_unpacked_finish(swi_unpickler *u, swi_unpacked *string, sw_node_kind kind,
                             bool succeeded);

/* ---- Values that are written as text: pickle_text.c ---- */

/* These read the line that follows INT or LONG, FLOAT, and UNICODE or STRING. */
sw_node *swi_pickle_decimal(swi_unpickler *u);
sw_node *swi_pickle_decimal_float(swi_unpickler *u);
sw_node *swi_pickle_escaped(swi_unpickler *u, bool is_unicode);

/* Turns a big integer, which may be NULL, into a number if it fits one, and returns it. */
sw_node *swi_pickle_narrow(sw_node *integer);

/* ---- What the names in a pickle mean: pickle_calls.c ---- */

/* Returns NULL past the last. */
static inline sw_node *swi_argument(const sw_node *arguments, size_t index) {
    return index < arguments->count ? arguments->items[index] : NULL;
}

static inline bool swi_is_a(const sw_node *node, sw_node_kind kind) {
    return node && node->kind == kind;
}

/* Makes the node of a global name: a dtype, or else a placeholder with no items. */
sw_node *swi_pickle_global(swi_unpickler *u, const char *module, const char *name);

/* Makes the value that a call is known to give, or else a placeholder. */
sw_node *swi_pickle_call(swi_unpickler *u, const sw_node *function, sw_node *arguments);

/* Gives a placeholder its state, or an ordered dict its attributes. */
bool swi_pickle_build(swi_unpickler *u, sw_node *object, sw_node *state);

/* ---- Storages and tensors: pickle_tensors.c ---- */

/* These are calls of functions in torch._utils. The last parameter is as in pickle_calls.c. */
sw_node *swi_rebuild_tensor(swi_unpickler *u, const sw_node *arguments, int has_dtype);
sw_node *swi_rebuild_meta(swi_unpickler *u, const sw_node *arguments, int unused);
sw_node *swi_rebuild_from_host(swi_unpickler *u, const sw_node *arguments, int unused);

/* This is torch.storage._load_from_bytes. It is in legacy.c. */
sw_node *swi_storage_from_bytes(swi_unpickler *u, const sw_node *arguments, int unused);

/* Makes the storage that a persistent id names, as a tensor of one dim. */
sw_node *swi_pickle_persistent(swi_unpickler *u, const sw_node *id);

/* Returns a name such as "torch.FloatStorage", or NULL for a dtype that has only untyped storages.
 */
const char *swi_storage_class(sw_dtype dtype);

/* ---- pickle_numpy.c ---- */

/* Turns the placeholder of a call into a number or a tensor, once it is a whole NumPy scalar or
 * array of numbers, and into its items if it is an array of containers or arrays. It leaves any
 * other as it is, and fails only if memory runs out. */
bool swi_pickle_numpy(swi_unpickler *u, sw_node *object);

/* Says whether a node is the placeholder of a NumPy array. */
bool swi_is_pickled_array(const sw_node *node);

/* ---- pickle_modules.c ---- */

/* Says whether a node, which may be NULL, is the dict of an nn.Module's attributes. */
bool swi_is_module_state(const sw_node *state);

/* Gives the placeholder of a module an empty state_dict as its state. */
bool swi_pickle_module(swi_unpickler *u, sw_node *object, const sw_node *state);

/* Fills those, once the pickle has ended. */
bool swi_fill_state_dicts(swi_unpickler *u);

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
