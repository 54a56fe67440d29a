#include "base/string_set.h"

#include "base/memory.h"

bool swi_string_set_add(swi_string_set *set, const char *string) {
    if (!string || !*string || swi_hash_map_get(&set->map, string))
        return true;
    char *copy = swi_duplicate(string);
    if (copy && swi_hash_map_add(&set->map, copy, copy))
        return true;
    swi_free(copy);
    return false;
}

void swi_string_set_free(swi_string_set *set) {
    for (size_t i = 0; i < set->map.count; i++)
        swi_free(set->map.pairs[i].value);
    swi_hash_map_free(&set->map);
}
