/* The errors of operands whose sizes must agree: joins and matrix products. None returns NULL. */
#ifndef SWI_OPS_MISMATCHES_H
#define SWI_OPS_MISMATCHES_H

#include "explain/finding.h"
#include "layout/product.h"
#include "ops/arrange/join_rule.h"

/* The join of `count` steps, of which there is at least one. */
swi_join swi_join_of(const swi_step *const *steps, size_t count, int64_t dim, bool stacks);

/* Explains why its rule refuses a join that swi_join_of made. */
sw_error *swi_explain_join(const swi_attempt *attempt, const swi_join *join);

/* Explains why its rule refuses the product of `operands`, left and right. */
sw_error *swi_explain_product(const swi_attempt *attempt, swi_product_ranks ranks,
                              const swi_step *const operands[2]);

/* Explains that the two are of different dtypes. */
sw_error *swi_explain_product_dtypes(const swi_attempt *attempt, const swi_step *const operands[2]);

#endif
