/* A stable sort of keys that carry an index. */
#ifndef SWI_OPS_SORT_LOOP_RADIX_H
#define SWI_OPS_SORT_LOOP_RADIX_H

#include <stdint.h>

typedef struct swi_keyed {
    uint64_t key;
    int64_t index;
} swi_keyed;

enum {
    SWI_FEW_KEYS = 24 /* Up to so many keys are best sorted by insertion. */
};

/* Adds an item to `count` sorted ones, after those with the same key. */
static inline void swi_insert_key(swi_keyed *items, int64_t count, swi_keyed item) {
    for (; count > 0 && items[count - 1].key > item.key; count--)
        items[count] = items[count - 1];
    items[count] = item;
}

/* Puts the `wanted` items with the least keys first, in order, and leaves the rest undefined.
 * `spare` has room for `count` items. It takes linear time, whatever the keys. */
void swi_sort_keys(swi_keyed *items, swi_keyed *spare, int64_t count, int64_t wanted);

#endif
