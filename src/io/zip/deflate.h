/* CRC-32 and decompression: all that is asked of zlib. */
#ifndef SWI_IO_ZIP_DEFLATE_H
#define SWI_IO_ZIP_DEFLATE_H

#include "io/errors.h"

/* Fails in a build without zlib, in which nothing below may be called. */
bool swi_need_zlib(swi_io_context *io);

/* Continues a checksum, which starts from 0. It lets a binding's other threads run. */
uint32_t swi_crc32(uint32_t crc, const void *bytes, int64_t count);

typedef struct z_stream_s swi_inflater;

/* Makes an inflater for a raw deflate stream, or returns NULL when memory runs out. */
swi_inflater *swi_inflater_new(void);
void swi_inflater_free(swi_inflater *inflater);

/* These are bytes that are still to be read, or room that is still to be filled. */
typedef struct swi_bytes {
    unsigned char *bytes;
    int64_t count;
} swi_bytes;

/* Advances both as far as it can. Returns 0, ENOMEM, or EILSEQ if the stream is damaged, or ends or
 * stalls with no room filled. It lets a binding's other threads run. */
int swi_inflate(swi_inflater *inflater, swi_bytes *packed, swi_bytes *room);

#endif
