/* The history of a layout: a counted chain of immutable steps, newest first.
 *
 * A step holds no storage, so a history keeps no data alive. A chain is at most SWI_MAX_DEPTH long:
 * abridge.c says what is forgotten. */
#ifndef SWI_HISTORY_STEP_H
#define SWI_HISTORY_STEP_H

#include "base/count.h"
#include "history/call.h"
#include "layout/layout.h"

enum {
    SWI_MAX_DEPTH = 48
};

typedef enum swi_memory_effect {
    SWI_SHARED,    /* the step kept the storage, or took one that existed */
    SWI_ALLOCATED, /* it made a storage, with values of its own */
    SWI_COPIED     /* it made a storage and copied the elements there */
} swi_memory_effect;

typedef struct swi_step swi_step;

struct swi_step {
    swi_count count;
    swi_step *parent;             /* NULL for the step that made the tensor */
    _Atomic(swi_step *) abridged; /* a cache, used only at the greatest depth */
    int depth;
    bool is_reusable; /* its memory may serve another step once it is dead */
    sw_site site;
    swi_call call;
    swi_memory_effect effect;
    sw_dtype dtype;
    bool is_shadow; /* of another library's tensor, as is every step after it */
    _Atomic(bool)
        is_realigned; /* for a reduction: the program has put a dim back into its result */
    swi_step *lender; /* if not NULL, the step to blame for the order in memory, which came from
                         another operand */
    int rank;
    int64_t offset, numel;
    void *lodging[6]; /* room for the handle that was made with the step, to save an allocation */
    int64_t words[];  /* the shape, the strides, then what the call's arguments point to */
};

/* What a step records. `parent` and `site` may be NULL. */
typedef struct swi_record {
    const swi_step *parent;
    const sw_site *site;
    const swi_call *call;
    const sw_layout *layout;
    sw_dtype dtype;
    swi_memory_effect effect;
} swi_record;

/* Returns NULL when memory runs out. */
swi_step *swi_step_new(const swi_record *record);
void swi_step_release(swi_step *step);

static inline swi_step *swi_step_retain(const swi_step *step) {
    swi_covered_count_up(&step->count);
    return (swi_step *)step;
}

static inline sw_dims swi_step_shape(const swi_step *step) {
    return sw_dims_of(step->words, (size_t)step->rank);
}

static inline sw_dims swi_step_strides(const swi_step *step) {
    return sw_dims_of(step->words + step->rank, (size_t)step->rank);
}

static inline int64_t swi_step_size(const swi_step *step, int dim) {
    return step->words[dim];
}

static inline int64_t swi_step_stride(const swi_step *step, int dim) {
    return step->words[step->rank + dim];
}

static inline void swi_step_layout(const swi_step *step, sw_layout *layout) {
    swi_layout_begin(layout, step->offset);
    for (int d = 0; d < step->rank; d++)
        swi_layout_push(layout, swi_step_size(step, d), swi_step_stride(step, d));
}

/* The bytes that the elements would fill if each had a slot of its own, at most INT64_MAX. */
static inline int64_t swi_step_nbytes(const swi_step *step) {
    return swi_multiply_saturating(step->numel, sw_dtype_size(step->dtype));
}

/* A copy of `step` with nothing before it but a copy of its parent; NULL when memory runs out. */
swi_step *swi_step_excerpt(const swi_step *step);

/* For a step at the greatest depth: a shorter chain that ends in a copy of it, lent by it; NULL
 * when memory runs out. */
const swi_step *swi_step_abridged(const swi_step *step);

#endif
