/* Distinct strings, in the order of their adding. */
#ifndef SWI_BASE_STRING_SET_H
#define SWI_BASE_STRING_SET_H

#include <stdbool.h>

#include "base/hash_map.h"

/* Start from {0}. The set owns its strings. */
typedef struct swi_string_set {
    swi_hash_map map;
} swi_string_set;

/* Adds a copy of a string, unless it is NULL, empty or there already. Returns false if memory ran
 * out. */
bool swi_string_set_add(swi_string_set *set, const char *string);

static inline size_t swi_string_set_count(const swi_string_set *set) {
    return set->map.count;
}

/* Returns "" past the last. */
static inline const char *swi_string_set_at(const swi_string_set *set, size_t index) {
    return index < set->map.count ? set->map.pairs[index].value : "";
}

void swi_string_set_free(swi_string_set *set);

#endif
