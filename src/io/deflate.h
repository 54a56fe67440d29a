/* CRC-32 and decompression: all that is asked of zlib. */
#ifndef SWI_IO_DEFLATE_H
#define SWI_IO_DEFLATE_H

#include "io/subject.h"

/* Fails in a build without zlib, in which nothing below may be called. */
bool swi_need_zlib(swi_subject *subject);

/* Continues a checksum, which starts from 0. It lets a binding's other threads run. */
uint32_t swi_crc32(uint32_t crc, const void *bytes, int64_t count);

typedef struct swi_inflater swi_inflater;

/* For a raw deflate stream; NULL when memory runs out. */
swi_inflater *swi_inflater_new(void);
void swi_inflater_free(swi_inflater *inflater);

/* Bytes still to be read, or room still to be filled. */
typedef struct swi_stretch {
    unsigned char *bytes;
    int64_t count;
} swi_stretch;

/* Advances both as far as it can. Returns 0, ENOMEM, or EILSEQ if the stream is damaged, or ends or
 * stalls with no room filled. It lets a binding's other threads run. */
int swi_inflate(swi_inflater *inflater, swi_stretch *packed, swi_stretch *room);

#endif
