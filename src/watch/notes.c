#include "watch/notes.h"

#include <string.h>

#include "base/memory.h"
#include "history/site.h"
#include "watch/copies.h"
#include "watch/rules.h"
#include "watch/usage.h"

typedef struct swi_notes swi_notes;

/* A copy that looks like a view in the code is followed until it is clear that it was wanted. */
typedef struct {
    swi_step *step;      /* NULL if the storage is no such copy */
    swi_notes *original; /* counted; NULL if no watch has seen its storage */
    bool is_written;
    sw_site site; /* of the first write */
    const char *form;
} suspect_copy;

/* A copy that the program could leave out is followed until something has need of it. */
typedef struct {
    bool is_followed;
    swi_step *reader;        /* the first call that has read it */
    swi_notes *original;     /* counted; NULL if that storage is older than the watches */
    int64_t original_writes; /* when the copy was made */
} optional_copy;

struct swi_notes {
    swi_notes *previous, *next; /* among those with handles */
    int64_t count;              /* 1 while there are handles, and 1 for each followed copy of it */
    int64_t handles, reach;     /* the bytes that all handles together can reach */
    swi_holding held;           /* It has a maker if the notes are complete. */
    bool is_complete;           /* the storage was born under a watch, so every handle is counted */
    bool is_untouched_copy;
    suspect_copy copy;
    swi_usage usage;
    optional_copy optional;
    int64_t writes;      /* Unlike the usage's version, this outlasts the last handle. */
    swi_step *resize;    /* one that changed the elements' meaning, until they are overwritten */
    swi_step *narrowing; /* the latest view of under a tenth of a large storage */
};

/* Each handle counts as reaching at most this many bytes, so that the sum cannot overflow. */
static const int64_t most_reach = (int64_t)1 << 40;

static swi_notes *live_notes;

/* The notes of a storage that is older than the watches come and go with its views, so the writes
 * to all such storages are counted together. */
static int64_t writes_to_older;

static int64_t *writes_to(swi_notes *notes) {
    return notes && notes->is_complete ? &notes->writes : &writes_to_older;
}

static void drop(swi_notes *notes) {
    if (notes && --notes->count == 0)
        swi_free(notes);
}

static void replace(swi_step **held, const swi_step *step) {
    swi_step *old = *held;
    *held = step ? swi_step_retain(step) : NULL;
    swi_step_release(old);
}

static void clear_suspicion(swi_notes *notes) {
    suspect_copy copy = notes->copy;
    notes->copy = (suspect_copy){0};
    drop(copy.original);
    swi_site_drop(&copy.site);
    swi_step_release(copy.step);
}

static swi_notes *begin_notes(const swi_step *step, int64_t nbytes) {
    swi_notes *notes = swi_allocate(sizeof *notes);
    if (!notes) {
        swi_watch_miss();
        return NULL;
    }
    if (step->is_shadow && strcmp(step->device, "meta") == 0)
        nbytes = 0;
    int64_t serial = swi_watch_next_serial();
    *notes = (swi_notes){.next = live_notes,
                         .count = 1,
                         .held = {.nbytes = nbytes, .serial = serial, .sized_at = serial},
                         .is_complete = step->effect != SWI_SHARED};
    if (live_notes)
        live_notes->previous = notes;
    live_notes = notes;
    if (notes->is_complete) {
        notes->held.maker = swi_step_retain(step);
        swi_watch_count_birth(&notes->held);
    }
    return notes;
}

/* Code that is not watched may need the layout of a copy that it was handed. A copy is also needed
 * if it or its original is written to while it lives, since the two then differ. */
static void judge_copy(const swi_notes *notes) {
    const swi_usage *usage = &notes->usage;
    const optional_copy *copy = &notes->optional;
    bool is_needed = usage->aliases || usage->pointer || notes->writes > 0 ||
                     *writes_to(copy->original) != copy->original_writes;
    swi_watch_judge_copy(notes->held.maker, is_needed ? NULL : copy->reader);
}

static void follow_copy(swi_notes *notes, swi_notes *original) {
    original = original && original->is_complete ? original : NULL;
    if (original)
        original->count++;
    notes->optional = (optional_copy){
        .is_followed = true, .original = original, .original_writes = *writes_to(original)};
}

static void stop_following_copy(swi_notes *notes) {
    optional_copy copy = notes->optional;
    notes->optional = (optional_copy){0};
    drop(copy.original);
    swi_step_release(copy.reader);
}

static void need_copy(swi_notes *notes) {
    swi_watch_judge_copy(notes->held.maker, NULL);
    stop_following_copy(notes);
}

static void end_notes(swi_notes *notes) {
    *(notes->previous ? &notes->previous->next : &live_notes) = notes->next;
    if (notes->next)
        notes->next->previous = notes->previous;
    if (notes->is_complete)
        swi_watch_count_death(&notes->held);
    if (notes->optional.is_followed)
        judge_copy(notes);
    stop_following_copy(notes);
    if (notes->copy.is_written && notes->is_complete)
        swi_warn_lost_write(&notes->copy.site, notes->copy.form, notes->copy.step);
    clear_suspicion(notes);
    replace(&notes->resize, NULL);
    replace(&notes->narrowing, NULL);
    replace(&notes->held.maker, NULL);
    swi_usage_conclude(&notes->usage);
    swi_usage_clear(&notes->usage);
    drop(notes);
}

int64_t swi_note_handle(swi_notes_slot *slot, const swi_step *step, int64_t nbytes) {
    swi_watch_lock();
    swi_notes *notes = *slot ? *slot : begin_notes(step, nbytes);
    int64_t reach = swi_min(swi_reach_of(step), most_reach);
    if (notes) {
        *slot = notes;
        notes->handles++;
        notes->reach += reach;
        if (step->effect == SWI_SHARED && swi_is_narrowing(step, nbytes))
            replace(&notes->narrowing, step);
    }
    swi_watch_unlock();
    return notes ? reach + 1 : 0;
}

void swi_note_release(swi_notes_slot *slot, int64_t noted) {
    swi_watch_lock();
    swi_notes *notes = *slot;
    notes->reach -= noted - 1;
    if (--notes->handles == 0) {
        *slot = NULL;
        end_notes(notes);
    }
    swi_watch_unlock();
}

/* Code that converts a tensor, uses it and then updates it plainly means the converted one. */
static bool is_meant_as_view(const swi_step *copy) {
    return copy->call.op != &swi_op_to && copy->call.op != &swi_op_contiguous;
}

void swi_note_operand(swi_notes_slot *slot) {
    swi_watch_lock();
    swi_notes *notes = *slot;
    if (notes && notes->copy.step &&
        (notes->copy.is_written || !is_meant_as_view(notes->copy.step)))
        clear_suspicion(notes);
    if (notes && notes->resize) {
        swi_warn_resize(notes->resize);
        replace(&notes->resize, NULL);
    }
    if (notes)
        notes->is_untouched_copy = false;
    swi_watch_unlock();
}

void swi_note_read(swi_notes_slot *slot) {
    swi_watch_lock();
    swi_notes *notes = *slot;
    if (notes && notes->optional.is_followed)
        need_copy(notes);
    swi_note_operand(slot);
    swi_watch_unlock();
}

void swi_note_write(swi_notes_slot *slot, const swi_attempt *attempt) {
    swi_watch_lock();
    swi_notes *notes = *slot;
    ++*writes_to(notes);
    suspect_copy *copy = notes && notes->copy.step ? &notes->copy : NULL;
    if (notes) {
        if (notes->is_complete && notes->held.maker->effect == SWI_COPIED &&
            notes->usage.version == 0)
            swi_watch_edit_copy(notes->held.maker);
        notes->is_untouched_copy = false;
        replace(&notes->resize, NULL);
        swi_usage_write(&notes->usage, swi_step_of_attempt(attempt, NULL));
    }
    if (copy && !copy->is_written) {
        /* No write is lost if nobody is left to look for it in the original. */
        const swi_notes *original = copy->original;
        if ((original && original->is_complete && original->handles == 0) ||
            (attempt->site && attempt->site->is_indirect)) {
            clear_suspicion(notes);
        } else {
            copy->is_written = true;
            copy->site = swi_site_keep(attempt->site);
            copy->form = swi_call_form(attempt->call);
        }
    }
    swi_watch_unlock();
}

swi_step *swi_last_write(const swi_notes_slot *slot) {
    swi_watch_lock();
    const swi_writer *writer = *slot ? swi_usage_last_writer(&(*slot)->usage) : NULL;
    swi_step *write = writer ? swi_step_retain(writer->step) : NULL;
    swi_watch_unlock();
    return write;
}

swi_usage *swi_notes_usage(const swi_notes_slot *slot) {
    swi_notes *notes = *slot;
    return notes && swi_is_watching() ? &notes->usage : NULL;
}

swi_holding *swi_notes_holding(const swi_notes_slot *slot) {
    swi_notes *notes = *slot;
    return notes && notes->is_complete ? &notes->held : NULL;
}

void swi_notes_visit(swi_storage_visitor *visit, void *context) {
    swi_watch_lock();
    for (const swi_notes *notes = live_notes; notes; notes = notes->next)
        if (notes->is_complete)
            visit(context, &notes->held);
    swi_watch_unlock();
}

/* In `a[rows][:, columns]`, a write to the second copy is meant for what the first was made from.
 */
static swi_notes *first_original(swi_notes *source) {
    swi_notes *earlier = source && source->is_untouched_copy ? source->copy.original : NULL;
    return earlier && earlier->handles > 0 ? earlier : source;
}

void swi_note_copy(swi_notes_slot *slot, const swi_step *step, swi_notes_slot *source) {
    swi_watch_lock();
    swi_notes *notes = *slot, *original = first_original(*source);
    if (*source && (*source)->is_untouched_copy)
        swi_judge_second_copy(step);
    swi_note_read(source);
    if (notes)
        notes->is_untouched_copy = true;
    if (notes && notes->held.maker == step && swi_copy_is_optional(step))
        follow_copy(notes, original);
    if (notes && swi_may_pass_for_view(step)) {
        notes->copy = (suspect_copy){.step = swi_step_retain(step), .original = original};
        if (original)
            original->count++;
    }
    swi_watch_unlock();
}

/* What a reader's backward pass does with the copy has the reader's site. */
void swi_note_reader(swi_notes_slot *slot, const swi_step *reader, const swi_step *const *operands,
                     size_t count) {
    swi_notes *notes = *slot;
    if (!notes || !notes->optional.is_followed)
        return;
    const swi_step *first = notes->optional.reader;
    if (first && reader->site.is_indirect && swi_is_same_site(&first->site, &reader->site))
        return;
    if (!swi_reads_source_as_well(notes->held.maker, reader, operands, count))
        need_copy(notes);
    else if (!first)
        replace(&notes->optional.reader, reader);
}

/* For the gauges, a storage that changes its size dies and is born again. */
static void resize(swi_notes *notes, int64_t nbytes) {
    if (notes->is_complete)
        swi_watch_count_death(&notes->held);
    notes->held.nbytes = nbytes;
    notes->held.sized_at = swi_watch_next_serial();
    if (notes->is_complete)
        swi_watch_count_birth(&notes->held);
}

void swi_note_relayout(swi_notes_slot *slot, const swi_step *step, int64_t old_nbytes,
                       int64_t nbytes, bool has_other_views) {
    swi_watch_lock();
    swi_notes *notes = *slot;
    if (notes && notes->held.nbytes != nbytes)
        resize(notes, nbytes);
    if (notes && step->parent)
        swi_usage_write(&notes->usage, swi_step_retain(step));
    if (notes && swi_resize_reinterprets(step))
        replace(&notes->resize, step);
    swi_watch_unlock();
    if (old_nbytes > 0 && nbytes > old_nbytes)
        swi_warn_storage_moved(step, old_nbytes, nbytes, has_other_views);
}

void swi_notes_forget(void) {
    for (swi_notes *notes = live_notes; notes; notes = notes->next) {
        clear_suspicion(notes);
        replace(&notes->resize, NULL);
        notes->is_untouched_copy = false;
        stop_following_copy(notes);
        swi_usage_clear(&notes->usage);
    }
}

void swi_notes_conclude(int64_t first_serial) {
    for (const swi_notes *notes = live_notes; notes; notes = notes->next) {
        swi_usage_conclude(&notes->usage);
        if (!notes->is_complete || notes->held.serial < first_serial)
            continue;
        if (notes->optional.reader)
            judge_copy(notes);
        if (notes->copy.is_written && is_meant_as_view(notes->copy.step))
            swi_warn_lost_write(&notes->copy.site, notes->copy.form, notes->copy.step);
        /* Which shadows the program still holds is for their recorder to say. */
        if (notes->narrowing && !notes->narrowing->is_shadow)
            swi_judge_kept(NULL, notes->narrowing, notes->reach, notes->held.nbytes);
    }
}
