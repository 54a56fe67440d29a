/* The checks that a tensor must pass before it is written to. */
#ifndef SWI_TENSOR_WRITE_H
#define SWI_TENSOR_WRITE_H

#include "tensor/access.h"
#include "tensor/scalar.h"

/* Passes on a failed tensor and refuses a read-only one. It returns NULL otherwise. */
static inline sw_error *swi_check_writable(const swi_attempt *attempt, const sw_tensor *tensor) {
    if (swi_failed(tensor))
        return swi_error_of(attempt, tensor);
    if (!tensor->storage->read_only)
        return NULL;
    return swi_explain_with_clone(
        attempt, &(sw_refusal){.reason = "its memory was lent as read-only"}, NULL);
}

/* Refuses the attempt's input if two elements of `part`, a view of it, share a slot. */
static inline sw_error *swi_check_unaliased_part(const swi_attempt *attempt,
                                                 const sw_layout *part) {
    /* The search may cost about as much as the write itself, up to a second or so. */
    const int64_t most_steps = 10000000;
    int64_t budget = swi_min(attempt->input->numel, most_steps) + SW_OVERLAP_BUDGET;
    sw_overlap overlap = sw_layout_self_overlap(part, budget);
    return overlap == SW_OVERLAP_NO ? NULL
                                    : swi_explain_aliased_write(attempt, overlap == SW_OVERLAP_YES);
}

/* Makes that check for a write to the whole input. */
static inline sw_error *swi_check_unaliased(const swi_attempt *attempt) {
    sw_layout layout;
    swi_step_layout(attempt->input, &layout);
    return swi_check_unaliased_part(attempt, &layout);
}

/* PyTorch checks the value of a fill less strictly when there is one element. */
static inline swi_overflow swi_fill_overflow(int64_t count) {
    return count == 1 ? SWI_OVERFLOW_BELOW_32_BITS : SWI_OVERFLOW_REFUSED;
}

/* Stores `value` in `element`, and returns an operand of any shape that repeats it. */
static inline swi_operand swi_repeated(sw_scalar value, sw_dtype dtype, swi_element *element) {
    static const int64_t zero_strides[SW_MAX_DIMS];
    swi_scalar_store(value, element, dtype);
    return (swi_operand){element->bytes, dtype, zero_strides};
}

#endif
