/* The shape rules of reductions and of topk. */
#ifndef SWI_LAYOUT_REDUCE_H
#define SWI_LAYOUT_REDUCE_H

#include "layout/layout.h"

/* The row-major result of reducing `dims`, or every dim if there are none. `*reduced` gets a bit
 * for each dim that is reduced. */
bool swi_layout_reduce(const sw_layout *in, sw_dims dims, bool keepdim, sw_layout *out,
                       uint64_t *reduced, sw_refusal *why);

/* Refuses, in this category, to reduce a dim that has no entries. */
bool swi_check_entries(const sw_layout *in, uint64_t reduced, sw_category category,
                       sw_refusal *why);

/* The row-major result of taking k entries of `dim`, which has been wrapped. */
bool swi_layout_topk(const sw_layout *in, int64_t k, int dim, sw_layout *out, sw_refusal *why);

#endif
