/* Scaling and shifting elements by numbers that vary along some of their dims. */
#ifndef SWI_OPS_NORMALIZE_LOOP_RESCALE_H
#define SWI_OPS_NORMALIZE_LOOP_RESCALE_H

#include "loop/copy/copy.h"

/* Sets `to` to from * scale + shift. `to` has no gaps, and has elements. `scale` and `shift` are of
 * its compute dtype and share their strides, which are 0 or 1 along the fastest dim of `to`. */
void swi_rescale(sw_dims shape, swi_operand to, swi_operand from, swi_operand scale,
                 swi_operand shift);

#endif
