/* Where each axis of a step came from. Nothing is stored for this: it is worked out when asked,
 * from the step's call and the layouts before and after it. */
#ifndef SWI_HISTORY_AXES_H
#define SWI_HISTORY_AXES_H

#include "history/step.h"

typedef enum swi_axis_change {
    SWI_AXIS_KEPT,      /* It is the same axis with the same size, perhaps in another place. */
    SWI_AXIS_CREATED,   /* It owes nothing to the old axes. */
    SWI_AXIS_ADDED,     /* It was added with size 1, or by broadcasting. */
    SWI_AXIS_REDUCED,   /* It is what keepdim leaves of the old axis. */
    SWI_AXIS_CUT,       /* It is a part of the old axis. */
    SWI_AXIS_STRETCHED, /* It is the old axis, made longer. */
    SWI_AXIS_SPLIT,     /* It is one factor of the old axis. */
    SWI_AXIS_MERGED,    /* It is several whole old axes. */
    SWI_AXIS_MIXED      /* It is parts of several old axes. */
} swi_axis_change;

/* An axis was made from the parent's axes `first` to `last`, which are -1 if there are none. */
typedef struct swi_axis_origin {
    swi_axis_change change;
    int first, last;
} swi_axis_origin;

swi_axis_origin swi_step_axis(const swi_step *step, int axis);

/* Returns the parent's axis that ends up in place `axis` when the axes in `dropped` go. */
int swi_surviving_axis(uint64_t dropped, int axis);

/* Counts a dim that a rule has accepted from the front. */
static inline int swi_wrapped(int64_t dim, int rank) {
    return (int)(dim < 0 ? dim + swi_max(rank, 1) : dim);
}

#endif
