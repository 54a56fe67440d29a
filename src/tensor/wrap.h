/* Tensors over memory that the library does not own. */
#ifndef SWI_TENSOR_WRAP_H
#define SWI_TENSOR_WRAP_H

#include <stridewise/create.h>

#include "tensor/tensor.h"

/* sw_from_blob, for any call. */
sw_tensor *swi_wrap(const swi_attempt *attempt, const sw_blob *blob, sw_dims shape, sw_dims strides,
                    sw_dtype dtype);

#endif
