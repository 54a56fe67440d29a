/* Where each axis of a step came from. Nothing is stored for this: it is worked out when asked,
 * from the step's call and the layouts before and after it. */
#ifndef SWI_HISTORY_AXES_H
#define SWI_HISTORY_AXES_H

#include "history/step.h"

typedef enum swi_axis_change {
    SWI_AXIS_KEPT,      /* the same axis with the same size, perhaps in another place */
    SWI_AXIS_CREATED,   /* owes nothing to the old axes */
    SWI_AXIS_ADDED,     /* by None, unsqueeze or a view, with size 1, or by broadcasting */
    SWI_AXIS_REDUCED,   /* what keepdim leaves of the old axis */
    SWI_AXIS_CUT,       /* a part of the old axis */
    SWI_AXIS_STRETCHED, /* the old axis, made longer */
    SWI_AXIS_SPLIT,     /* one factor of the old axis */
    SWI_AXIS_MERGED,    /* several whole old axes */
    SWI_AXIS_MIXED      /* parts of several old axes */
} swi_axis_change;

/* An axis was made from the parent's axes `first` to `last`, which are -1 if there are none. */
typedef struct swi_axis_origin {
    swi_axis_change change;
    int first, last;
} swi_axis_origin;

swi_axis_origin swi_step_axis(const swi_step *step, int axis);

#endif
