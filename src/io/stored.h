/* Making a tensor of elements that lie in an input, whatever its format. */
#ifndef SWI_IO_STORED_H
#define SWI_IO_STORED_H

#include <stridewise/files.h>

#include "io/file.h"
#include "io/input.h"

typedef struct swi_stored {
    sw_layout layout;
    sw_dtype dtype;
    bool is_swapped;       /* the byte order is not this machine's */
    int64_t start, nbytes; /* of all the layout's slots; the sum fits */
} swi_stored;

static inline bool swi_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

/* In every mode, it fails if the input lacks some of the bytes. */
sw_tensor *swi_load_stored(const swi_file *file, swi_input *input, const swi_stored *stored,
                           sw_load_mode mode);

#endif
