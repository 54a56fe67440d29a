/* The inside of an sw_file, which every format's reader fills and every writer takes.
 *
 * The contents are nodes. A tensor's node has an entry, which is a layout over a payload: the bytes
 * of one storage in the file. All of these live in the file's arena. */
#ifndef SWI_IO_FILE_H
#define SWI_IO_FILE_H

#include <stridewise/files.h>

#include "base/arena.h"
#include "base/hash_map.h"
#include "base/json_writer.h"
#include "io/member_reader.h"

enum {
    SWI_MOST_TENSORS = 1000000,
    SWI_MOST_NESTING = 200,
    SWI_MOST_CONTENTS = INT32_MAX /* bytes of the arena */
};

enum {
    SWI_CONJUGATE = 1,
    SWI_NEGATE = 2
};

typedef struct swi_payload {
    sw_file *owner;
    swi_input *input; /* the owner's own, its spill, or bytes in its arena */
    swi_member member;
    int64_t skip;          /* the bytes of the member that come before it */
    int64_t nbytes;        /* once it is loaded */
    sw_dtype dtype;        /* once it is loaded */
    sw_dtype stored_dtype; /* If this differs, loading converts the values. */
    bool is_swapped;       /* the byte order is not this machine's */
    bool is_absent;        /* a meta tensor was saved */
    unsigned flips;        /* SWI_CONJUGATE and SWI_NEGATE, to be applied on loading */
    /* The same bytes read as another dtype, converted or with flips are a payload of their own. */
    struct swi_payload *origin, *next_variant;
    int64_t users;      /* how many named tensors lie over it */
    sw_storage *shared; /* once it is loaded, if there are several users */
    struct swi_payload *next_shared;
} swi_payload;

typedef struct swi_entry {
    swi_payload *payload; /* NULL in new contents, which have a tensor instead */
    sw_tensor *tensor;
    struct swi_entry *next_held;     /* among those with a tensor to release */
    struct swi_placement *placement; /* during a save in PyTorch's format */
    sw_dtype dtype;
    int rank;
    bool is_ndarray;
    /* The file's name for a dtype that Stridewise lacks, or NULL. Such a tensor is only listed, and
     * `dtype` is a stand-in of the same size, unless the elements are packed. */
    const char *foreign;
    bool is_packed; /* The elements fill the payload, and may be smaller than bytes. */
    int64_t offset;
    int64_t *dims; /* the shape, then the strides */
} swi_entry;

/* Where the bytes of a long string lie. */
typedef struct swi_extent {
    swi_input *input;
    swi_member member;
    struct swi_extent *decoded; /* the same string taken as SWI_AS_CHARACTERS, once it has been */
} swi_extent;

struct sw_node {
    sw_node_kind kind;
    uint32_t visit; /* The search for tensors of this number need not enter it again. */
    union {
        sw_node *attributes; /* of an ordered dict */
        sw_scalar number;
        swi_entry *entry;
        struct {
            const char *text;
            size_t length;
        };
    };
    sw_node **items;
    uint32_t count, capacity;
    int64_t memo; /* its number in the memo of torch/pickle_writer.c */
    /* Each of these is for other kinds of node, and is usually NULL. */
    union {
        swi_extent *unread; /* of a string or bytes, which is empty until swi_node_read */
        swi_entry *foreign; /* of a placeholder for a tensor */
        const char *module; /* of an ordered dict: the class whose state_dict it is */
    };
};

typedef struct swi_named_tensor {
    const char *name;
    swi_entry *entry;
} swi_named_tensor;

struct sw_file {
    const char *path, *format; /* NULL in new contents */
    sw_load_mode mode;
    sw_node *root, *metadata;
    swi_named_tensor *tensors;
    size_t count, capacity;
    size_t foreign_count; /* Tensors of foreign dtypes follow the first `count`. */
    const char *module;   /* the class of the first whole nn.Module, or NULL */
    bool has_free_tensor; /* There is one that is neither in a module nor a NumPy array. */
    swi_hash_map by_name; /* filled at its first use */
    sw_node warnings;
    const char *omission; /* the first warning that a part of the file is left out, or NULL */
    /* These count the NumPy arrays that stay placeholders, and name the first. */
    int64_t opaque_count;
    const char *opaque_name;
    uint32_t walks;          /* how many searches for tensors there have been */
    const char *plain_value; /* in new contents, the name of the first that is no tensor */
    bool has_nul_name, is_over_budget;
    bool is_incomplete, is_misused; /* An sw_file_add call ran out of memory, or was wrong. */
    int64_t budget;                 /* the bytes that the arena may still give out */
    int64_t item_count, payload_bytes, memo_count;
    swi_payload *first_shared;
    swi_entry *first_held;
    sw_file *next_shard; /* the chain starts at the index, which owns them */
    swi_input input;
    swi_input spill;    /* a scratch file for long strings that had to be unpacked */
    int64_t held_bytes; /* of such strings that are in the arena instead */
    swi_arena arena;
};

static inline sw_dims swi_entry_shape(const swi_entry *entry) {
    return sw_dims_of(entry->dims, (size_t)entry->rank);
}

static inline bool swi_has_text(sw_node_kind kind) {
    return kind >= SW_NODE_STRING && kind <= SW_NODE_DEVICE;
}

static inline bool swi_is_container(sw_node_kind kind) {
    return kind >= SW_NODE_LIST && kind <= SW_NODE_COUNTER;
}

static inline bool swi_is_dict(sw_node_kind kind) {
    return kind >= SW_NODE_DICT && kind <= SW_NODE_COUNTER;
}

/* Returns the entry of a tensor, whatever its dtype, or NULL for any other node. */
static inline swi_entry *swi_node_entry(const sw_node *node) {
    if (node->kind == SW_NODE_TENSOR)
        return node->entry;
    return node->kind == SW_NODE_PLACEHOLDER ? node->foreign : NULL;
}

static inline size_t swi_listed_count(const sw_file *file) {
    return file->count + file->foreign_count;
}

/* The functions that make something return NULL, or false, when memory or the file's budget runs
 * out. Given such a NULL as an argument, they fail in the same way. */

void *swi_file_allocate(sw_file *file, size_t count, size_t size);
char *swi_file_copy_text(sw_file *file, const char *text, size_t length);

sw_node *swi_node_new(sw_file *file, sw_node_kind kind);
sw_node *swi_node_of_number(sw_file *file, sw_scalar number);
sw_node *swi_node_of_entry(sw_file *file, swi_entry *entry);
sw_node *swi_node_of_string(sw_file *file, const char *string);

/* `text` must live as long as the file, and have a NUL byte after it. */
sw_node *swi_node_over_text(sw_file *file, sw_node_kind kind, const char *text, size_t length);

bool swi_node_append(sw_file *file, sw_node *container, sw_node *const *items, size_t count);
bool swi_node_put(sw_file *file, sw_node *dict, sw_node *key, sw_node *value);

/* Fetches the text of a string that was left unread. It does nothing to any other node. */
bool swi_node_read(swi_io_context *io, sw_file *file, sw_node *node);

/* Names the limit, if it was the file's budget that ran out. Returns false. */
bool swi_explain_budget(swi_io_context *io, const sw_file *file);

/* Adds a warning, and frees `text`. */
bool swi_file_warn(sw_file *file, swi_text *text);

/* The same for a part of the file that no conversion would keep. */
bool swi_file_omit(sw_file *file, swi_text *text);

/* Makes a payload of all the member's bytes. */
swi_payload *swi_payload_new(sw_file *file, const swi_member *member, sw_dtype dtype);

swi_entry *swi_entry_new(sw_file *file, swi_payload *payload, const sw_layout *layout);
bool swi_entry_set_layout(sw_file *file, swi_entry *entry, const sw_layout *layout);
void swi_entry_layout(const swi_entry *entry, sw_layout *layout);

/* These say whether a node, which may be NULL, is that string, and whether it is an integer. */
bool swi_node_is(const sw_node *node, const char *string);
bool swi_node_integer(const sw_node *node, int64_t *integer);

/* Returns the value of a string key, or NULL. */
sw_node *swi_node_get(const sw_node *dict, const char *key);

/* Reads a list or tuple of at most SW_MAX_DIMS integers that are not negative. */
bool swi_node_dims(const sw_node *node, int64_t *values, sw_dims *dims);

/* Writes a dict of strings as an object, which is empty if the dict is NULL. */
void swi_metadata_json(swi_json *json, const char *key, const sw_node *metadata);

/* ---- Loading a payload: load_storage.c. The context must name the payload's owner. ---- */

enum {
    SWI_MOST_HELD = 64 << 20
};

/* Reads a payload in order, a piece at a time. It may not be moved while it is open. */
typedef struct swi_payload_reader {
    const swi_payload *payload;
    int64_t position; /* the end of the last read */
    swi_member_reader member;
} swi_payload_reader;

void swi_payload_open(swi_payload_reader *reader, swi_io_context *io, const swi_payload *payload);

/* Reads whole elements as loading would give them. `offset` may not be before the position. */
bool swi_payload_read(swi_payload_reader *reader, int64_t offset, void *data, int64_t nbytes);

/* Verifies the checksum if all has succeeded, and in any case frees the reader. */
bool swi_payload_close(swi_payload_reader *reader, bool succeeded);

/* Reads, maps or leaves out the bytes, as `mode` says. Mapped bytes are not verified. */
sw_storage *swi_payload_load(swi_io_context *io, const swi_payload *payload, sw_load_mode mode);

/* Loads a payload that is to be converted. It verifies the checksum, and takes at most
 * SWI_MOST_HELD bytes of heap: a larger payload is unpacked into a scratch file, and that is
 * mapped. The input never is, since another program could cut it. */
sw_storage *swi_payload_load_frugally(swi_io_context *io, const swi_payload *payload);

#endif
