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

/* Changes a count that a binding's lock covers, where locked instructions would be a waste, and
 * returns the new count. */
static inline int64_t swi_covered_count_add(const swi_count *count, int64_t change) {
    if (!swi_is_serialised)
        return atomic_fetch_add_explicit((swi_count *)count, change, memory_order_acq_rel) + change;
    int64_t sum = *count + change;
    atomic_store_explicit((swi_count *)count, sum, memory_order_relaxed);
    return sum;
}

static inline void swi_covered_count_up(const swi_count *count) {
    swi_covered_count_add(count, 1);
}

static inline bool swi_covered_count_down(swi_count *count) {
    return swi_is_serialised ? swi_covered_count_add(count, -1) == 0 : swi_count_down(count);
}

#endif
