#include "base/arena.h"

#include "base/memory.h"

enum {
    BLOCK_SIZE = 32 * 1024
};

struct swi_arena_block {
    struct swi_arena_block *next;
    max_align_t bytes[];
};

bool swi_arena_grow(swi_arena *arena, size_t nbytes) {
    size_t room = nbytes > BLOCK_SIZE ? nbytes : BLOCK_SIZE;
    struct swi_arena_block *block = swi_allocate(sizeof *block + room);
    if (!block)
        return false;
    block->next = arena->blocks;
    arena->blocks = block;
    arena->free = (char *)block->bytes;
    arena->room = room;
    return true;
}

void swi_arena_close(swi_arena *arena) {
    while (arena->blocks) {
        struct swi_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        swi_free(block);
    }
}
