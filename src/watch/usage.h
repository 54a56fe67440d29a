/* How the program has used a storage: the part of its notes that holds its latest writes, the call
 * that cut it from a graph, its aliases, and its address if that was handed out. Calls are
 * remembered as steps. Everything here needs the watch's lock. */
#ifndef SWI_WATCH_USAGE_H
#define SWI_WATCH_USAGE_H

#include <stridewise/graphs.h>

#include "explain/finding.h"

enum {
    SWI_MOST_WRITERS = 4
};

/* One call in the program, and the times of its first and its latest write. The step has a parent
 * only if the call changed the layout, and not the values. */
typedef struct swi_writer {
    swi_step *step;
    int64_t first, latest;
} swi_writer;

typedef struct swi_alias swi_alias;

typedef struct swi_usage {
    swi_writer writers[SWI_MOST_WRITERS]; /* The latest comes first. */
    int64_t version;                      /* This counts the writes to the values. */
    swi_step *cut;
    sw_cut cut_reason;
    swi_alias *aliases; /* The latest comes first. */
    swi_step *pointer;  /* This is the call that took the address, and its parent is the tensor. */
    bool are_strides_known;
} swi_usage;

/* ---- usage.c ---- */

/* Returns a step with the attempt's call and its input's layout, or NULL if memory runs out, which
 * the watches are told. `parent` may be NULL. */
swi_step *swi_step_of_attempt(const swi_attempt *attempt, const swi_step *parent);

/* The first of these tells the calls on one line apart. */
bool swi_is_same_site(const sw_site *a, const sw_site *b);
bool swi_is_on_same_line(const sw_site *a, const sw_site *b);

/* Says whether `step` has each slot of a storage of `nbytes`. */
bool swi_covers(const swi_step *step, int64_t nbytes);

/* Enters a write, and takes over its step, which may be NULL. */
void swi_usage_write(swi_usage *usage, swi_step *write);
int64_t swi_usage_clock(void);

/* Returns the latest call that wrote to the values, or NULL. */
const swi_writer *swi_usage_last_writer(const swi_usage *usage);

/* Returns the call that was the first to be done with writing after `time`, or NULL. */
const swi_step *swi_usage_write_after(const swi_usage *usage, int64_t time);

/* The storage has no graph because of `cut`, which is taken over and may be NULL. */
void swi_usage_cut(swi_usage *usage, swi_step *cut, sw_cut reason);

/* The storage's values were computed from those of `source`. */
void swi_usage_inherit(swi_usage *usage, const swi_usage *source);

/* Gives the warnings that waited to see whether the program would clear itself. */
void swi_usage_conclude(const swi_usage *usage);

/* Forgets everything, with no warnings. */
void swi_usage_clear(swi_usage *usage);

/* ---- aliases.c ---- */

void swi_alias_take(swi_usage *usage, const swi_step *step, sw_alias_kind kind, int64_t nbytes);
void swi_alias_borrow(swi_usage *usage, const swi_step *step, const void *data, int64_t nbytes);

/* The attempt reads the tensor of `step`, over a storage of `nbytes`. If `twin` is not NULL, the
 * attempt has that other operand with the same elements, which it overwrites if `is_written`. */
typedef struct swi_reading {
    const swi_attempt *attempt;
    const swi_step *step, *twin;
    int64_t nbytes;
    bool is_written;
} swi_reading;
void swi_alias_read(swi_usage *usage, swi_reading reading);

/* The tensor of `step` is about to be written to. */
void swi_alias_write(swi_usage *usage, const swi_step *step);

/* Says whether another library has the memory too, and so may write to it unseen. */
bool swi_aliases_reach_outside(const swi_usage *usage);

void swi_aliases_conclude(const swi_usage *usage);
void swi_aliases_clear(swi_usage *usage);

/* ---- pointers.c ---- */

/* The attempt hands out the address of its input. */
void swi_pointer_take(swi_usage *usage, const swi_attempt *attempt);
void swi_pointer_conclude(const swi_usage *usage);

/* ---- graphs.c ---- */

/* Words a failure, and sets the finding's kind. `step` and `usage` are its tensor's, or NULL. */
void swi_word_graph_failure(sw_finding *finding, const sw_graph_failure *failure,
                            const swi_step *step, const swi_usage *usage);

/* ---- growth.c ---- */

void swi_judge_kept_graphs(const swi_attempt *attempt, const sw_kept_graphs *kept);

#endif
