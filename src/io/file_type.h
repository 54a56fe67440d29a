/* Recognising a file by its first bytes. */
#ifndef SWI_IO_FILE_TYPE_H
#define SWI_IO_FILE_TYPE_H

#include <stddef.h>

typedef enum swi_file_type {
    SWI_FILE_NPY,
    SWI_FILE_ZIP,
    SWI_FILE_SAFETENSORS,
    SWI_FILE_LEGACY_TORCH,
    SWI_FILE_JSON, /* perhaps the index of a sharded model */
    SWI_FILE_EMPTY,
    SWI_FILE_STUB, /* too short to be anything */
    SWI_FILE_ZEROS,
    SWI_FILE_LFS_POINTER,
    SWI_FILE_HTML,
    SWI_FILE_TEXT,
    SWI_FILE_PICKLE,
    SWI_FILE_GZIP,
    SWI_FILE_HDF5,
    SWI_FILE_GGUF,
    SWI_FILE_TAR,
    SWI_FILE_UNKNOWN
} swi_file_type;

/* `head` is the first `count` bytes of the file. */
swi_file_type swi_detect_file_type(const unsigned char *head, size_t count);

/* Says why such a file is not loaded, and what to do. Returns NULL for a type that is loaded. */
const char *swi_file_type_refusal(swi_file_type type);

#endif
