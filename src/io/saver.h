/* What every format's writer works with: the tensors to save, and a buffered output. */
#ifndef SWI_IO_SAVER_H
#define SWI_IO_SAVER_H

#include "io/file.h"
#include "io/output.h"

typedef struct swi_saved {
    const char *name;
    swi_entry *entry;
    sw_storage *pinned; /* NULL if the values are in a payload */
    sw_dtype dtype;     /* as it is to be written */
    int64_t nbytes;
    size_t position; /* in the file's listing */
} swi_saved;

typedef struct swi_saver {
    swi_subject subject;
    sw_file *file;
    sw_save_options options;
    swi_saved *tensors;
    size_t count;
    int64_t total; /* bytes of values; with the headers it fits int64_t easily */
    int64_t position;
    bool is_summing; /* what is put goes into `crc` */
    uint32_t crc;

    int64_t done, reported, loaded_bytes;
    const swi_payload *loaded; /* the last one that was needed */
    sw_storage *storage;       /* its bytes */
    char *buffer;
    int64_t buffered;
    bool is_open;
    swi_output output;
} swi_saver;

/* Opens the output. Until then, a failure has touched no file. */
bool swi_saver_begin(swi_saver *saver);

bool swi_saver_put(swi_saver *saver, const void *bytes, int64_t count);

/* Also frees the text. */
bool swi_saver_put_text(swi_saver *saver, swi_text *text);

/* Puts the elements of `layout`, which is a view of the tensor, in row-major order. */
bool swi_saver_put_tensor(swi_saver *saver, const swi_saved *tensor, const sw_layout *layout);

/* Puts the file in place if all has succeeded, and else discards it. It may not have begun. */
bool swi_saver_finish(swi_saver *saver, bool succeeded);

#endif
