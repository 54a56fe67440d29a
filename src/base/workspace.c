/* Workspaces wait on shelves, and a thread's identity picks its shelf. Two threads that pick the
 * same one merely share it. Nothing belongs to a thread, so nothing has to happen when one ends or
 * the process forks. Thread-local storage would not do: in a library that was loaded at run time,
 * glibc allocates it on first use, and aborts if it cannot. */
#include "base/workspace.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include <stridewise/runtime.h>

#include "base/blocks.h"
#include "base/cpu.h"
#include "base/memory.h"
#include "base/poison.h"

enum {
    KEPT_BYTES = SWI_SMALLEST_MAPPING, /* Only the pages that are used take any memory. */
    SHELF_BITS = 10,
    SLOTS = 4,        /* The loops nest no deeper. */
    SPARE_THREADS = 4 /* Workspaces are kept for so many threads besides those of the pool. */
};

/* A slot holds NULL, an idle workspace, or the address of `in_use`. */
typedef _Atomic(struct header *) slot;

/* This comes before the bytes of a workspace. */
typedef struct header {
    alignas(SWI_CACHE_LINE) slot *home; /* It is NULL if the workspace is not to be kept. */
    size_t size;
} header;

static struct { alignas(SWI_CACHE_LINE) slot slots[SLOTS]; } shelves[1 << SHELF_BITS];

static header in_use;
static atomic_int kept_count;

static slot *own_shelf(void) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return shelves[(uintptr_t)pthread_self() * golden_ratio >> (64 - SHELF_BITS)].slots;
}

static header *allocate(size_t size, slot *home) {
    header *made = swi_block_allocate(size, false);
    if (made)
        *made = (header){.home = home, .size = size};
    return made;
}

/* Threads that have ended leave their workspaces behind, so a surplus clears the shelves. */
static header *fill_slot(slot *home) {
    if (kept_count >= SLOTS * (sw_get_num_threads() + SPARE_THREADS))
        swi_free_idle_workspaces();
    header *made = allocate(KEPT_BYTES, home);
    if (!made) {
        atomic_store(home, NULL);
        return NULL;
    }
    kept_count++;
    return made;
}

static header *take_kept(void) {
    slot *shelf = own_shelf();
    for (slot *home = shelf; home < shelf + SLOTS; home++) {
        if (atomic_load_explicit(home, memory_order_relaxed) == &in_use)
            continue;
        header *found = atomic_exchange_explicit(home, &in_use, memory_order_acquire);
        if (found != &in_use)
            return found ? found : fill_slot(home);
    }
    return NULL;
}

void *swi_workspace_take(size_t nbytes) {
    size_t size;
    if (__builtin_add_overflow(nbytes, sizeof(header), &size))
        return NULL;
    header *taken = size <= KEPT_BYTES && !swi_has_custom_allocator() ? take_kept() : NULL;
    if (!taken && !(taken = allocate(size, NULL)))
        return NULL;
    swi_poison(taken + 1, taken->size - sizeof(header));
    swi_unpoison(taken + 1, nbytes);
    return taken + 1;
}

void swi_workspace_release(void *workspace) {
    if (!workspace)
        return;
    header *taken = (header *)workspace - 1;
    if (taken->home)
        atomic_store_explicit(taken->home, taken, memory_order_release);
    else
        swi_block_free(taken, taken->size);
}

void swi_free_idle_workspaces(void) {
    for (int shelf = 0; shelf < 1 << SHELF_BITS && kept_count > 0; shelf++) {
        for (slot *home = shelves[shelf].slots; home < shelves[shelf].slots + SLOTS; home++) {
            header *idle = atomic_load(home);
            if (idle && idle != &in_use && atomic_compare_exchange_strong(home, &idle, NULL)) {
                kept_count--;
                swi_unmap_block(idle, KEPT_BYTES);
            }
        }
    }
}
