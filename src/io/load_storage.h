/* Bringing a payload's bytes into a storage. The context must name the payload's owner. */
#ifndef SWI_IO_LOAD_STORAGE_H
#define SWI_IO_LOAD_STORAGE_H

#include "io/file.h"

enum {
    SWI_MOST_HELD = 64 << 20
};

/* Reads, maps or leaves out the bytes, as `mode` says. Mapped bytes are not verified. */
sw_storage *swi_payload_load(swi_io_context *io, const swi_payload *payload, sw_load_mode mode);

/* Loads a payload that is to be converted. It verifies the checksum, and takes at most
 * SWI_MOST_HELD bytes of heap: a larger payload that cannot be mapped is unpacked into a scratch
 * file, and that is mapped. */
sw_storage *swi_payload_load_frugally(swi_io_context *io, const swi_payload *payload);

#endif
