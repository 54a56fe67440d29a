/* What the functions that make tensors share. */
#ifndef SWI_OPS_CREATE_CREATE_H
#define SWI_OPS_CREATE_CREATE_H

#include "tensor/tensor.h"

#define SWI_CREATE "create the tensor"

/* A row-major tensor with unset values. */
sw_tensor *swi_create(const swi_attempt *attempt, sw_dims shape, sw_dtype dtype, sw_device device);

/* Writes the elements numbered from `first` to `values`. It is called from several threads. */
typedef void swi_producer(const void *context, int64_t first, int64_t count, void *values);

/* Fills a new row-major tensor with what `produce` gives in `dtype`, and returns it. A failed or
 * meta tensor is returned as it is. */
sw_tensor *swi_generate(sw_tensor *tensor, sw_dtype dtype, swi_producer *produce,
                        const void *context);

#endif
