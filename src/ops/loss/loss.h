/* What the losses share. */
#ifndef SWI_OPS_LOSS_LOSS_H
#define SWI_OPS_LOSS_LOSS_H

#include <stridewise/layers.h>

#include "ops/rule.h"

static inline bool swi_is_reduction(swi_job *job, sw_loss_reduction reduction) {
    return (unsigned)reduction <= SW_LOSS_NONE ||
           SWI_REFUSE_JOB(job, .category = SW_VALUE_ERROR, .facts = {(int)reduction},
                          .reason = "{0} is not a reduction");
}

/* The size of operand 0 at `dim` must be that of the target, operand 1, at `target_dim`. */
static inline bool swi_matches_target(swi_job *job, int dim, int target_dim) {
    return swi_match(job, (swi_side){0, dim}, (swi_side){1, target_dim},
                     "expects the target's size of {0} and gets {1}");
}

#endif
