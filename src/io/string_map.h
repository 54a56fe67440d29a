/* A hash table from strings, which it borrows, to pointers. */
#ifndef SWI_IO_STRING_MAP_H
#define SWI_IO_STRING_MAP_H

#include <stddef.h>

/* Start from {0}. */
typedef struct swi_string_map {
    struct swi_string_map_pair *pairs;
    struct swi_string_map_slot *slots;
    size_t count, capacity; /* of the pairs, and of the slots */
} swi_string_map;

/* Returns NULL if the key is not there. */
void *swi_string_map_get(const swi_string_map *map, const char *key);

/* Adds `value` unless the key has one. Returns the key's value, or NULL if memory ran out. */
void *swi_string_map_add(swi_string_map *map, const char *key, void *value);

void swi_string_map_free(swi_string_map *map);

#endif
