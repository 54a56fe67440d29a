/* The shape rules of indexing by tensors, and of gather and scatter. */
#ifndef SWI_OPS_INDEX_RULE_H
#define SWI_OPS_INDEX_RULE_H

#include "layout/layout.h"

/* Indices of this shape and these strides, which choose among `width` dims from `dim` on. A mask
 * counts as the list of its true elements. */
typedef struct swi_pick {
    sw_dims shape, strides;
    int dim, width;
    bool is_narrow; /* of int32, which PyTorch copies once it is broadcast, changing its strides */
} swi_pick;

/* The picks broadcast together, and their `rank` dims start at dim `first` of the result. */
typedef struct swi_picked {
    sw_layout result;
    sw_layout source; /* the input in the result's shape, with stride 0 in those dims */
    int first, rank;
} swi_picked;

/* The picks, of which there is at least one, come in the order of their dims. As in PyTorch, their
 * dims take the place of those that they choose among if these are neighbours, and else go first.
 */
bool swi_layout_pick(const sw_layout *in, const swi_pick *picks, int count, swi_picked *out,
                     sw_refusal *why);

/* Checks that `index` has the rank of `in`, and is no larger in any dim but `dim`, which may be -1.
 * Then `out` is `in` cut to the shape of `index`, with stride 0 in `dim`. A tensor with no dims
 * counts as having one, of size 1. */
bool swi_layout_under_index(const sw_layout *in, int dim, sw_dims index, sw_layout *out,
                            sw_refusal *why);

#endif
