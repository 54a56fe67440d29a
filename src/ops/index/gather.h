/* What other operations borrow from index_select. */
#ifndef SWI_OPS_INDEX_GATHER_H
#define SWI_OPS_INDEX_GATHER_H

#include "tensor/tensor.h"

/* sw_index_select, on record as `attempt`. */
sw_tensor *swi_select_entries(swi_attempt attempt, const sw_tensor *tensor, int64_t dim,
                              const sw_tensor *index);

#endif
