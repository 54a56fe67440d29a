/* Small blocks come from the heap. Large ones are mapped, and kept for a while once freed, because
 * the system takes longer to fault in and clear fresh pages than a copy takes to fill them. */
#include "base/blocks.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stridewise/runtime.h>

#include "base/checked.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/poison.h"
#include "base/quota.h"
#include "base/workspace.h"

#ifndef MADV_HUGEPAGE
#define MADV_HUGEPAGE MADV_NORMAL
#endif

enum {
    LARGEST_PAGE = 64 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_TO_CLEAR = 4 << 20, /* larger zeroed blocks are mapped afresh and left untouched */
    CACHE_BYTES = 256 << 20,
    CACHE_SLOTS = 32,
    MEMORY_SHARE = 16,          /* The cache takes at most one part in so many of the memory, */
    ROOM_SHARE = 4,             /* and of what is left under a limit. */
    UNREVIEWED_BYTES = 4 << 20, /* It may grow by so much before the quota is read again, */
    REVIEW_MILLISECONDS = 100   /* which is done this often in any case. */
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
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static char *map_on_huge_pages(size_t size) {
    char *start = map(size + HUGE_PAGE);
    if (!start)
        return NULL;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before)
        munmap(start, before);
    munmap(start + before + size, HUGE_PAGE - before);
    madvise(start + before, size, MADV_HUGEPAGE);
    return start + before;
}

static void unmap(mapping block) {
    swi_unpoison(block.start, block.size);
    munmap(block.start, block.size);
}

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    mapping slots[CACHE_SLOTS + 1]; /* the oldest first */
    int count;
    int64_t nbytes;
    int64_t physical; /* The machine has so many bytes. */
    /* The room counts the cache as free. Between reviews it follows the blocks that are in use. */
    swi_memory_quota quota;
    int64_t next_review, reviewed_bytes;
} cache;

static void lock_cache(void) {
    pthread_mutex_lock(&cache_lock);
}

static void unlock_cache(void) {
    pthread_mutex_unlock(&cache_lock);
}

static void set_up_cache(void) {
    cache.physical = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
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
    cache.nbytes -= (int64_t)block.size;
    memmove(cache.slots + slot, cache.slots + slot + 1, (cache.count - slot) * sizeof block);
    return block;
}

/* Limits change, and so does what the rest of the process and of its cgroup uses. But reading them
 * takes longer than a small operation, so it is done only now and then, or before the cache grows
 * to `nbytes`. */
static void review_quota(int64_t nbytes) {
    int64_t now = swi_nanoseconds();
    if (nbytes == 0 || (nbytes <= cache.reviewed_bytes && now < cache.next_review))
        return;
    int errnum = errno;
    cache.quota = swi_find_memory_quota();
    cache.quota.room = swi_min(cache.quota.room, INT64_MAX / 2) + cache.nbytes;
    cache.next_review = now + (int64_t)REVIEW_MILLISECONDS * SWI_MILLISECOND;
    cache.reviewed_bytes = nbytes + UNREVIEWED_BYTES;
    errno = errnum;
}

static int64_t cache_limit(void) {
    int64_t of_memory = swi_min(cache.physical, cache.quota.limit) / MEMORY_SHARE;
    int64_t of_room = swi_max(cache.quota.room, 0) / ROOM_SHARE;
    return swi_min(swi_min(of_memory, of_room), CACHE_BYTES);
}

/* Unlocks the cache, and unmaps its oldest blocks until it holds no more than `limit`. */
static void close_cache(int64_t limit) {
    mapping unwanted[CACHE_SLOTS + 1];
    int count = 0;
    while (cache.count > CACHE_SLOTS || cache.nbytes > limit)
        unwanted[count++] = remove_slot(0);
    unlock_cache();
    while (count > 0)
        unmap(unwanted[--count]);
}

/* Prefers the newest block, which is the likeliest to be in the CPU's cache still. If it returns
 * NULL, the cache has made way for a fresh block. One that is too large for the cache empties it,
 * so that the cache does not add to that peak. */
static char *take_cached(size_t size, bool must_be_fresh) {
    char *start = NULL;
    open_cache();
    for (int slot = cache.count - 1; slot >= 0 && !start && !must_be_fresh; slot--) {
        if (cache.slots[slot].size == size)
            start = remove_slot(slot).start;
    }
    if (!start)
        review_quota(cache.nbytes);
    if (size <= CACHE_BYTES)
        cache.quota.room -= (int64_t)size;
    else
        cache.reviewed_bytes = 0;
    close_cache(size <= CACHE_BYTES ? cache_limit() : 0);
    return start;
}

static void keep_or_unmap(mapping block) {
    if (block.size > CACHE_BYTES) {
        unmap(block);
        return;
    }
    int64_t size = (int64_t)block.size;
    swi_poison(block.start, block.size);
    open_cache();
    review_quota(cache.nbytes + size);
    cache.quota.room += size;
    bool is_kept = size <= cache_limit();
    if (is_kept) {
        cache.slots[cache.count++] = block;
        cache.nbytes += size;
    }
    close_cache(cache_limit());
    if (!is_kept)
        unmap(block);
}

/* It unmaps under the lock, so that another thread whose allocation has failed waits for that. */
int64_t sw_empty_cache(void) {
    swi_free_idle_workspaces();
    open_cache();
    int64_t nbytes = cache.nbytes;
    while (cache.count > 0)
        unmap(remove_slot(cache.count - 1));
    cache.reviewed_bytes = 0;
    unlock_cache();
    return nbytes;
}

static char *map_afresh(size_t size) {
    char *start = size >= HUGE_PAGE ? map_on_huge_pages(size) : map(size);
    if (start)
        return start;
    sw_empty_cache();
    return map(size);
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
    char *block = take_cached(size, zeroed && nbytes > LARGEST_TO_CLEAR);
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
