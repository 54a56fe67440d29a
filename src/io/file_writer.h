/* What every format's writer works with: the tensors to save, and a buffered output. */
#ifndef SWI_IO_FILE_WRITER_H
#define SWI_IO_FILE_WRITER_H

#include "io/file.h"
#include "io/losses.h"
#include "io/output_file.h"

typedef struct swi_saved_tensor {
    const char *name;
    swi_entry *entry;
    sw_storage *pinned; /* NULL if the values are in a payload */
    sw_dtype dtype;     /* as it is to be written */
    int64_t nbytes;
    size_t position; /* in the file's listing */
    swi_losses losses;
} swi_saved_tensor;

typedef struct swi_file_writer {
    swi_io_context io;
    sw_file *file;
    sw_save_options options;
    swi_saved_tensor *tensors;
    size_t count;
    swi_hash_map names; /* Its keys are their names, in a format that goes by those. */
    int64_t total;      /* bytes of values; with the headers it fits int64_t easily */
    int64_t position;   /* the bytes written so far */
    bool is_summing;    /* What is written goes into `crc`. */
    bool is_rehearsing; /* It goes nowhere else. */
    uint32_t crc;

    /* Only file_writer.c and write_tensor.c use the rest. */
    int64_t done, reported;    /* bytes of values, for the progress callback */
    int64_t loaded_bytes;      /* of payloads, since the block cache was last emptied */
    const swi_payload *loaded; /* the last one that was needed */
    sw_storage *storage;       /* its bytes */
    char *buffer;
    int64_t buffered;
    swi_output *output; /* once it is open */
} swi_file_writer;

/* Opens the output. Until then, a failure has touched no file. */
bool swi_write_begin(swi_file_writer *writer);

/* Appends bytes to the output. The second also frees the text. */
bool swi_write_bytes(swi_file_writer *writer, const void *bytes, int64_t count);
bool swi_write_text(swi_file_writer *writer, swi_text *text);

/* Says whether the next `count` bytes can still be changed once they have all been appended. */
bool swi_can_patch(const swi_file_writer *writer, int64_t count);

/* Changes bytes that were appended in one call. swi_can_patch must have allowed it. */
bool swi_write_patch(swi_file_writer *writer, int64_t position, const void *bytes, int64_t count);

/* Appends the bytes of values, which count as progress. */
bool swi_write_values(swi_file_writer *writer, const void *bytes, int64_t count);

/* Appends the elements of `layout`, which is a view of the tensor, in row-major order, and counts
 * those that its new dtype loses. This one is in write_tensor.c. */
bool swi_write_tensor(swi_file_writer *writer, swi_saved_tensor *tensor, const sw_layout *layout);

/* Fails unless the string, which is a `noun` such as "name", is UTF-8. */
bool swi_check_utf8(swi_file_writer *writer, const char *noun, const char *string);

/* Puts the file in place if all has succeeded, and else discards whatever has been begun. */
bool swi_write_finish(swi_file_writer *writer, bool succeeded);

#endif
