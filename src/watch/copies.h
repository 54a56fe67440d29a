/* What a watch knows of the copies that one call makes for one reason, and what it advises. */
#ifndef SWI_WATCH_COPIES_H
#define SWI_WATCH_COPIES_H

#include <stridewise/watch.h>

#include "explain/finding.h"

/* This is one copy. The fields that it shares with an sw_copy_event mean the same. */
typedef struct swi_copy_entry {
    int64_t nbytes;
    const char *reason;
    bool is_hidden;
    const swi_step *source; /* This may be NULL. */
    const swi_step *result; /* This is NULL unless the engine made the copy. */
    sw_dtype dtype;
    sw_memory_format format;
    bool is_repeat;    /* The storage's previous copy was of the same values, in the same way. */
    bool is_parameter; /* It is a repeat, and its source is a parameter. */
    sw_copy_timing timing;
    double seconds;
} swi_copy_entry;

/* Start from {0}. */
typedef struct swi_copy_tally {
    int64_t nbytes, timed_calls, equivalent_calls;
    double seconds;
    swi_copy_entry
        example; /* This is a repeat if any was, and else the largest. It owns its steps. */
    int64_t repeated_bytes;
    /* So many bytes went to calls, such as `reader`, that had no need of the copy. */
    int64_t needless_bytes;
    swi_step *needless, *reader; /* `needless` made one such copy. */
    bool was_needed;             /* Some other copy went to a call that may have needed it. */
} swi_copy_tally;

/* ---- copies.c ---- */

void swi_copy_tally_add(swi_copy_tally *tally, const swi_copy_entry *copy);

/* The copy that `copy` made has been used up. If its readers had no need of it, `reader` is one of
 * them, and otherwise it is NULL. */
void swi_copy_tally_judge(swi_copy_tally *tally, const swi_step *copy, const swi_step *reader);

/* Adds the record to a report, with the tally's bytes, times, cause and fix. */
void swi_copy_tally_report(const swi_copy_tally *tally, sw_copy_record record, sw_report *report);

void swi_copy_tally_clear(swi_copy_tally *tally);

/* ---- copy_fixes.c ---- */

/* Says whether the program could leave out the call that made this copy, if its readers allow. */
bool swi_copy_is_optional(const swi_step *copy);

/* Says whether `reader`, a call on `operands`, would give the same result and make no copy of its
 * own if it were given the source of such a copy. */
bool swi_reads_source_as_well(const swi_step *copy, const swi_step *reader,
                              const swi_step *const *operands, size_t count);

/* Gives the finding a fix, if one saves most of the tally's bytes, and returns how many it saves.
 */
int64_t swi_fix_copies(sw_finding *finding, const swi_copy_tally *tally);

#endif
