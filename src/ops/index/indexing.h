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

/* The indices have this shape and these strides, and choose among `width` dims from `dim` on. */
typedef struct swi_advanced_index {
    sw_dims shape, strides;
    int dim, width;
    bool is_int32; /* PyTorch copies such an index after broadcasting, so its strides change. */
} swi_advanced_index;

/* The indices broadcast together, and their `rank` dims start at dim `first` of the result. */
typedef struct swi_indexed {
    sw_layout *operands; /* This is room for the layouts of the input and of each index. */
    sw_layout *result;
    sw_layout *source; /* This is the input in the result's shape, with stride 0 in those dims. */
    int first, rank;
} swi_indexed;

/* The indices, of which there is at least one, come in the order of their dims. As in PyTorch,
 * their dims take the place of those that they choose among if these are neighbours, and else go
 * first. */
bool swi_lay_out_indexed(const sw_layout *in, const swi_advanced_index *indices, int count,
                         swi_indexed *out, sw_refusal *why);

#endif
