/* What the author of a refused view probably meant. Each function is some descriptors' `guess`. */
#ifndef SWI_OPS_VIEW_GUESSES_H
#define SWI_OPS_VIEW_GUESSES_H

#include "explain/fix.h"

/* This serves any operation with a layout rule that names a dim which its input lacks. */
void swi_guess_dims(swi_search search);

void swi_guess_shape(swi_search search);
void swi_guess_unflatten(swi_search search);
void swi_guess_flatten(swi_search search);
void swi_guess_permute(swi_search search);
void swi_guess_matrix(swi_search search);
void swi_guess_expand(swi_search search);
void swi_guess_index(swi_search search);
void swi_guess_select(swi_search search);
void swi_guess_narrow(swi_search search);
void swi_guess_unfold(swi_search search);
void swi_guess_sizes(swi_search search);
void swi_guess_bytes(swi_search search);

#endif
