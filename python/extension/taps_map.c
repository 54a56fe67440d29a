/* A hash table with chains, for the taps' two tables. A dict would need an object for each key. */
#include "taps.h"

enum {
    FIRST_BUCKET_COUNT = 256
};

static void link_node(py_map *map, py_node *node) {
    py_node **bucket = py_map_bucket(map, node->key);
    node->next = *bucket;
    *bucket = node;
    map->count++;
}

bool py_map_add(py_map *map, py_node *node) {
    if (map->count == map->bucket_count) {
        size_t count = map->count ? 2 * map->count : FIRST_BUCKET_COUNT;
        py_node **buckets = PyMem_Calloc(count, sizeof *buckets);
        if (!buckets)
            return false;
        py_node *chain = py_map_take_all(map);
        *map = (py_map){.buckets = buckets, .bucket_count = count};
        for (py_node *next; chain; chain = next) {
            next = chain->next;
            link_node(map, chain);
        }
    }
    link_node(map, node);
    return true;
}

void py_map_remove(py_map *map, py_node *node) {
    if (!map->count)
        return;
    py_node **link = py_map_bucket(map, node->key);
    while (*link && *link != node)
        link = &(*link)->next;
    if (*link) {
        *link = node->next;
        map->count--;
    }
}

py_node *py_map_next(const py_map *map, const py_node *node) {
    if (node && node->next)
        return node->next;
    size_t bucket = node ? (size_t)(py_map_bucket(map, node->key) - map->buckets) + 1 : 0;
    while (bucket < map->bucket_count && !map->buckets[bucket])
        bucket++;
    return bucket < map->bucket_count ? map->buckets[bucket] : NULL;
}

py_node *py_map_take_all(py_map *map) {
    py_node *chain = NULL;
    for (py_node *node = py_map_next(map, NULL), *next; node; node = next) {
        next = py_map_next(map, node);
        node->next = chain;
        chain = node;
    }
    PyMem_Free(map->buckets);
    *map = (py_map){0};
    return chain;
}
