/* The open watches, and how rules tell them things. */
#ifndef SWI_WATCH_WATCH_H
#define SWI_WATCH_WATCH_H

#include <stridewise/watch.h>

#include "watch/copies.h"
#include "watch/notes.h"

/* One lock covers the watches and all notes on storages. It may be taken again by its holder. */
void swi_watch_lock(void);
void swi_watch_unlock(void);

/* Enters a copy in the ledgers, or returns the error if it is forbidden. */
sw_error *swi_watch_copied(const swi_attempt *attempt, swi_copy_entry copy);

/* Tells the ledgers what became of a copy, as swi_copy_tally_judge does. The caller holds the lock.
 */
void swi_watch_judge_copy(const swi_step *copy, const swi_step *reader);

/* The program is writing to the copy that this step made. The caller holds the lock. */
void swi_watch_edit_copy(const swi_step *copy);

/* Counts the calls of that function. The caller holds the lock. */
int64_t swi_watch_edits(void);

/* Counts a finding at the attempt's site. If that is news to some watch, it returns true with
 * `draft` begun, for the caller to word and give to swi_warning_finish. */
bool swi_warning_begin(sw_error *draft, const swi_attempt *attempt, sw_kind kind);
/* This does the same, but leaves the finding's site for the caller to set. */
bool swi_warning_begin_unplaced(sw_error *draft, const swi_attempt *attempt, sw_kind kind);
void swi_warning_finish(sw_error *draft, const swi_attempt *attempt);

/* Takes back one count of such a finding, which a later call has shown to be sound. */
void swi_warning_withdraw(const swi_attempt *attempt, sw_kind kind);

/* Records that memory ran out, so that what the open watches report would be incomplete. */
void swi_watch_miss(void);

typedef enum swi_limit {
    SWI_LIMIT_COPIES,
    SWI_LIMIT_FINDINGS,
    SWI_LIMIT_ALIASES
} swi_limit;

/* Records that something went unwatched because of a limit, which the open watches will report.
 * The caller holds the lock. */
void swi_watch_reach(swi_limit limit);

/* The four below need the lock. Storages are numbered in order of birth, and a watch counts the
 * memory of those born since it started. */
int64_t swi_watch_next_serial(void);
void swi_watch_count_birth(const swi_holding *held);
void swi_watch_count_death(const swi_holding *held);
void swi_watch_backdate(swi_holding *held);

#endif
