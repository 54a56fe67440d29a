/* Finding the step that gave a layout the property that stands in the way. */
#ifndef SWI_HISTORY_BLAME_H
#define SWI_HISTORY_BLAME_H

#include "history/step.h"

/* This is a property of a step's layout. `dims` are in that step's numbering. */
typedef struct swi_blame {
    const swi_step *step;
    sw_fault fault;
    int dims[2];
} swi_blame;

/* Follows the property back through the steps that merely passed it on, to the one that made it.
 * The result's step is NULL if no step is to blame. */
swi_blame swi_blame_origin(swi_blame property);

/* This does the same, but where that step took the property from another of its operands, it goes
 * on to the step that gave it to that one. */
swi_blame swi_blame_culprit(swi_blame property);

/* Says whether an operation gave a step the property, and not just the tensor's creation. */
static inline bool swi_is_derived(swi_blame property) {
    const swi_step *origin = swi_blame_origin(property).step;
    return origin && origin->parent;
}

/* Says whether the step's values are its parent's, as those of a loader's batch are its samples'.
 */
static inline bool swi_passes_values_on(const swi_step *step) {
    return step->effect != SWI_ALLOCATED ||
           (swi_call_has(&step->call, SWI_JOINS) && step->site.is_indirect);
}

/* Returns the first dim after `dim` whose size is not 1, or the rank. */
int swi_next_long_dim(const swi_step *step, int dim);

/* Says whether `outer` and the next long dim cannot merge. */
bool swi_has_gap(const swi_step *step, int outer);

/* Returns the first pair of neighbours that cannot merge. If there is none, it returns the stride
 * of the last dim, or no property at all when the layout is contiguous. */
swi_blame swi_first_gap(const swi_step *step);

bool swi_may_overlap_itself(const swi_step *step);

/* Says whether the program made a tensor of a NumPy array at this step. The tensor's dtype has its
 * origin there: float64 is right for NumPy, and this is where programs convert it. */
bool swi_imports_array(const swi_step *step);

#endif
