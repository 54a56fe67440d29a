/* The layout of what index tensors select. NumPy calls them advanced indices. */
#ifndef SWI_OPS_INDEX_RULE_H
#define SWI_OPS_INDEX_RULE_H

#include "layout/layout.h"

/* The indices have this shape and these strides, and choose among `width` dims from `dim` on. */
typedef struct swi_advanced_index {
    sw_dims shape, strides;
    int dim, width;
    bool is_int32; /* PyTorch copies such an index after broadcasting, so its strides change. */
} swi_advanced_index;

/* The indices broadcast together, and their `rank` dims start at dim `first` of the result. */
typedef struct swi_indexed {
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
