/* Writing a zip archive of stored members, whose bytes start at multiples of 64. */
#ifndef SWI_IO_ZIP_WRITER_H
#define SWI_IO_ZIP_WRITER_H

#include "io/file_writer.h"

enum {
    SWI_ZIP_LONGEST_NAME = UINT16_MAX
};

/* Start from {.writer = ...}. */
typedef struct swi_zip_writer {
    swi_file_writer *writer;
    swi_text directory, name;
    int64_t count;
} swi_zip_writer;

/* A member holds the bytes, and then all the tensor's elements as the layout gives them. Either
 * part may be left out. */
typedef struct swi_zip_content {
    const char *bytes;
    int64_t count;
    swi_saved_tensor *tensor;
    const sw_layout *layout;
} swi_zip_content;

/* Writes a member. Its name is `stem` followed by `suffix`, and must be UTF-8 and not too long. */
bool swi_zip_add(swi_zip_writer *zip, const char *stem, const char *suffix,
                 const swi_zip_content *content);

/* Writes the directory if all has succeeded, and in any case frees the writer. */
bool swi_zip_finish(swi_zip_writer *zip, bool succeeded);

#endif
