/* The errors of layers over images and signals. */
#ifndef SWI_EXPLAIN_SPATIAL_H
#define SWI_EXPLAIN_SPATIAL_H

#include "explain/finding.h"
#include "layout/spatial.h"

/* Explains why the layer's rule refused these operands, with the changes to them that it accepts.
 * It never returns NULL. */
sw_error *swi_explain_spatial(const swi_attempt *attempt, const swi_spatial *layer,
                              const swi_clash *clash, const swi_step *const *steps,
                              const char *const *names);

#endif
