/* The errors that only reductions have. */
#ifndef SWI_EXPLAIN_REDUCTIONS_H
#define SWI_EXPLAIN_REDUCTIONS_H

#include "explain/finding.h"

/* The attempt does not take its input's dtype, which is {0} in `reason`. Never NULL. */
sw_error *swi_explain_unreducible(const swi_attempt *attempt, const char *reason);

#endif
