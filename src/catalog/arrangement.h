/* The operations of arrangement.def that take more than one C call. */
#ifndef SWI_CATALOG_ARRANGEMENT_H
#define SWI_CATALOG_ARRANGEMENT_H

#include "catalog/catalog.h"

/* Gives the result of repeat_interleave, which it takes over, unless `options`, the dim and the
 * output_size, promise another size. */
void swi_check_output_size(const swi_context *context, sw_tensor *result,
                           const swi_argument *options, swi_result *out);
sw_tensor *swi_repeat_positions(const swi_context *context, const sw_tensor *repeats);

/* Gives pieces if `as_tuple`, and else a tensor. */
void swi_nonzero(const sw_site *site, const sw_tensor *tensor, bool as_tuple, swi_result *out);

#endif
