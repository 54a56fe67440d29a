/* Memory that is all freed at once. A small call needs no heap at all. */
#ifndef SWI_BASE_ARENA_H
#define SWI_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Starts a block with at least `nbytes` of room. Returns false when memory runs out. */
bool swi_arena_grow(swi_arena *arena, size_t nbytes);

/* Returns room for `count` items of `size` bytes, or NULL when memory runs out. */
static inline void *swi_arena_take(swi_arena *arena, size_t count, size_t size) {
    size_t nbytes;
    if (__builtin_mul_overflow(count, size, &nbytes) || nbytes > SIZE_MAX / 2)
        return NULL;
    nbytes += -nbytes % _Alignof(max_align_t);
    if (nbytes > arena->room && !swi_arena_grow(arena, nbytes))
        return NULL;
    arena->free += nbytes;
    arena->room -= nbytes;
    return arena->free - nbytes;
}

void swi_arena_close(swi_arena *arena);

#endif
