/* Only the slots are visited at random, and those of 100,000 keys still fit in the cache. */
#include "base/hash_map.h"

#include <stdbool.h>
#include <string.h>

#include "base/draws.h"
#include "base/memory.h"

typedef struct swi_hash_slot {
    uint32_t hash;
    uint32_t number; /* of the pair, from 1; 0 if the slot is free */
} slot;

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * SWI_GOLDEN_RATIO;
    return hash ^ hash >> 32;
}

/* The seed is an address that differs between runs, so a file cannot choose names that collide. */
static uint32_t hash_of(const swi_hash_map *map, const void *key) {
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;
    for (size_t i = 0; i < map->key_words; i++)
        hash = mix(hash, ((const uint64_t *)key)[i]);
    for (const unsigned char *byte = key; !map->key_words && *byte; byte++)
        hash = mix(hash, *byte);
    return (uint32_t)hash;
}

static bool is_same(const swi_hash_map *map, const void *a, const void *b) {
    return (map->key_words ? memcmp(a, b, map->key_words * sizeof(uint64_t)) : strcmp(a, b)) == 0;
}

/* Finds the key's slot, or the free one for it. A NULL key is one that is known to be absent. */
static slot *find(const swi_hash_map *map, const void *key, uint32_t hash) {
    for (size_t i = hash;; i++) {
        slot *next = &map->slots[i & (map->capacity - 1)];
        if (!next->number ||
            (key && next->hash == hash && is_same(map, map->pairs[next->number - 1].key, key)))
            return next;
    }
}

static size_t most_pairs(size_t capacity) {
    return capacity / 8 * 7;
}

static bool grow(swi_hash_map *map) {
    if (map->count >= INT32_MAX / sizeof *map->pairs)
        return false;
    size_t capacity = map->capacity ? 2 * map->capacity : 16;
    swi_hash_map larger = {.key_words = map->key_words,
                           .pairs = swi_allocate(most_pairs(capacity) * sizeof *map->pairs),
                           .slots = swi_allocate_zeroed(capacity, sizeof(slot)),
                           .count = map->count,
                           .capacity = capacity};
    if (!larger.pairs || !larger.slots) {
        swi_hash_map_free(&larger);
        return false;
    }
    if (map->count)
        memcpy(larger.pairs, map->pairs, map->count * sizeof *map->pairs);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].number)
            *find(&larger, NULL, map->slots[i].hash) = map->slots[i];
    swi_hash_map_free(map);
    *map = larger;
    return true;
}

void *swi_hash_map_get(const swi_hash_map *map, const void *key) {
    uint32_t number = map->count ? find(map, key, hash_of(map, key))->number : 0;
    return number ? map->pairs[number - 1].value : NULL;
}

void *swi_hash_map_add(swi_hash_map *map, const void *key, void *value) {
    if (map->count == most_pairs(map->capacity) && !grow(map))
        return NULL;
    uint32_t hash = hash_of(map, key);
    slot *found = find(map, key, hash);
    if (!found->number) {
        map->pairs[map->count++] = (swi_hash_pair){key, value};
        *found = (slot){hash, (uint32_t)map->count};
    }
    return map->pairs[found->number - 1].value;
}

void swi_hash_map_free(swi_hash_map *map) {
    swi_free(map->pairs);
    swi_free(map->slots);
    *map = (swi_hash_map){.key_words = map->key_words};
}
