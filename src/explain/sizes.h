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

/* Words a rule's refusal of the size `given`. `model` set the expectation, unless it has no step.
 * The message names the layer that is running, and the one that the size came from. */
void swi_word_mismatch(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why,
                       swi_size given, swi_size model);

#endif
