/* Two sizes that should be equal. */
#ifndef SWI_EXPLAIN_SIZES_H
#define SWI_EXPLAIN_SIZES_H

#include "explain/finding.h"
#include "layout/clash.h"

/* A dim of a step, or its rank if `dim` is -1. */
typedef struct swi_size {
    const swi_step *step;
    int dim;
    const char *name;
} swi_size;

/* Says where each came from, and blames the first; NULL if they are equal. */
sw_error *swi_explain_sizes(const swi_attempt *attempt, sw_kind kind, const char *message,
                            swi_size blamed, swi_size other);

/* Explains why a layer's rule refused these operands, and never returns NULL. The message names the
 * layer that is running, and the one that the size came from. */
sw_error *swi_explain_clash(const swi_attempt *attempt, const swi_clash *clash,
                            const swi_step *const *steps, const char *const *names);

/* Begins that error for a mismatch of sizes, for callers who have their own fixes to try. */
void swi_draft_clash(sw_error *draft, const swi_attempt *attempt, const swi_clash *clash,
                     const swi_step *const *steps, const char *const *names);

#endif
