/* Running sums along one dim. */
#ifndef SWI_OPS_REDUCE_LOOP_SCAN_H
#define SWI_OPS_REDUCE_LOOP_SCAN_H

#include "base/dtype.h"

/* `to` and `from` are row-major with shape (outer, depth, inner), no size of which is 0. They are
 * the same memory or do not overlap. The dtype is not bool. */
typedef struct swi_scan {
    char *to;
    const char *from;
    sw_dtype dtype;
    int64_t outer, depth, inner;
} swi_scan;

/* Computes the running sums along `depth`. */
void swi_run_scan(swi_scan scan);

#endif
