/* Moving single numbers into and out of elements. */
#ifndef SWI_TENSOR_SCALAR_H
#define SWI_TENSOR_SCALAR_H

#include "base/dtype.h"
#include "explain/failures.h"

/* Room for one element of any dtype. */
typedef union swi_element {
    char bytes[SWI_MAX_ELEMENT_SIZE];
    double parts[2];
} swi_element;

sw_scalar swi_scalar_load(const void *element, sw_dtype dtype);
void swi_scalar_store(sw_scalar value, void *element, sw_dtype dtype);

static inline bool swi_is_scalar(sw_scalar value) {
    return (unsigned)value.kind <= SW_NUMBER_COMPLEX;
}

/* PyTorch lets a number too large for a floating-point dtype become infinite in some calls. */
typedef enum swi_overflow {
    SWI_OVERFLOW_REFUSED,
    SWI_OVERFLOW_BELOW_32_BITS,
    SWI_OVERFLOW_ALLOWED
} swi_overflow;

/* Refuses a value that the dtype cannot hold; NULL if it can. As in PyTorch, a fraction is dropped,
 * and a negative integer wraps into an unsigned dtype that could hold its magnitude. */
sw_error *swi_check_scalar(const swi_attempt *attempt, sw_scalar value, sw_dtype dtype,
                           swi_overflow overflow);

#endif
