/* A stable sort of keys that carry an index. */
#ifndef SWI_LOOP_RADIX_H
#define SWI_LOOP_RADIX_H

#include <stdint.h>

typedef struct swi_keyed {
    uint64_t key;
    int64_t index;
} swi_keyed;

/* Puts the `wanted` items with the least keys first, in order, and leaves the rest undefined.
 * `spare` has room for `count` items. It takes linear time, whatever the keys. */
void swi_sort_keys(swi_keyed *items, swi_keyed *spare, int64_t count, int64_t wanted);

#endif
