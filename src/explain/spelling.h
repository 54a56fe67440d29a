/* Writing the calls of a fix, which are PyTorch's, as another dialect has them. */
#ifndef SWI_EXPLAIN_SPELLING_H
#define SWI_EXPLAIN_SPELLING_H

#include "explain/fix.h"

/* Returns the dialect in which to write a change to the search's operand. */
const swi_dialect *swi_dialect_for(const swi_search *search);

/* Writes the code and the subject of the fix for a proposal that has calls and works. It writes
 * nothing and returns false if the dialect, which must have spellings, has none for some call. */
bool swi_spell(swi_fix *fix, const swi_dialect *dialect, const swi_search *search,
               const swi_proposal *proposal);

#endif
