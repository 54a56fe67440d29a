/* A hash table from strings, which it borrows, to pointers. */
#ifndef SWI_IO_LOOKUP_H
#define SWI_IO_LOOKUP_H

#include <stddef.h>

/* Start from {0}. */
typedef struct swi_lookup {
    struct swi_lookup_pair *pairs;
    struct swi_lookup_slot *slots;
    size_t count, capacity; /* of the pairs, and of the slots */
} swi_lookup;

/* NULL if the key is not there. */
void *swi_lookup_get(const swi_lookup *lookup, const char *key);

/* Adds `value` unless the key has one, and returns what the key then has; NULL if memory ran out.
 */
void *swi_lookup_add(swi_lookup *lookup, const char *key, void *value);

void swi_lookup_free(swi_lookup *lookup);

#endif
