/* Running sums. */
#ifndef SWI_KERNELS_SCAN_H
#define SWI_KERNELS_SCAN_H

#include "base/dtype.h"

enum {
    SWI_MAX_SCAN_WIDTH = 1024
};

/* A block has `count` stacks, one after another, each of `depth` lines of `width` adjacent
 * elements. The lines are `step` elements apart. `to` may equal `from`. */
typedef struct swi_scan_block {
    void *to;
    const void *from;
    int64_t count, width, depth, step;
} swi_scan_block;

/* Gives each line the sum of itself and those before it in its stack. The dtype is an integer,
 * summed in 64 bits and wrapped, or a real floating-point type, summed in float64. */
void swi_scan_lines(const swi_scan_block *block, sw_dtype dtype);

#endif
