/* Zip archives, zip64 included, as NumPy and PyTorch use them. */
#ifndef SWI_IO_ZIP_ZIP_H
#define SWI_IO_ZIP_ZIP_H

#include "io/file_writer.h"

enum {
    SWI_ZIP_MOST_DIRECTORY = 256 << 20 /* bytes */
};

typedef struct swi_zip {
    swi_member *members; /* in the file's arena */
    size_t count;
} swi_zip;

/* Reads the directory. Every member then lies within the input, and within the limits. */
bool swi_zip_read(swi_io_context *io, sw_file *file, swi_zip *zip);

/* Writes stored members whose bytes start at multiples of 64, without ever seeking. Start from
 * {.writer = ...}. Between the beginning and the end of a member, write exactly its bytes. */
typedef struct swi_zip_writer {
    swi_file_writer *writer;
    swi_text directory, name;
    int64_t count, header_start, size;
} swi_zip_writer;

/* The name is `stem` followed by `suffix`. */
bool swi_zip_begin_member(swi_zip_writer *zip, const char *stem, const char *suffix, int64_t size);
bool swi_zip_end_member(swi_zip_writer *zip);

/* Writes the directory if all has succeeded, and in any case frees the writer. */
bool swi_zip_finish(swi_zip_writer *zip, bool succeeded);

#endif
