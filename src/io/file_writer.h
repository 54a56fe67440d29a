/* What every format's writer works with: the tensors to save, and a buffered output. */
#ifndef SWI_IO_FILE_WRITER_H
#define SWI_IO_FILE_WRITER_H

#include "io/file.h"
#include "io/output_file.h"

typedef struct swi_saved_tensor {
    const char *name;
    swi_entry *entry;
    sw_storage *pinned; /* NULL if the values are in a payload */
    sw_dtype dtype;     /* as it is to be written */
    int64_t nbytes;
    size_t position; /* in the file's listing */
} swi_saved_tensor;

typedef struct swi_file_writer {
    swi_io_context io;
    sw_file *file;
    sw_save_options options;
    swi_saved_tensor *tensors;
    size_t count;
    int64_t total;    /* bytes of values; with the headers it fits int64_t easily */
    int64_t position; /* the bytes written so far */
    bool is_summing;  /* What is written goes into `crc`. */
    uint32_t crc;

    /* Only file_writer.c uses the rest. */
    int64_t done, reported;    /* bytes of values, for the progress callback */
    int64_t loaded_bytes;      /* of payloads, since the block cache was last emptied */
    const swi_payload *loaded; /* the last one that was needed */
    sw_storage *storage;       /* its bytes */
    char *buffer;
    int64_t buffered;
    bool is_open;
    swi_output output;
} swi_file_writer;

/* Opens the output. Until then, a failure has touched no file. */
bool swi_write_begin(swi_file_writer *writer);

/* Appends bytes to the output. The second also frees the text. */
bool swi_write_bytes(swi_file_writer *writer, const void *bytes, int64_t count);
bool swi_write_text(swi_file_writer *writer, swi_text *text);

/* Appends the elements of `layout`, which is a view of the tensor, in row-major order. */
bool swi_write_tensor(swi_file_writer *writer, const swi_saved_tensor *tensor,
                      const sw_layout *layout);

/* Puts the file in place if all has succeeded, and else discards whatever has been begun. */
bool swi_write_finish(swi_file_writer *writer, bool succeeded);

#endif
