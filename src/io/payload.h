/* Bringing a payload's bytes into a storage. The subject must name the payload's owner. */
#ifndef SWI_IO_PAYLOAD_H
#define SWI_IO_PAYLOAD_H

#include "io/file.h"

enum {
    SWI_MOST_HELD = 64 << 20
};

sw_storage *swi_payload_load(swi_subject *subject, const swi_payload *payload, sw_load_mode mode);

/* For converting. It always verifies the checksum, and takes at most SWI_MOST_HELD bytes of heap:
 * a larger payload that cannot be mapped is unpacked into a scratch file, and that is mapped. */
sw_storage *swi_payload_load_frugally(swi_subject *subject, const swi_payload *payload);

#endif
