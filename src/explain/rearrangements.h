/* Fixes for a layer whose rule refuses its operands. */
#ifndef SWI_EXPLAIN_REARRANGEMENTS_H
#define SWI_EXPLAIN_REARRANGEMENTS_H

#include "explain/finding.h"
#include "layout/clash.h"

/* A call that `rule` refused. An absent operand has no step. The last word of an operand's name
 * stands for it in code. */
typedef struct swi_refused_layer {
    swi_shape_rule *rule;
    const void *settings;
    int count;
    const swi_step *const *steps;
    const sw_dims *shapes;
    const char *const *names;
} swi_refused_layer;

/* Offers the moves, squeezes and unsqueezes of either side of the clash that the rule accepts. */
void swi_propose_rearrangements(sw_finding *finding, const swi_refused_layer *layer,
                                const swi_clash *clash);

#endif
