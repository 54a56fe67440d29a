/* Two sizes that should be equal. */
#ifndef SWI_EXPLAIN_SIZES_H
#define SWI_EXPLAIN_SIZES_H

#include "explain/finding.h"

/* A dim of a step, or its rank if `dim` is -1. */
typedef struct swi_size {
    const swi_step *step;
    int dim;
    const char *name;
} swi_size;

/* Says where each came from, and blames the first; NULL if they are equal. */
sw_error *swi_explain_sizes(const swi_attempt *attempt, sw_kind kind, const char *message,
                            swi_size blamed, swi_size other);

/* A mismatch is a rule's refusal of the size `given`. The first fact is the size that it expects.
 */
typedef struct swi_mismatch {
    const swi_attempt *attempt;
    const sw_refusal *why;
    swi_size given, model;  /* The model set the expectation, unless it has no step. */
    bool is_against_weight; /* The two are dims of a layer's input and of one of its parameters. */
} swi_mismatch;

/* Returns whether to search for fixes. If a layer was plainly built for another size, a fix to its
 * input would work only by chance. */
bool swi_may_rearrange(const swi_mismatch *mismatch);

/* Words a mismatch and blames one side. It comes after the search, since a fix points to the input.
 * The message names the layer that is running, and the one that the size came from. */
void swi_word_mismatch(sw_finding *finding, const swi_mismatch *mismatch);

/* Does all that for another library's layer. It returns NULL if the sizes agree. */
sw_error *swi_explain_layer_input(const swi_attempt *attempt, swi_size input, swi_size weight,
                                  int64_t groups);

#endif
