/* The reductions whose PyTorch signature takes more than one C call. */
#ifndef SWI_CATALOG_REDUCTIONS_H
#define SWI_CATALOG_REDUCTIONS_H

#include "catalog/catalog.h"

/* Takes over the pair, and gives it or its error. */
void swi_give_pair(sw_pair pair, swi_result *out);

/* any() or all(), for which PyTorch takes an empty list to mean no dims. `a` is the tensor, the
 * dims and keepdim. */
typedef sw_tensor *swi_truth_test(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                                  bool keepdim);
sw_tensor *swi_test_truth(const sw_site *site, swi_truth_test *test, const swi_argument *a);

/* var() or std(). `a` is the tensor, the dims, the correction and keepdim. */
typedef sw_tensor *swi_spread(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                              bool keepdim, double correction);
void swi_corrected_spread(const swi_context *context, const char *name, swi_spread *spread,
                          const swi_argument *a, swi_result *out);

/* `a` is the tensor, p as a number or as a name, the dims, keepdim and the dtype. */
void swi_numbered_norm(const swi_context *context, const swi_argument *a, swi_result *out);
void swi_named_norm(const swi_context *context, const swi_argument *a, swi_result *out);

#endif
