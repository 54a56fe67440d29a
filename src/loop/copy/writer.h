/* The last step of every copy: items that a strategy has put in order reach the destination,
 * converted, spread to its step or streamed as the plan requires. One thread uses a writer. */
#ifndef SWI_LOOP_COPY_WRITER_H
#define SWI_LOOP_COPY_WRITER_H

#include <stdalign.h>

#include "base/cpu.h"
#include "loop/copy/plan.h"

enum {
    SWI_STAGE_BYTES = 4096
};

typedef struct swi_writer {
    const swi_copy_plan *plan;
    bool direct;
    int64_t capacity; /* At most so many items can be reserved at once. */
    char *to;         /* The staged items belong here. */
    int64_t staged;
    alignas(SWI_CACHE_LINE) char stage[SWI_STAGE_BYTES];
} swi_writer;

/* Says whether kernels may write straight to the destination. */
static inline bool swi_writes_directly(const swi_copy_plan *plan) {
    return plan->to_dtype == plan->from_dtype && plan->to_step == plan->to_size && !plan->streams;
}

/* Says whether the copy may stream. That saves reading each line before it is written, but only on
 * runs of several lines. */
bool swi_can_stream(const swi_copy_plan *plan);

/* Starts a writer with nothing staged. */
void swi_open_writer(swi_writer *writer, const swi_copy_plan *plan);

/* Writes any number of adjacent items of the source's dtype along the destination's fastest axis.
 */
void swi_write(const swi_copy_plan *plan, char *to, const char *items, int64_t count);

/* Writes the staged items. */
void swi_flush(swi_writer *writer);

/* Returns where to put the items that swi_write would be given; fill it before the next call.
 * Reservations that follow each other in the destination are written together. */
static inline char *swi_reserve(swi_writer *writer, char *to, int64_t count) {
    assert(count <= writer->capacity);
    if (writer->direct)
        return to;
    const swi_copy_plan *plan = writer->plan;
    if (to - writer->to != writer->staged * plan->to_step ||
        writer->staged + count > writer->capacity) {
        swi_flush(writer);
        writer->to = to;
    }
    writer->staged += count;
    return writer->stage + (writer->staged - count) * plan->from_size;
}

/* Makes what this thread has written visible to others. */
void swi_finish_writing(const swi_copy_plan *plan);

/* Writes the staged items, and then calls swi_finish_writing. */
void swi_close_writer(swi_writer *writer);

#endif
