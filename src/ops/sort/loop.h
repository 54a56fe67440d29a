/* Sorting each line of a strided operand. */
#ifndef SWI_OPS_SORT_LOOP_H
#define SWI_OPS_SORT_LOOP_H

#include <stdatomic.h>

#include "loop/copy/copy.h"

/* The results have the input's shape, but for `wanted` entries along `dim`. No size is 0, and the
 * dtype is real. `values.data` may be NULL. */
typedef struct swi_sorting {
    int rank, dim;
    const int64_t *shape;
    int64_t wanted;
    bool descending;
    swi_operand input, values, indices;
} swi_sorting;

/* Sorts stably, with NaN as the greatest value. It returns false if memory runs out. */
bool swi_sort(const swi_sorting *sorting);

typedef struct swi_keyed {
    uint64_t key;
    int64_t index;
} swi_keyed;

enum {
    SWI_FEW_KEYS = 24, /* Up to so many keys are best sorted by insertion. */
    SWI_RADIX_BITS = 10,
    /* Each pass that is under way has a counter for each value of its own bits of the keys. */
    SWI_SORT_COUNTERS = (64 / SWI_RADIX_BITS + 1) << SWI_RADIX_BITS
};

/* Adds an item to `count` sorted ones, after those with the same key. */
static inline void swi_insert_key(swi_keyed *items, int64_t count, swi_keyed item) {
    for (; count > 0 && items[count - 1].key > item.key; count--)
        items[count] = items[count - 1];
    items[count] = item;
}

/* What a sort works in. */
typedef struct swi_sort_room {
    swi_keyed *spare;          /* as long as the items */
    int64_t *counters;         /* SWI_SORT_COUNTERS of them */
    atomic_bool *lacks_memory; /* It is set if another thread finds no room of its own. */
} swi_sort_room;

/* Puts the `wanted` items with the least keys first, in order, and leaves the rest undefined. It
 * takes linear time, whatever the keys. If it is abandoned or lacks memory, each place still holds
 * one of the items. */
void swi_sort_keys(swi_keyed *items, int64_t count, int64_t wanted, swi_sort_room room);

#endif
