/* Where every operation that broadcasts finds its shape. */
#ifndef SWI_OPS_POINTWISE_BROADCAST_H
#define SWI_OPS_POINTWISE_BROADCAST_H

#include "explain/broadcast.h"

/* Sets the rank and the shape of `common` to those that the operands broadcast to, or refuses. */
sw_error *swi_broadcast(const swi_attempt *attempt, const swi_broadcasting *broadcasting,
                        sw_layout *common);

#endif
