/* Zip archives, zip64 included, as NumPy and PyTorch use them. */
#ifndef SWI_IO_ZIP_ZIP_H
#define SWI_IO_ZIP_ZIP_H

#include "io/file.h"

enum {
    SWI_ZIP_MOST_DIRECTORY = 256 << 20 /* bytes */
};

typedef struct swi_zip {
    swi_member *members; /* in the file's arena */
    size_t count;
} swi_zip;

/* Reads the directory. Every member then lies within the input, and within the limits. */
bool swi_zip_read(swi_io_context *io, sw_file *file, swi_zip *zip);

#endif
