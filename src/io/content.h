/* Recognising a file by its first bytes. */
#ifndef SWI_IO_CONTENT_H
#define SWI_IO_CONTENT_H

#include <stddef.h>

typedef enum swi_content {
    SWI_CONTENT_NPY,
    SWI_CONTENT_ZIP,
    SWI_CONTENT_SAFETENSORS,
    SWI_CONTENT_LEGACY_TORCH,
    SWI_CONTENT_JSON, /* perhaps the index of a sharded model */
    SWI_CONTENT_EMPTY,
    SWI_CONTENT_STUB, /* too short to be anything */
    SWI_CONTENT_ZEROS,
    SWI_CONTENT_LFS_POINTER,
    SWI_CONTENT_HTML,
    SWI_CONTENT_TEXT,
    SWI_CONTENT_PICKLE,
    SWI_CONTENT_GZIP,
    SWI_CONTENT_HDF5,
    SWI_CONTENT_GGUF,
    SWI_CONTENT_TAR,
    SWI_CONTENT_UNKNOWN
} swi_content;

swi_content swi_recognise(const unsigned char *head, size_t count);

/* Why such content is not loaded, and what to do; NULL for a format that is. */
const char *swi_content_objection(swi_content content);

#endif
