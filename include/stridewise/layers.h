/* The dense layers of neural networks, forward only. */
#ifndef STRIDEWISE_LAYERS_H
#define STRIDEWISE_LAYERS_H

#include <stridewise/tensor.h>

/* input @ weight.T + bias, for an input of (..., in), a weight of (out, in) and a bias of (out),
 * which may be NULL. It takes the dtypes that sw_matmul does. */
SW_API sw_tensor *sw_linear_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                               const sw_tensor *bias);

#define sw_linear(...) sw_linear_at(SW_HERE, __VA_ARGS__)

#endif
