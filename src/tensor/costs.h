/* Telling the watches what operations cost: their time, their copies, and what their results hold.
 */
#ifndef SWI_TENSOR_COSTS_H
#define SWI_TENSOR_COSTS_H

#include "base/clock.h"
#include "tensor/tensor.h"
#include "watch/copies.h"

/* A driver puts these around its loop, with a binding's lock held. The clock is read only under a
 * watch. */
typedef struct swi_stopwatch {
    int64_t start; /* This is 0 if it is not running. */
} swi_stopwatch;

static inline swi_stopwatch swi_stopwatch_start(void) {
    return (swi_stopwatch){swi_is_watching() ? swi_nanoseconds() : 0};
}

static inline void swi_stopwatch_stop(swi_stopwatch stopwatch) {
    if (stopwatch.start)
        sw_watch_spent((double)(swi_nanoseconds() - stopwatch.start) / SWI_SECOND);
}

/* These enter in the ledgers a copy of `source`, which may be NULL; the copy that an attempt made
 * for its result; and the one that it has just written. The first two fail if a watch forbids it.
 */
sw_error *swi_enter_copy(const swi_attempt *attempt, const sw_tensor *source, swi_copy_entry copy);
sw_error *swi_enter_result(const swi_attempt *attempt, const sw_tensor *result);
void swi_enter_write(const swi_attempt *attempt);

/* Gives a new storage its kind, and tells copies among the operands of their reader. The caller
 * holds the watch's lock. */
void swi_follow_costs(const sw_tensor *result, sw_tensors operands);

#endif
