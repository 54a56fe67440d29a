/* Memory that is all freed at once. A small call needs no heap at all. */
#ifndef SWI_CATALOG_ARENA_H
#define SWI_CATALOG_ARENA_H

#include <stddef.h>

typedef struct swi_arena {
    max_align_t first[64];
    char *free;
    size_t room;
    struct swi_arena_block *blocks;
} swi_arena;

static inline void swi_arena_open(swi_arena *arena) {
    arena->free = (char *)arena->first;
    arena->room = sizeof arena->first;
    arena->blocks = NULL;
}

/* Room for `count` items of `size` bytes, or NULL when memory runs out. */
void *swi_arena_take(swi_arena *arena, size_t count, size_t size);

void swi_arena_close(swi_arena *arena);

#endif
