/* Reading JSON: all that is asked of Jansson. */
#ifndef SWI_IO_SAFETENSORS_JSON_READER_H
#define SWI_IO_SAFETENSORS_JSON_READER_H

#include "io/file.h"

enum {
    SWI_MOST_JSON = 100000000 /* bytes; safetensors' own limit */
};

/* Reads the JSON object at `start` in the file's input as nodes. Keys may not repeat. */
sw_node *swi_read_json(swi_io_context *io, sw_file *file, int64_t start, int64_t count);

#endif
