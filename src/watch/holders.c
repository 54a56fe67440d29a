#include "watch/holders.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static swi_holder *new_holder(swi_holders *holders, const uint64_t *key, const swi_holding *held) {
    swi_holder **items =
        swi_grow(holders->items, &holders->capacity, holders->count + 1, sizeof *items);
    if (!items)
        return NULL;
    holders->items = items;
    swi_holder *holder = swi_allocate(sizeof *holder);
    if (!holder)
        return NULL;
    *holder = (swi_holder){.kind = held->kind, .is_older = swi_is_older(held)};
    memcpy(holder->key, key, sizeof holder->key);
    if (!swi_hash_map_add(&holders->by_key, holder->key, holder)) {
        swi_free(holder);
        return NULL;
    }
    holder->maker = swi_step_retain(held->maker);
    return items[holders->count++] = holder;
}

/* Finding a site's line is slow, so storages are gathered by their sites as they are. */
void swi_holders_add(swi_holders *holders, const swi_holding *held) {
    const swi_step *maker = held->maker;
    const sw_site *site = &maker->site;
    const uint64_t key[SWI_HOLDER_KEY_WORDS] = {
        (uint64_t)site->line,      (uintptr_t)site->source, (uintptr_t)site->file,
        (uintptr_t)site->spelling, (uintptr_t)site->module, (uintptr_t)swi_call_form(&maker->call),
        (uintptr_t)maker->device,  (uint64_t)held->kind,    swi_is_older(held)};
    holders->by_key.key_words = SWI_HOLDER_KEY_WORDS;
    swi_holder *holder = swi_hash_map_get(&holders->by_key, key);
    if (!holder && !(holder = new_holder(holders, key, held))) {
        holders->failed = true;
        return;
    }
    holder->nbytes = swi_add_saturating(holder->nbytes, held->nbytes);
    holder->storages++;
    holders->nbytes = swi_add_saturating(holders->nbytes, held->nbytes);
}

typedef struct census {
    swi_holders holders;
    const char *device;
} census;

static void count_if_on_device(void *context, const swi_holding *held) {
    census *self = context;
    if (strcmp(held->maker->device, self->device) == 0)
        swi_holders_add(&self->holders, held);
}

static int by_bytes(const void *a, const void *b) {
    return swi_compare((*(swi_holder *const *)b)->nbytes, (*(swi_holder *const *)a)->nbytes);
}

static void sort(swi_holders *holders) {
    if (holders->count > 1)
        qsort(holders->items, holders->count, sizeof *holders->items, by_bytes);
}

static void free_holder(swi_holder *holder) {
    swi_step_release(holder->maker);
    swi_place_free(&holder->place);
    swi_free(holder);
}

static bool is_same_line(const swi_holder *a, const swi_holder *b) {
    return a->place.view.line == b->place.view.line &&
           strcmp(a->place.view.file, b->place.view.file) == 0;
}

/* The first holder on each line takes in the others. */
static void merge_lines(swi_holders *holders) {
    size_t count = 0;
    for (size_t i = 0; i < holders->count; i++) {
        swi_holder *each = holders->items[i];
        swi_place_set(&each->place, &each->maker->site, &each->maker->call);
        holders->failed |= swi_place_failed(&each->place);
        size_t k = 0;
        while (k < count && !is_same_line(holders->items[k], each))
            k++;
        if (k == count) {
            holders->items[count++] = each;
            continue;
        }
        holders->items[k]->nbytes = swi_add_saturating(holders->items[k]->nbytes, each->nbytes);
        holders->items[k]->storages += each->storages;
        free_holder(each);
    }
    holders->count = count;
}

swi_holders swi_holders_on(const char *device) {
    census self = {.device = device};
    swi_notes_visit(count_if_on_device, &self);
    sort(&self.holders);
    merge_lines(&self.holders);
    sort(&self.holders);
    return self.holders;
}

void swi_holders_free(swi_holders *holders) {
    for (size_t i = 0; i < holders->count; i++)
        free_holder(holders->items[i]);
    swi_free(holders->items);
    swi_hash_map_free(&holders->by_key);
    *holders = (swi_holders){0};
}
