/* Pairs lie in the order of their adding. Only the slots are visited at random, and they are small
 * enough that those of a hundred thousand names stay in the cache. */
#include "io/lookup.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

typedef struct swi_lookup_pair {
    const char *key;
    void *value;
} pair;

typedef struct swi_lookup_slot {
    uint32_t hash;
    uint32_t number; /* of the pair, from 1; 0 if the slot is free */
} slot;

/* The seed is an address, which differs between runs, so a file cannot choose names that collide.
 */
static uint32_t hash_of(const char *key) {
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;
    for (; *key; key++) {
        hash = (hash ^ (unsigned char)*key) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

/* The key's slot, or the free one where it would go. A NULL key is known not to be there. */
static slot *find(const swi_lookup *lookup, const char *key, uint32_t hash) {
    for (size_t i = hash;; i++) {
        slot *next = &lookup->slots[i & (lookup->capacity - 1)];
        if (!next->number ||
            (key && next->hash == hash && strcmp(lookup->pairs[next->number - 1].key, key) == 0))
            return next;
    }
}

static size_t most_pairs(size_t capacity) {
    return capacity / 8 * 7;
}

static bool reserve(swi_lookup *lookup, size_t count) {
    if (count <= most_pairs(lookup->capacity))
        return true;
    if (count > INT32_MAX / sizeof(pair))
        return false;
    size_t capacity = 16;
    while (most_pairs(capacity) < count)
        capacity *= 2;
    swi_lookup larger = {.pairs = swi_allocate(most_pairs(capacity) * sizeof(pair)),
                         .slots = swi_allocate_zeroed(capacity, sizeof(slot)),
                         .count = lookup->count,
                         .capacity = capacity};
    if (!larger.pairs || !larger.slots) {
        swi_lookup_free(&larger);
        return false;
    }
    if (lookup->count)
        memcpy(larger.pairs, lookup->pairs, lookup->count * sizeof(pair));
    for (size_t i = 0; i < lookup->capacity; i++)
        if (lookup->slots[i].number)
            *find(&larger, NULL, lookup->slots[i].hash) = lookup->slots[i];
    swi_lookup_free(lookup);
    *lookup = larger;
    return true;
}

void *swi_lookup_get(const swi_lookup *lookup, const char *key) {
    uint32_t number = lookup->count ? find(lookup, key, hash_of(key))->number : 0;
    return number ? lookup->pairs[number - 1].value : NULL;
}

void *swi_lookup_add(swi_lookup *lookup, const char *key, void *value) {
    if (!reserve(lookup, lookup->count + 1))
        return NULL;
    uint32_t hash = hash_of(key);
    slot *found = find(lookup, key, hash);
    if (!found->number) {
        lookup->pairs[lookup->count++] = (pair){key, value};
        *found = (slot){hash, (uint32_t)lookup->count};
    }
    return lookup->pairs[found->number - 1].value;
}

void swi_lookup_free(swi_lookup *lookup) {
    swi_free(lookup->pairs);
    swi_free(lookup->slots);
    *lookup = (swi_lookup){0};
}
