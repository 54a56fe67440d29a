/* Following a property back, and suspecting the steps on the way.
 *
 * A size that stands in a call's way has a trail: the steps that made it, changed it and moved its
 * axis. Any of them may be the slip, so each is given a weight, which is a product of three things:
 *
 *   - how likely its side is, by its standing and by how many other sources agree with it;
 *   - how far back it lies, since each change on the way explains the size as well;
 *   - what it did. The strongest sign is that the wanted size was there until this step, or that
 *     it is still there, in another dim, and this step put the two dims as they are.
 *
 * The weights are rules of thumb, which bench/mutants.py measures. They choose what is said, and
 * each thing that is said is true whatever they are. */
#ifndef SWI_EXPLAIN_TRAILS_H
#define SWI_EXPLAIN_TRAILS_H

#include "explain/suspects.h"

/* These are the factors for what a step did. Merely making the size counts as 1. */
#define SWI_TELLING 1.6  /* It lost the wanted size, or moved it elsewhere. */
#define SWI_LIKELY 1.2   /* It made the axes in the wrong order, or too few of them. */
#define SWI_POSSIBLE 0.6 /* It had a hand in the shape, and nothing points to it. */
#define SWI_REMOTE 0.4   /* It did only what it had to. */
/* This is the factor for each later step that has been suspected already. */
#define SWI_FADING 0.8

/* This is the search through the history of one claim. */
typedef struct swi_inquiry {
    swi_suspects *suspects;
    const sw_place *site;
    size_t claim;
    const swi_claim *rival; /* This other claim has another value of the property, or is NULL. */
    int budget;             /* So many more sizes may be traced, since sources branch. */
} swi_inquiry;

static inline swi_blame swi_size_property(const swi_step *step, int dim) {
    return (swi_blame){.step = step, .fault = SW_FAULT_SIZE, .dims = {dim}};
}

static inline swi_blame swi_shape_property(const swi_step *step) {
    return (swi_blame){.step = step, .fault = SW_FAULT_SHAPE};
}

/* Lists a step, unless it is NULL, forgotten or negligible. It keeps its greatest weight. */
void swi_suspect_step(swi_inquiry *q, swi_blame origin, double weight);

bool swi_made_at_same_site(const swi_step *a, const swi_step *b);

/* Returns the constructor of the layer whose work the step is, if the layer has weights. */
const swi_step *swi_builder_of(const swi_step *step);

/* Returns what `part` should have been for `whole` to be `wanted`, in proportion, or else 0. */
int64_t swi_in_proportion(int64_t part, int64_t whole, int64_t wanted);

/* Says whether the rival's size was made from the axis, which may be NULL. What made that axis is
 * then behind both sides, and it is a later step that set them apart. */
bool swi_rival_descends(const swi_inquiry *q, const swi_axis *axis);

/* Suspects the steps that made a size, and the sizes that they made it from. In this and the next,
 * `wanted` is 0 if it is not known. */
void swi_trace_size(swi_inquiry *q, swi_blame size, int64_t wanted, double weight);

/* Suspects each step that moved the axis, counting from either end, or joined or paired it. */
void swi_trace_moves(swi_inquiry *q, swi_blame size, int64_t wanted, double weight);

/* Suspects the steps that put two dims in their order: those that swapped them, and the one at
 * which they first stood together. */
void swi_trace_order(swi_inquiry *q, const swi_step *step, int one, int other, double weight);

/* Suspects the steps that changed a property, the latest most, and the one that made the tensor. */
void swi_trace_changes(swi_inquiry *q, swi_blame property, double weight);

/* A call that the author left out makes no step. It would have come at the end of the last line
 * that shaped the tensor, or of the one before, so this suspects those. */
void swi_trace_last_lines(swi_inquiry *q, const swi_step *step, double weight);

#endif
