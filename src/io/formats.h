/* Each format's reader and writer. A reader fills the file's contents from its input, and lists the
 * tensors. A writer calls swi_write_begin, and then writes the bytes. */
#ifndef SWI_IO_FORMATS_H
#define SWI_IO_FORMATS_H

#include "io/file_writer.h"
#include "io/zip/zip.h"

bool swi_npy_read(swi_io_context *io, sw_file *file);
bool swi_npz_read(swi_io_context *io, sw_file *file, const swi_zip *zip);
bool swi_safetensors_read(swi_io_context *io, sw_file *file);
bool swi_legacy_torch_read(swi_io_context *io, sw_file *file);
bool swi_plain_pickle_read(swi_io_context *io, sw_file *file);
bool swi_shards_read(swi_io_context *io, sw_file *file);

/* Says whether torch.save wrote a zip archive, even one that has lost its pickle. */
bool swi_is_torch_archive(const swi_zip *zip);
bool swi_torch_read(swi_io_context *io, sw_file *file, const swi_zip *zip);

/* Reads the pickle of a NumPy array of objects, which starts `skip` bytes into the member. It sets
 * `*contents` to the objects, or to NULL if there is no tensor among them. */
bool swi_pickled_objects_read(swi_io_context *io, sw_file *file, const swi_member *member,
                              int64_t skip, sw_node **contents);

/* Lowers the file's budget to what pickles of so many bytes in all may take. */
void swi_limit_pickle_memory(sw_file *file, int64_t pickle_bytes);

/* This is sw_file_open_at, which can also refuse an index, as a shard must not be one. */
sw_error *swi_open_path(const sw_site *site, const char *path, sw_load_mode mode, bool may_be_index,
                        sw_file **out);

/* Fails if the file has tensors, but all are of dtypes that Stridewise lacks. */
bool swi_check_any_dtype(swi_io_context *io, const sw_file *file);

bool swi_npy_write(swi_file_writer *writer);
bool swi_npz_write(swi_file_writer *writer);
bool swi_safetensors_write(swi_file_writer *writer);
bool swi_torch_write(swi_file_writer *writer);

bool swi_safetensors_has_dtype(sw_dtype dtype);

/* ---- Naming tensors: tensor_names.c ---- */

/* Fills `tensors`. It also holds the contents to the limits, so that whoever walks them afterwards,
 * and remembers the nodes that they have seen, needs bounded time and stack. */
bool swi_list_tensors(swi_io_context *io, sw_file *file);

/* Says that a tensor has a dtype that Stridewise lacks. */
void swi_text_foreign(swi_text *text, const char *name, const swi_entry *entry);

/* Sets `*entry` to the first tensor of that name, which may be foreign, or NULL. Returns false if
 * memory runs out. */
bool swi_find_tensor(sw_file *file, const char *name, swi_entry **entry);

/* ---- Recognising a file by its first bytes: file_type.c ---- */

typedef enum swi_file_type {
    SWI_FILE_NPY,
    SWI_FILE_ZIP,
    SWI_FILE_SAFETENSORS,
    SWI_FILE_LEGACY_TORCH,
    SWI_FILE_PICKLE,
    SWI_FILE_JSON, /* perhaps the index of a sharded model */
    SWI_FILE_OTHER
} swi_file_type;

/* `head` is the first `count` bytes of the file. */
swi_file_type swi_detect_file_type(const unsigned char *head, size_t count);

/* Says what a file of the type SWI_FILE_OTHER seems to be, and what to do with it. */
const char *swi_file_type_refusal(const unsigned char *head, size_t count);

/* ---- Reading JSON, which is all that is asked of Jansson: safetensors/json_reader.c ---- */

enum {
    SWI_MOST_JSON = 100000000 /* bytes; safetensors' own limit */
};

/* Fails if the JSON has more values than the limit allows, or is nested too deeply. */
bool swi_check_json_values(swi_io_context *io, const char *text, int64_t count);

/* Reads the JSON object at `start` in the file's input as nodes. Keys may not repeat. */
sw_node *swi_read_json(swi_io_context *io, sw_file *file, int64_t start, int64_t count);

#endif
