/* Subscripts among which there are tensors. */
#ifndef SWI_OPS_INDEX_INDEXING_H
#define SWI_OPS_INDEX_INDEXING_H

#include "layout/part.h"
#include "tensor/tensor.h"

/* This is false for a list that cannot be read, which the rule for views refuses. */
static inline bool swi_has_index_tensor(sw_subscripts subscripts) {
    if (!subscripts.values || subscripts.count > SWI_MAX_SUBSCRIPTS)
        return false;
    for (size_t i = 0; i < subscripts.count; i++)
        if (subscripts.values[i].kind == SW_SUBSCRIPT_TENSOR)
            return true;
    return false;
}

/* These serve sw_index, and sw_assign or, if `value` is not NULL, sw_assign_scalar. */
sw_tensor *swi_index_by_tensors(const sw_site *site, const sw_tensor *tensor,
                                sw_subscripts subscripts);
sw_error *swi_assign_by_tensors(const sw_site *site, sw_tensor *tensor, sw_subscripts subscripts,
                                const sw_tensor *source, const sw_scalar *value);

/* Drops the leading dims of size 1 that a destination of `rank` lacks, as PyTorch does. */
sw_tensor *swi_without_leading_ones(const sw_site *site, const sw_tensor *source, int rank);

#endif
