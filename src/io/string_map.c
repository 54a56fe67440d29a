/* Pairs lie in the order of their adding. Only the slots are visited at random, and they are small
 * enough that those of a hundred thousand names stay in the cache. */
#include "io/string_map.h"

#include <stdbool.h>
#include <string.h>

#include "base/draws.h"
#include "base/memory.h"

typedef struct swi_string_map_pair {
    const char *key;
    void *value;
} pair;

typedef struct swi_string_map_slot {
    uint32_t hash;
    uint32_t number; /* of the pair, from 1; 0 if the slot is free */
} slot;

/* The seed is an address that differs between runs, so a file cannot choose names that collide. */
static uint32_t hash_of(const char *key) {
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;
    for (; *key; key++) {
        hash = (hash ^ (unsigned char)*key) * SWI_GOLDEN_RATIO;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

/* Finds the key's slot, or the free one for it. A NULL key is one that is known to be absent. */
static slot *find(const swi_string_map *map, const char *key, uint32_t hash) {
    for (size_t i = hash;; i++) {
        slot *next = &map->slots[i & (map->capacity - 1)];
        if (!next->number ||
            (key && next->hash == hash && strcmp(map->pairs[next->number - 1].key, key) == 0))
            return next;
    }
}

static size_t most_pairs(size_t capacity) {
    return capacity / 8 * 7;
}

static bool reserve(swi_string_map *map, size_t count) {
    if (count <= most_pairs(map->capacity))
        return true;
    if (count > INT32_MAX / sizeof(pair))
        return false;
    size_t capacity = 16;
    while (most_pairs(capacity) < count)
        capacity *= 2;
    swi_string_map larger = {.pairs = swi_allocate(most_pairs(capacity) * sizeof(pair)),
                             .slots = swi_allocate_zeroed(capacity, sizeof(slot)),
                             .count = map->count,
                             .capacity = capacity};
    if (!larger.pairs || !larger.slots) {
        swi_string_map_free(&larger);
        return false;
    }
    if (map->count)
        memcpy(larger.pairs, map->pairs, map->count * sizeof(pair));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].number)
            *find(&larger, NULL, map->slots[i].hash) = map->slots[i];
    swi_string_map_free(map);
    *map = larger;
    return true;
}

void *swi_string_map_get(const swi_string_map *map, const char *key) {
    uint32_t number = map->count ? find(map, key, hash_of(key))->number : 0;
    return number ? map->pairs[number - 1].value : NULL;
}

void *swi_string_map_add(swi_string_map *map, const char *key, void *value) {
    if (!reserve(map, map->count + 1))
        return NULL;
    uint32_t hash = hash_of(key);
    slot *found = find(map, key, hash);
    if (!found->number) {
        map->pairs[map->count++] = (pair){key, value};
        *found = (slot){hash, (uint32_t)map->count};
    }
    return map->pairs[found->number - 1].value;
}

void swi_string_map_free(swi_string_map *map) {
    swi_free(map->pairs);
    swi_free(map->slots);
    *map = (swi_string_map){0};
}
