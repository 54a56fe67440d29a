/* Giving out the elements of any layout in row-major order, a bounded piece at a time. */
#ifndef SWI_IO_ROW_MAJOR_H
#define SWI_IO_ROW_MAJOR_H

#include "tensor/access.h"

/* In pieces of this many bytes, a transposed matrix is read in whole cache lines. */
enum {
    SWI_PIECE_SIZE = 8 << 20
};

/* Takes the next bytes, and returns 0 to go on or an errno to stop. */
typedef int swi_sink(void *context, const void *bytes, int64_t count);

/* Passes the elements to `sink` as `dtype`, through a buffer of at most `most_bytes` unless they
 * are contiguous and of that dtype. Their size in bytes must fit int64_t, and the buffer must hold
 * one. Returns 0, what stopped the sink, or ENOMEM. It touches no tensor handle. */
int swi_emit_row_major(const swi_access *access, sw_dtype dtype, int64_t most_bytes, swi_sink *sink,
                       void *context);

/* Does the same, but always through the buffer, so that no other thread changes a piece. */
int swi_gather_row_major(const swi_access *access, sw_dtype dtype, int64_t most_bytes,
                         swi_sink *sink, void *context);

#endif
