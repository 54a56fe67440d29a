/* What the reductions share. Each has a descriptor made by SWI_REDUCTION, fills in an swi_reducing,
 * and gives it to swi_reduce_tensor. */
#ifndef SWI_OPS_REDUCE_REDUCTION_H
#define SWI_OPS_REDUCE_REDUCTION_H

#include <stridewise/reduce.h>

#include "loop/reduce/reduce.h"
#include "ops/rule.h"

/* A domain is the dtypes that an operation takes, out of those that can be computed on. */
typedef enum swi_domain {
    SWI_ANY_NUMBERS,
    SWI_FRACTIONS,      /* These are the floating-point and complex dtypes. */
    SWI_ORDERED,        /* These are all but the complex ones. */
    SWI_ORDERED_NUMBERS /* These leave out bool too. */
} swi_domain;

/* The input's dtype must be in the domain. If the caller names a dtype `as` to convert it to first,
 * that one must be instead. */
bool swi_is_in_domain(swi_job *job, swi_domain domain, const sw_dtype *as);

/* A reduction is written in one of four ways: over all dims or a list, with or without keepdim. */
typedef struct swi_reduction_forms {
    const char *whole, *whole_kept, *listed, *listed_kept;
} swi_reduction_forms;

/* `option` is "" or one keyword argument, and `comma` is ", " if there is one. */
#define SWI_FORMS(name, comma, option)                                                             \
    {                                                                                              \
        name "(" option ")", name "(dim=None, keepdim=True" comma option ")",                      \
            name "(%o" comma option ")", name "(%o, keepdim=True" comma option ")"                 \
    }

/* These are a reduction's settings. Its call holds `as` and keepdim as numbers, and the dims as a
 * list. */
typedef struct swi_reducing {
    const swi_reduction_forms *forms;
    const sw_scalar *written; /* If this is not NULL, the forms have a %v for it. */
    swi_domain domain;
    const sw_dtype *as; /* This is NULL unless the caller names a dtype. */
    swi_recipe recipe;
    sw_dtype dtype;  /* The first result has this dtype, and a second is of int64 indices. */
    bool is_index;   /* The first result is the indices. */
    bool are_truths; /* The values are 0 or 1, whatever their dtype. */
    bool divides;    /* The recipe's divisor is the number of elements, less the correction. */
    double correction;
    bool needs_entries;   /* There is no answer for no elements. */
    sw_category if_empty; /* That refusal is of this category. */
    double of_nothing;    /* If there is an answer for no elements, it is this. */
} swi_reducing;

bool swi_reduced_layout(swi_viewing *view);
bool swi_plan_reducing(swi_job *job, swi_result_plan *out);
bool swi_run_reducing(swi_job *job, const swi_operand *out);
void swi_guess_reduction(swi_search search);

/* These are the members that every reduction's descriptor has. */
#define SWI_REDUCTION(what, more_traits)                                                           \
    .verb = (what), .traits = SWI_REDUCES | (more_traits), .layout = swi_reduced_layout,           \
    .run = swi_run_reducing, .guess = swi_guess_reduction

/* `indices` is NULL unless the operation has two results. */
sw_pair swi_reduce_tensor(const sw_site *site, const swi_op *op, const sw_tensor *tensor,
                          sw_dims dims, bool keepdim, swi_reducing *how);

/* Returns the dtype of a sum whose caller names none. */
static inline sw_dtype swi_sum_dtype(sw_dtype dtype) {
    return sw_dtype_kind(dtype) < SW_NUMBER_FLOAT ? SW_INT64 : dtype;
}

#endif
