/* Atomic reference counts. */
#ifndef SWI_BASE_COUNT_H
#define SWI_BASE_COUNT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/blocking.h"

typedef _Atomic(int64_t) swi_count;

/* Takes a pointer to const, because sharing an object does not change it. */
static inline void swi_count_up(const swi_count *count) {
    atomic_fetch_add_explicit((swi_count *)count, 1, memory_order_relaxed);
}

/* Returns true if that was the last reference. A sole owner has nobody to race with, and so skips
 * the locked instruction. */
static inline bool swi_count_down(swi_count *count) {
    return atomic_load_explicit(count, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

/* The same two for what a binding's lock covers, where locked instructions would be a waste. */
static inline void swi_covered_count_up(const swi_count *count) {
    if (!swi_is_serialised)
        swi_count_up(count);
    else
        atomic_store_explicit((swi_count *)count, *count + 1, memory_order_relaxed);
}

static inline bool swi_covered_count_down(swi_count *count) {
    if (!swi_is_serialised)
        return swi_count_down(count);
    int64_t left = *count - 1;
    atomic_store_explicit(count, left, memory_order_relaxed);
    return left == 0;
}

#endif
