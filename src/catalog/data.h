/* Tensors from nested lists. */
#ifndef SWI_CATALOG_DATA_H
#define SWI_CATALOG_DATA_H

#include "catalog/catalog.h"

/* A new tensor of `data`: a number, a tensor, or sequences of them. If `dtype` is NULL it is
 * inferred, as torch.tensor does. */
sw_tensor *swi_tensor_from_data(const swi_context *context, const swi_value *data,
                                const sw_dtype *dtype, sw_device device);

/* The dtype that PyTorch gives a Python number. */
sw_dtype swi_dtype_for(sw_scalar number);

#endif
