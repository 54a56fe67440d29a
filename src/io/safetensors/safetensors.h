/* What the reader and the writer of safetensors share. */
#ifndef SWI_IO_SAFETENSORS_SAFETENSORS_H
#define SWI_IO_SAFETENSORS_SAFETENSORS_H

#include <stridewise/tensor.h>

#define SWI_METADATA_KEY "__metadata__"

enum {
    SWI_SAFETENSORS_PREFIX = 8 /* the bytes that hold the header's length */
};

/* Returns a name such as "F32", or NULL if the format lacks the dtype. */
const char *swi_safetensors_dtype_name(sw_dtype dtype);

#endif
