/* A hash table from keys, which it borrows, to pointers. */
#ifndef SWI_BASE_HASH_MAP_H
#define SWI_BASE_HASH_MAP_H

#include <stddef.h>

typedef struct swi_hash_pair {
    const void *key;
    void *value;
} swi_hash_pair;

/* Start from {0} if the keys are strings, and else set `key_words`. */
typedef struct swi_hash_map {
    size_t key_words;     /* Each key is an array of so many uint64_t. */
    swi_hash_pair *pairs; /* in the order of their adding */
    struct swi_hash_slot *slots;
    size_t count, capacity; /* of the pairs, and of the slots */
} swi_hash_map;

/* Returns NULL if the key is not there. */
void *swi_hash_map_get(const swi_hash_map *map, const void *key);

/* Adds `value` unless the key has one. Returns the key's value, or NULL if memory ran out. */
void *swi_hash_map_add(swi_hash_map *map, const void *key, void *value);

void swi_hash_map_free(swi_hash_map *map);

#endif
