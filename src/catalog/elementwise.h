/* PyTorch's elementwise signatures, in terms of sw_apply.
 *
 * `a` is the arguments, the operands first. `destination` is the argument for `out`, given or not,
 * or NULL to work in place. */
#ifndef SWI_CATALOG_ELEMENTWISE_H
#define SWI_CATALOG_ELEMENTWISE_H

#include "catalog/catalog.h"

void swi_map_arguments(const sw_site *site, sw_op op, const swi_argument *a, size_t arity,
                       const swi_argument *destination, swi_result *out);

/* SW_ADD or SW_SUB, whose third argument is alpha. */
void swi_map_scaled(const sw_site *site, sw_op op, const swi_argument *a,
                    const swi_argument *destination, swi_result *out);

/* The third argument is the rounding mode. */
void swi_map_division(const swi_context *context, const swi_argument *a,
                      const swi_argument *destination, swi_result *out);

/* Either bound may be left out. */
void swi_map_clamp(const swi_context *context, const swi_argument *a,
                   const swi_argument *destination, swi_result *out);

void swi_positive(const swi_context *context, const sw_tensor *tensor, swi_result *out);
void swi_equal(const sw_site *site, const sw_tensor *a, const sw_tensor *b, swi_result *out);

/* isclose or allclose, by the type of the result. */
void swi_closeness(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_result_dtype(const sw_site *site, const swi_argument *a, swi_result *out);

#endif
