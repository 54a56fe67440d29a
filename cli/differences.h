/* Where Stridewise accepts what PyTorch refuses. */
#ifndef SWI_CLI_DIFFERENCES_H
#define SWI_CLI_DIFFERENCES_H

#include "evaluate.h"

/* A static sentence that says what PyTorch would refuse in this step, or NULL. A report itself
 * notes the negative steps and strides of its rows, so these are looked for only in arguments. */
const char *swi_difference_from_pytorch(const swi_evaluated_call *step);

#endif
