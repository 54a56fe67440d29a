/* What the reductions share: each describes itself as an swi_reduction_request, and runs that. */
#ifndef SWI_OPS_REDUCE_REDUCTION_H
#define SWI_OPS_REDUCE_REDUCTION_H

#include <stridewise/reduce.h>

#include "loop/reduce/reduce.h"
#include "tensor/access.h"

/* A reduction's code over all dims, the same with keepdim, and those two over a list of dims. Each
 * option is "" or one keyword argument; `comma` is ", " if there is one. */
#define SWI_FORMS(name, comma, option)                                                             \
    {                                                                                              \
        name "(" option ")", name "(dim=None, keepdim=True" comma option ")",                      \
            name "(%o" comma option ")", name "(%o, keepdim=True" comma option ")"                 \
    }

typedef struct swi_reduction_wording {
    const char *verb;
    const char *forms[4];
} swi_reduction_wording;

static inline swi_call swi_reduction_call(const swi_reduction_wording *wording, sw_dims dims,
                                          bool keepdim) {
    return (swi_call){.rule = SWI_RULE_REDUCE,
                      .form = wording->forms[2 * (dims.count > 0) + keepdim],
                      .verb = wording->verb,
                      .numbers = {0, keepdim},
                      .lists = {dims}};
}

typedef struct swi_reduction_request {
    swi_recipe recipe;
    sw_dtype dtype; /* of the values */
    bool omits_values, has_indices;
    bool are_truths; /* the values are 0 or 1, whatever their dtype */
    bool divides;    /* the recipe's divisor is the number of elements, less the correction */
    double correction;
    bool needs_entries; /* if not, this is the value for no elements: */
    double of_nothing;
    sw_category if_empty; /* else the error is of this category */
} swi_reduction_request;

/* Runs the call, of which it completes `dropped` and `fresh`, on a tensor that has passed
 * swi_check_reducible. A result that is not asked for is NULL. */
sw_pair swi_run_reduction(const sw_site *site, swi_call *call, const sw_tensor *tensor,
                          const swi_reduction_request *request);

/* The dtypes that an operation takes, out of those that can be computed on. */
typedef enum swi_domain {
    SWI_ANY_NUMBERS,
    SWI_FRACTIONS,      /* floating-point or complex */
    SWI_ORDERED,        /* not complex */
    SWI_ORDERED_NUMBERS /* nor bool */
} swi_domain;

/* Passes on a failed tensor, and refuses one whose dtype is outside the domain; else NULL. */
sw_error *swi_check_reducible(const sw_site *site, const swi_call *call, const sw_tensor *tensor,
                              swi_domain domain);

/* The same for a tensor that is first converted to `dtype`, which is what the domain must hold. */
sw_error *swi_check_reducible_as(const sw_site *site, const swi_call *call, const sw_tensor *tensor,
                                 swi_domain domain, sw_dtype dtype);

/* The dtype of a sum, unless the caller names one. */
static inline sw_dtype swi_sum_dtype(sw_dtype dtype) {
    return swi_dtypes[dtype].kind < SW_NUMBER_FLOAT ? SW_INT64 : dtype;
}

/* The dtype in which elements are added or multiplied. */
static inline sw_dtype swi_accumulator(sw_dtype dtype) {
    return swi_compute_dtype(swi_sum_dtype(dtype));
}

/* Two failed tensors that take over `error`. */
sw_pair swi_pair_failing(sw_error *error);

/* Allocates values of the request's dtype and int64 indices, as wanted. If either fails, it
 * releases both and returns the error. */
sw_error *swi_allocate_pair(const swi_attempt *attempt, swi_request request, bool has_values,
                            bool has_indices, sw_pair *pair);

/* Releases a pair whose loop ran out of memory, and returns that failure. */
sw_error *swi_abandon_pair(sw_pair pair);

#endif
