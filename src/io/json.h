/* Reading JSON: all that is asked of Jansson. */
#ifndef SWI_IO_JSON_H
#define SWI_IO_JSON_H

#include "io/file.h"

enum {
    SWI_MOST_JSON = 100000000 /* bytes; safetensors' own limit */
};

/* The JSON object that lies at `start` in the file's input, as nodes. Keys may not repeat. */
sw_node *swi_json_read(swi_subject *subject, sw_file *file, int64_t start, int64_t count);

#endif
