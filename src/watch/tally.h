/* Counts by call site, in a hash table. Sites stay unresolved until they are reported. */
#ifndef SWI_WATCH_TALLY_H
#define SWI_WATCH_TALLY_H

#include "explain/finding.h"

enum {
    SWI_MOST_TALLIES = 50000
};

/* The copies of one reason, or the findings of one kind, at one site. */
typedef struct swi_tally {
    sw_site site;
    const char *form;
    const char *subject; /* the reason, or the kind's name; static */
    int64_t calls, nbytes;
    bool is_copy, is_hidden;
    sw_error *finding;
} swi_tally;

/* Start from {0}. */
typedef struct swi_tallies {
    swi_tally *entries; /* in order of first sight */
    size_t count, capacity;
    uint32_t *slots; /* 0, or 1 + an entry's index */
    size_t slot_count;
} swi_tallies;

/* The entry for the attempt's site and `subject`, made if need be; NULL if there is no room. It
 * moves when another is made. */
swi_tally *swi_tally_for(swi_tallies *tallies, const swi_attempt *attempt, const char *subject);
void swi_tallies_free(swi_tallies *tallies);

#endif
