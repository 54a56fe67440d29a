/* What every operation that writes to an existing tensor shares. */
#ifndef SWI_TENSOR_WRITE_H
#define SWI_TENSOR_WRITE_H

#include "tensor/access.h"
#include "tensor/scalar.h"

sw_error *swi_explain_read_only(const swi_attempt *attempt);

/* Passes on a failed tensor and refuses a read-only one; NULL if it can be written to. */
static inline sw_error *swi_check_writable(const swi_attempt *attempt, const sw_tensor *tensor) {
    if (swi_failed(tensor))
        return swi_error_of(attempt, tensor);
    return tensor->storage->read_only ? swi_explain_read_only(attempt) : NULL;
}

/* Tells the watches of a write. Call it once nothing can fail, and before opening the tensor, which
 * they would take for a read. */
void swi_announce_write(const swi_attempt *attempt, const sw_tensor *tensor);

/* Refuses the attempt's input if two of its elements share a slot; NULL if none do. */
sw_error *swi_check_unaliased(const swi_attempt *attempt);

/* The same for a write to only this view of the input. */
sw_error *swi_check_unaliased_part(const swi_attempt *attempt, const sw_layout *part);

/* As in PyTorch, an assignment ignores leading dims of size 1 that a destination of `rank` lacks.
 */
sw_tensor *swi_without_leading_ones(const sw_site *site, const sw_tensor *source, int rank);

/* PyTorch's fill_ checks the value less strictly when there is one element. */
static inline swi_overflow swi_fill_overflow(const sw_tensor *tensor) {
    return sw_numel(tensor) == 1 ? SWI_OVERFLOW_BELOW_32_BITS : SWI_OVERFLOW_REFUSED;
}

/* Sets every element to a value that has been checked. */
void swi_fill(sw_tensor *tensor, sw_scalar value);

#endif
