/* Small blocks come from the heap. Large ones are mapped, and kept for a while once freed, because
 * the system takes longer to fault in and clear fresh pages than a copy takes to fill them. */
#include "base/blocks.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/memory.h"
#include "base/poison.h"
#include "base/workspace.h"

#ifndef MADV_HUGEPAGE
#define MADV_HUGEPAGE MADV_NORMAL
#endif

enum {
    LARGEST_PAGE = 64 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_TO_CLEAR = 4 << 20, /* larger zeroed blocks are mapped afresh and left untouched */
    CACHE_BYTES = 256 << 20,
    CACHE_SLOTS = 32
};

/* The byte before a heap block holds its distance from the start of its allocation. */
static void *allocate_on_heap(size_t nbytes, bool zeroed) {
    unsigned char *start = swi_allocate(nbytes + SWI_BLOCK_ALIGNMENT);
    if (!start)
        return NULL;
    size_t distance = SWI_BLOCK_ALIGNMENT - (uintptr_t)start % SWI_BLOCK_ALIGNMENT;
    unsigned char *block = start + distance;
    block[-1] = (unsigned char)distance;
    swi_poison(start, distance);
    swi_poison(block + nbytes, SWI_BLOCK_ALIGNMENT - distance);
    return zeroed ? memset(block, 0, nbytes) : block;
}

static void free_on_heap(unsigned char *block, size_t nbytes) {
    swi_unpoison(block - 1, 1);
    unsigned char *start = block - block[-1];
    swi_unpoison(start, nbytes + SWI_BLOCK_ALIGNMENT);
    swi_free(start);
}

typedef struct mapping {
    char *start;
    size_t size;
} mapping;

/* Rounds up by an eighth at most, so that blocks of nearly one size can stand in for each other. */
static size_t mapping_size(size_t nbytes) {
    size_t step = LARGEST_PAGE;
    while (step < HUGE_PAGE && step * 16 <= nbytes)
        step *= 2;
    return (nbytes + SWI_RED_ZONE + step - 1) & ~(step - 1);
}

static char *map(size_t size) {
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (!slack)
        return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before)
        munmap(start, before);
    munmap(start + before + size, slack - before);
    madvise(start + before, size, MADV_HUGEPAGE);
    return start + before;
}

static void unmap(mapping block) {
    swi_unpoison(block.start, block.size);
    munmap(block.start, block.size);
}

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    mapping slots[CACHE_SLOTS]; /* the oldest first */
    int count;
    size_t nbytes, limit;
} cache;

static void lock_cache(void) {
    pthread_mutex_lock(&cache_lock);
}

static void unlock_cache(void) {
    pthread_mutex_unlock(&cache_lock);
}

static void set_up_cache(void) {
    uint64_t share = (uint64_t)sysconf(_SC_PHYS_PAGES) / 16 * (uint64_t)sysconf(_SC_PAGESIZE);
    cache.limit = share < CACHE_BYTES ? (size_t)share : CACHE_BYTES;
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

static void open_cache(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_cache);
    lock_cache();
}

static mapping remove_slot(int slot) {
    mapping block = cache.slots[slot];
    cache.count--;
    cache.nbytes -= block.size;
    memmove(cache.slots + slot, cache.slots + slot + 1, (cache.count - slot) * sizeof block);
    return block;
}

/* Prefers the newest block, which is the likeliest to be in the CPU's cache still. */
static char *take_cached(size_t size) {
    char *start = NULL;
    open_cache();
    for (int slot = cache.count - 1; slot >= 0 && !start; slot--) {
        if (cache.slots[slot].size == size)
            start = remove_slot(slot).start;
    }
    unlock_cache();
    return start;
}

static void keep_or_unmap(mapping block) {
    mapping unwanted[CACHE_SLOTS];
    int count = 0;
    swi_poison(block.start, block.size < CACHE_BYTES ? block.size : 0);
    open_cache();
    if (block.size > cache.limit) {
        unwanted[count++] = block;
    } else {
        while (cache.count == CACHE_SLOTS || cache.nbytes + block.size > cache.limit)
            unwanted[count++] = remove_slot(0);
        cache.slots[cache.count++] = block;
        cache.nbytes += block.size;
    }
    unlock_cache();
    while (count > 0)
        unmap(unwanted[--count]);
}

int64_t sw_empty_cache(void) {
    swi_free_idle_workspaces();
    open_cache();
    size_t nbytes = cache.nbytes;
    while (cache.count > 0)
        unmap(remove_slot(cache.count - 1));
    unlock_cache();
    return (int64_t)nbytes;
}

/* A block too large for the cache empties it, so that the cache does not add to that peak. */
static char *map_afresh(size_t size) {
    if (size > CACHE_BYTES)
        sw_empty_cache();
    char *start = map(size);
    return start || sw_empty_cache() == 0 ? start : map(size);
}

static bool is_mapped(size_t nbytes) {
    return nbytes >= SWI_SMALLEST_MAPPING && !swi_has_custom_allocator();
}

void *swi_block_allocate(size_t nbytes, bool zeroed) {
    if (nbytes > PTRDIFF_MAX - 2 * HUGE_PAGE)
        return NULL;
    if (!is_mapped(nbytes))
        return allocate_on_heap(nbytes, zeroed);
    size_t size = mapping_size(nbytes);
    char *block = zeroed && nbytes > LARGEST_TO_CLEAR ? NULL : take_cached(size);
    if (block) {
        swi_unpoison(block, nbytes);
        return zeroed ? memset(block, 0, nbytes) : block;
    }
    block = map_afresh(size);
    if (block)
        swi_poison(block + nbytes, size - nbytes);
    return block;
}

void swi_block_free(void *block, size_t nbytes) {
    if (!block)
        return;
    if (is_mapped(nbytes))
        keep_or_unmap((mapping){block, mapping_size(nbytes)});
    else
        free_on_heap(block, nbytes);
}

void swi_unmap_block(void *block, size_t nbytes) {
    unmap((mapping){block, mapping_size(nbytes)});
}
