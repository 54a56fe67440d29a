/* Reading and writing tensor files: .npy, .npz, .safetensors and those of torch.save.
 *
 * A file is known by its content, whatever its name, and nothing in it is ever run. Writing to a
 * loaded tensor never changes the file. */
#ifndef STRIDEWISE_FILES_H
#define STRIDEWISE_FILES_H

#include <stridewise/tensor.h>

/* A mapped tensor opens at once whatever its size, but depends on the file: if another program
 * rewrites that in place the values change, and if it shortens it the process dies of SIGBUS. */
typedef enum sw_load_mode {
    SW_LOAD_READ, /* read the values into memory, and verify any checksum */
    SW_LOAD_MAP,  /* map the values, unless compression, byte order or alignment forbids that */
    SW_LOAD_META  /* read only the layout, and give a meta tensor */
} sw_load_mode;

/* ---- One tensor ---- */

/* Reads a file that holds exactly one tensor into memory. */
SW_API sw_tensor *sw_load_at(const sw_site *site, const char *path);

/* sw_load in the given mode. */
SW_API sw_tensor *sw_load_with_at(const sw_site *site, const char *path, sw_load_mode mode);

/* Writes a tensor of any layout, as sw_file_save would. */
SW_API SW_MUST_USE sw_error *sw_save_at(const sw_site *site, const sw_tensor *tensor,
                                        const char *path);

/* ---- Files of many tensors ---- */

/* What a file holds, or is to hold. One thread may use it at a time. The strings and nodes that it
 * lends last until it is released, and the tensors that it gives outlive it. */
typedef struct sw_file sw_file;

/* Reads and checks a file's table of contents, but no values. The index of a sharded model opens
 * its shards. `*file` is NULL after a failure. */
SW_API SW_MUST_USE sw_error *sw_file_open_at(const sw_site *site, const char *path,
                                             sw_load_mode mode, sw_file **file);

/* sw_file_open for a file in memory, which is borrowed until the release, and never mapped. */
SW_API SW_MUST_USE sw_error *sw_file_open_bytes_at(const sw_site *site, const void *bytes,
                                                   size_t count, sw_load_mode mode, sw_file **file);

/* Closes the file. */
SW_API void sw_file_release(sw_file *file);

/* How many tensors an opened file holds. */
SW_API size_t sw_file_count(const sw_file *file);

/* The name of the tensor numbered `index` in the file's order, or NULL past the last. A name is the
 * keys and positions that lead to the tensor, joined by dots, and "" if the file is just that
 * tensor. */
SW_API const char *sw_file_name(const sw_file *file, size_t index);

/* Loads the first tensor of that name, or for NULL the only one. Tensors that share a storage in
 * the file share one in memory, which the file keeps until it is released. */
SW_API sw_tensor *sw_file_load_at(const sw_site *site, sw_file *file, const char *name);

/* What was skipped, such as an array of strings, and why. A save adds to these if it leaves out
 * an array, or its `dtype` does not hold some values. NULL past the last. */
SW_API const char *sw_file_warning(const sw_file *file, size_t index);

/* Lists the tensors of an opened file and their totals, with an audit of shared storages, strides
 * and unused bytes. It reads no values. Free the result with sw_free. */
SW_API char *sw_file_text(const sw_file *file);

/* What sw_file_text lists, as one JSON object. Free the result with sw_free. */
SW_API char *sw_file_json(const sw_file *file);

/* ---- Nested contents ---- */

/* A value in a file. A node may be reached twice, and even from within itself. */
typedef struct sw_node sw_node;

/* Later releases may add kinds. */
typedef enum sw_node_kind {
    SW_NODE_NONE,
    SW_NODE_NUMBER,
    SW_NODE_TENSOR, /* has the text "numpy.ndarray" if a checkpoint holds it as one */
    /* These have text. */
    SW_NODE_STRING,
    SW_NODE_BYTES,
    SW_NODE_BYTEARRAY,
    SW_NODE_BIG_INTEGER, /* past int64_t: two's complement, the lowest byte first */
    SW_NODE_DTYPE,       /* "float32" */
    SW_NODE_DEVICE,      /* "cuda:0" */
    /* These have items. Those of the last three are keys and values in turn. */
    SW_NODE_LIST,
    SW_NODE_TUPLE,
    SW_NODE_SIZE,
    SW_NODE_SET,
    SW_NODE_DICT,
    SW_NODE_ORDERED_DICT,
    SW_NODE_COUNTER,
    /* Stands for a Python object that was not made. Its text is a name such as
     * "argparse.Namespace". Its items, as far as it has them, are its arguments and its state. A
     * pickled module's state is its state_dict. A tensor of a dtype that Stridewise lacks is a
     * placeholder with that dtype's name. */
    SW_NODE_PLACEHOLDER
} sw_node_kind;

/* The value that the file holds as a whole. */
SW_API const sw_node *sw_file_root(const sw_file *file);

/* Fails if the root is of no use as a whole: its only tensors are inside pickled modules, or of
 * dtypes that Stridewise lacks. Such a file can still be listed, and those of its tensors that
 * have a name in sw_file_name can be loaded and converted. */
SW_API SW_MUST_USE sw_error *sw_file_check_root_at(const sw_site *site, const sw_file *file);

/* The dict of strings that a safetensors file may have, or NULL. */
SW_API const sw_node *sw_file_metadata(const sw_file *file);

/* The node's kind. NULL counts as a node of SW_NODE_NONE, here and below. */
SW_API sw_node_kind sw_node_kind_of(const sw_node *node);

/* The value of a SW_NODE_NUMBER, or 0 for another node. */
SW_API sw_scalar sw_node_number(const sw_node *node);

/* The node's text, or NULL if it has none. Text ends with a NUL byte, but may hold others, so
 * `*length` is set to its length. `length` may be NULL. */
SW_API const char *sw_node_text(const sw_node *node, size_t *length);

/* How many items the node has, or 0 if it is no container. */
SW_API size_t sw_node_count(const sw_node *node);

/* The item numbered `index`, or NULL past the last. */
SW_API const sw_node *sw_node_item(const sw_node *node, size_t index);

/* The dict of an ordered dict's attributes, such as the _metadata of a state_dict, or NULL. */
SW_API const sw_node *sw_node_attributes(const sw_node *node);

/* sw_file_load, for a node of this file. */
SW_API sw_tensor *sw_file_load_node_at(const sw_site *site, sw_file *file, const sw_node *node);

/* ---- Saving ---- */

/* Empty contents, or NULL when memory runs out. The seven functions after it take that NULL. They
 * remember running out of memory or being misused, and sw_file_save reports it. */
SW_API sw_file *sw_file_new(void);

/* Adds None or an empty container to `parent`, and returns it. Here and in the next three
 * functions, a NULL `parent` makes the item the root. */
SW_API sw_node *sw_file_add(sw_file *file, sw_node *parent, sw_node_kind kind);

/* Adds a number to `parent`. */
SW_API void sw_file_add_number(sw_file *file, sw_node *parent, sw_scalar number);

/* Adds a node of a kind that has text to `parent`. The text is copied. */
SW_API void sw_file_add_text(sw_file *file, sw_node *parent, sw_node_kind kind, const char *text,
                             size_t length);

/* Adds a tensor to `parent`, and retains it. */
SW_API void sw_file_add_tensor(sw_file *file, sw_node *parent, const sw_tensor *tensor);

/* Adds a node that this file already has to `parent` once more, even if it holds `parent`. In "pt"
 * it is saved once, and loads as one object. sw_node_item gives the nodes that have been added. */
SW_API void sw_file_add_again(sw_file *file, sw_node *parent, const sw_node *node);

/* Gives an ordered dict an empty dict of attributes, and returns that. Only "pt" keeps them. */
SW_API sw_node *sw_file_add_attributes(sw_file *file, sw_node *parent);

/* Adds a copy of a key and its value to the metadata, for which only safetensors has a place. */
SW_API void sw_file_add_metadata(sw_file *file, const char *key, const char *value);

/* Start from SW_SAVE_DEFAULTS. The callbacks run on the caller's thread, and return 0 to go on or
 * an errno to fail with. */
typedef struct sw_save_options {
    size_t struct_size;
    const char *format; /* "npy", "npz", "safetensors" or "pt"; NULL goes by the extension */
    const char *only;   /* a shell pattern: just the tensors whose names match are saved */
    /* A dtype to convert to, or SW_OMITTED. A floating one leaves integer, bool and complex tensors
     * as they are, unless there is just one tensor. */
    int64_t dtype;
    int (*progress)(void *context, int64_t bytes_done, int64_t bytes_in_all);
    /* If set, this takes the bytes, and the path is only a name. */
    int (*write)(void *context, const void *bytes, int64_t count);
    void *context;
} sw_save_options;

#define SW_SAVE_DEFAULTS                                                                           \
    { sizeof(sw_save_options), NULL, NULL, SW_OMITTED, NULL, NULL, NULL }

/* Writes new contents, or converts an opened file, a piece at a time, as sw_write_file would. It
 * refuses what could not be loaded again. `options` may be NULL.
 *
 * Only "pt" keeps nesting and plain values. The others take tensors by their dotted names: other
 * values are left out of an opened file, and are an error in new contents. */
SW_API SW_MUST_USE sw_error *sw_file_save_at(const sw_site *site, sw_file *file, const char *path,
                                             const sw_save_options *options);

/* Writes any bytes, such as a report or a picture. A regular file appears whole or not at all, and
 * keeps the permissions of an old one. A pipe, a device, and a descriptor such as /dev/stdout or
 * /dev/fd/3 are written through, after `stdout` has been flushed. */
SW_API SW_MUST_USE sw_error *sw_write_file_at(const sw_site *site, const char *path,
                                              const void *bytes, size_t count);

#define sw_load(...) sw_load_at(SW_HERE, __VA_ARGS__)
#define sw_load_with(...) sw_load_with_at(SW_HERE, __VA_ARGS__)
#define sw_save(...) sw_save_at(SW_HERE, __VA_ARGS__)
#define sw_file_open(...) sw_file_open_at(SW_HERE, __VA_ARGS__)
#define sw_file_open_bytes(...) sw_file_open_bytes_at(SW_HERE, __VA_ARGS__)
#define sw_file_load(...) sw_file_load_at(SW_HERE, __VA_ARGS__)
#define sw_file_check_root(...) sw_file_check_root_at(SW_HERE, __VA_ARGS__)
#define sw_file_load_node(...) sw_file_load_node_at(SW_HERE, __VA_ARGS__)
#define sw_file_save(...) sw_file_save_at(SW_HERE, __VA_ARGS__)
#define sw_write_file(...) sw_write_file_at(SW_HERE, __VA_ARGS__)

#endif
