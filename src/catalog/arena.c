#include "catalog/arena.h"

#include <stdint.h>

#include "base/memory.h"

enum {
    BLOCK_SIZE = 32 * 1024
};

struct swi_arena_block {
    struct swi_arena_block *next;
    max_align_t bytes[];
};

void *swi_arena_take(swi_arena *arena, size_t count, size_t size) {
    size_t nbytes;
    if (__builtin_mul_overflow(count, size, &nbytes) || nbytes > SIZE_MAX / 2)
        return NULL;
    nbytes += -nbytes % _Alignof(max_align_t);
    if (nbytes > arena->room) {
        size_t room = nbytes > BLOCK_SIZE ? nbytes : BLOCK_SIZE;
        struct swi_arena_block *block = swi_allocate(sizeof *block + room);
        if (!block)
            return NULL;
        block->next = arena->blocks;
        arena->blocks = block;
        arena->free = (char *)block->bytes;
        arena->room = room;
    }
    arena->free += nbytes;
    arena->room -= nbytes;
    return arena->free - nbytes;
}

void swi_arena_close(swi_arena *arena) {
    while (arena->blocks) {
        struct swi_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        swi_free(block);
    }
}
