/* Why a step copied. */
#ifndef SWI_EXPLAIN_COPIES_H
#define SWI_EXPLAIN_COPIES_H

#include "history/step.h"

#define SWI_ASKED_FOR "a copy was asked for"

/* Returns the reason as a static sentence. */
const char *swi_copy_reason(const swi_step *step);

/* Whether the same call makes no copy of other tensors, so that the code does not show it. */
bool swi_copy_is_hidden(const swi_step *step);

#endif
