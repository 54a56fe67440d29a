#include "watch/tally.h"

#include "base/memory.h"
#include "history/site.h"

static bool is_same(const swi_tally *a, const swi_tally *b) {
    return a->site.line == b->site.line && a->site.source == b->site.source &&
           a->site.file == b->site.file && a->site.spelling == b->site.spelling &&
           a->site.module == b->site.module && a->form == b->form && a->subject == b->subject;
}

/* The slot that holds `key`, or the empty one where it belongs. */
static uint32_t *slot_of(const swi_tallies *tallies, const swi_tally *key) {
    uint64_t parts[] = {(uint64_t)key->site.line, (uintptr_t)key->site.source,
                        (uintptr_t)key->site.file, (uintptr_t)key->site.module};
    uint64_t hash = 0;
    for (size_t i = 0; i < SWI_COUNT(parts); i++)
        hash = (hash ^ parts[i]) * 0x9e3779b97f4a7c15U;
    for (hash >>= 32;; hash++) {
        uint32_t *slot = &tallies->slots[hash & (tallies->slot_count - 1)];
        if (!*slot || is_same(&tallies->entries[*slot - 1], key))
            return slot;
    }
}

/* Keeps the table under half full. */
static bool make_room(swi_tallies *tallies) {
    swi_tally *entries =
        swi_grow(tallies->entries, &tallies->capacity, tallies->count + 1, sizeof *entries);
    if (!entries)
        return false;
    tallies->entries = entries;
    if (2 * (tallies->count + 1) <= tallies->slot_count)
        return true;
    size_t slot_count = tallies->slot_count ? 2 * tallies->slot_count : 64;
    uint32_t *slots = swi_allocate_zeroed(slot_count, sizeof *slots);
    if (!slots)
        return false;
    swi_free(tallies->slots);
    tallies->slots = slots;
    tallies->slot_count = slot_count;
    for (size_t i = 0; i < tallies->count; i++)
        *slot_of(tallies, &entries[i]) = (uint32_t)i + 1;
    return true;
}

swi_tally *swi_tally_for(swi_tallies *tallies, const swi_attempt *attempt, const char *subject) {
    swi_tally key = {.site = attempt->site ? *attempt->site : (sw_site){0},
                     .form = swi_call_form(attempt->call),
                     .subject = subject};
    uint32_t found = tallies->slots ? *slot_of(tallies, &key) : 0;
    if (found)
        return &tallies->entries[found - 1];
    if (tallies->count == SWI_MOST_TALLIES || !make_room(tallies))
        return NULL;
    key.site = swi_site_keep(&key.site);
    *slot_of(tallies, &key) = (uint32_t)tallies->count + 1;
    tallies->entries[tallies->count] = key;
    return &tallies->entries[tallies->count++];
}

void swi_tallies_free(swi_tallies *tallies) {
    for (size_t i = 0; i < tallies->count; i++) {
        swi_site_drop(&tallies->entries[i].site);
        sw_error_release(tallies->entries[i].finding);
    }
    swi_free(tallies->entries);
    swi_free(tallies->slots);
}
