/* What the watches remember about a storage, from the first handle on it that they see until the
 * last of those is released. From that come the findings that take more than one call to make. */
#ifndef SWI_WATCH_NOTES_H
#define SWI_WATCH_NOTES_H

#include "explain/finding.h"

/* A storage's pointer to its notes, or NULL. */
typedef _Atomic(struct swi_notes *) swi_notes_slot;

/* This is the memory of a storage that was born under a watch. */
typedef struct swi_holding {
    swi_step *maker;
    int64_t nbytes;
    int64_t serial;   /* Storages are numbered in order of birth. */
    int64_t sized_at; /* It got its size at this number, or at 0 if it is older than the watches. */
    sw_memory_kind kind;
} swi_holding;

static inline bool swi_is_older(const swi_holding *held) {
    return held->sized_at == 0;
}

/* A handle has `step` over a storage of `nbytes`. Unless the result is 0, give it to
 * swi_note_release when the handle loses that step. */
int64_t swi_note_handle(swi_notes_slot *slot, const swi_step *step, int64_t nbytes);
void swi_note_release(swi_notes_slot *slot, int64_t noted);

/* The elements were read, or are about to be written. */
void swi_note_read(swi_notes_slot *slot);
void swi_note_write(swi_notes_slot *slot, const swi_attempt *attempt);

/* The elements were read by a call that swi_note_reader is told of. Any other read may depend on
 * their layout. */
void swi_note_operand(swi_notes_slot *slot);

/* Returns the last write that a watch saw, as a step with no parent, or NULL. The caller releases
 * it. */
swi_step *swi_last_write(const swi_notes_slot *slot);

/* Returns how the storage has been used, or NULL if no open watch knows it. The caller holds the
 * lock. */
struct swi_usage *swi_notes_usage(const swi_notes_slot *slot);

/* Returns NULL if the storage was not born under a watch. The caller holds the lock. */
swi_holding *swi_notes_holding(const swi_notes_slot *slot);

/* Calls `visit` for each living storage that was born under a watch. It takes the lock. */
typedef void swi_storage_visitor(void *context, const swi_holding *held);
void swi_notes_visit(swi_storage_visitor *visit, void *context);

/* `step` made the storage by copying from another. */
void swi_note_copy(swi_notes_slot *slot, const swi_step *step, swi_notes_slot *source);

/* `reader` was made from the storage, by a call on `count` operands. `operands` has the first two.
 * The caller holds the lock. */
void swi_note_reader(swi_notes_slot *slot, const swi_step *reader, const swi_step *const *operands,
                     size_t count);

/* `step` changed a handle's layout in place, and perhaps the size of its storage. */
void swi_note_relayout(swi_notes_slot *slot, const swi_step *step, int64_t old_nbytes,
                       int64_t nbytes, bool has_other_views);

/* Drops what earlier watches left open, so that a new one does not report their code. The caller
 * holds the lock. */
void swi_notes_forget(void);

/* Judges the living storages numbered from `first_serial`. The caller holds the lock. */
void swi_notes_conclude(int64_t first_serial);

#endif
