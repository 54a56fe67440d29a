/* The calls whose tensors hold the memory, at a watch's peak or when memory runs out. */
#ifndef SWI_WATCH_HOLDERS_H
#define SWI_WATCH_HOLDERS_H

#include "base/hash_map.h"
#include "watch/notes.h"

enum {
    SWI_HOLDER_KEY_WORDS = 9
};

/* These are the storages of one kind, on one device, that one call in one module made. */
typedef struct swi_holder {
    uint64_t key[SWI_HOLDER_KEY_WORDS];
    swi_step *maker; /* This made one of them. */
    swi_place place; /* This is the maker's, once it has been set. */
    sw_memory_kind kind;
    bool is_older;
    int64_t nbytes, storages;
} swi_holder;

/* Start from {0}. */
typedef struct swi_holders {
    swi_holder **items;
    size_t count, capacity;
    swi_hash_map by_key;
    int64_t nbytes;
    bool failed; /* Memory ran out, so the list is not whole. */
} swi_holders;

void swi_holders_add(swi_holders *holders, const swi_holding *held);

/* Lists the storages on `device` that were born under a watch and still live. Here each holder has
 * its place and stands for a whole line, and those with the most bytes come first. */
swi_holders swi_holders_on(const char *device);

void swi_holders_free(swi_holders *holders);

#endif
