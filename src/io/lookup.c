#include "io/lookup.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

typedef struct swi_lookup_slot {
    uint64_t hash;
    const char *key; /* NULL if the slot is free */
    void *value;
} slot;

/* The seed is an address, which differs between runs, so a file cannot choose names that collide.
 */
static uint64_t hash_of(const char *key) {
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;
    for (; *key; key++) {
        hash = (hash ^ (unsigned char)*key) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

/* The key's slot, or the free one where it would go. */
static slot *find(const swi_lookup *lookup, const char *key, uint64_t hash) {
    for (uint64_t i = hash;; i++) {
        slot *next = &lookup->slots[i & (lookup->capacity - 1)];
        if (!next->key || (next->hash == hash && strcmp(next->key, key) == 0))
            return next;
    }
}

static bool enlarge(swi_lookup *lookup) {
    size_t capacity = lookup->capacity ? 2 * lookup->capacity : 16;
    swi_lookup larger = {swi_allocate_zeroed(capacity, sizeof(slot)), capacity, lookup->count};
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < lookup->capacity; i++)
        if (lookup->slots[i].key)
            *find(&larger, lookup->slots[i].key, lookup->slots[i].hash) = lookup->slots[i];
    swi_free(lookup->slots);
    *lookup = larger;
    return true;
}

void *swi_lookup_get(const swi_lookup *lookup, const char *key) {
    return lookup->count ? find(lookup, key, hash_of(key))->value : NULL;
}

void *swi_lookup_add(swi_lookup *lookup, const char *key, void *value) {
    if (lookup->count >= lookup->capacity / 4 * 3 && !enlarge(lookup))
        return NULL;
    uint64_t hash = hash_of(key);
    slot *found = find(lookup, key, hash);
    if (!found->key) {
        *found = (slot){hash, key, value};
        lookup->count++;
    }
    return found->value;
}

void swi_lookup_free(swi_lookup *lookup) {
    swi_free(lookup->slots);
    *lookup = (swi_lookup){0};
}
