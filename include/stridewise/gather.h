/* Reading and writing at the places that a tensor names. See also SW_BY, for sw_index and
 * sw_assign.
 *
 * An index here is of int64 or int32, and cannot count from the end. Every index is checked before
 * anything is written. Where a write names one place twice, the last in row-major order wins. */
#ifndef STRIDEWISE_GATHER_H
#define STRIDEWISE_GATHER_H

#include <stridewise/views.h>

/* The entries of `dim` that `index`, which has at most one dim, names. */
SW_API sw_tensor *sw_index_select_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                     const sw_tensor *index);

/* A tensor of the shape of `index`. For `dim` 1, result[i, j] = tensor[i, index[i, j]]. */
SW_API sw_tensor *sw_gather_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               const sw_tensor *index);

/* For `dim` 1, tensor[i, index[i, j]] = source[i, j]. The source must be of the tensor's dtype. */
SW_API SW_MUST_USE sw_error *sw_scatter__at(const sw_site *site, sw_tensor *tensor, int64_t dim,
                                            const sw_tensor *index, const sw_tensor *source);

/* For `dim` 1, tensor[i, index[i, j]] = value. */
SW_API SW_MUST_USE sw_error *sw_scatter_scalar__at(const sw_site *site, sw_tensor *tensor,
                                                   int64_t dim, const sw_tensor *index,
                                                   sw_scalar value);

/* sw_scatter_ on a row-major copy of the tensor. */
SW_API sw_tensor *sw_scatter_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                const sw_tensor *index, const sw_tensor *source);

/* sw_scatter_scalar_ on a row-major copy of the tensor. */
SW_API sw_tensor *sw_scatter_scalar_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                       const sw_tensor *index, sw_scalar value);

/* A row of int64 for each element that is not 0, in row-major order, with its index in each dim. */
SW_API sw_tensor *sw_nonzero_at(const sw_site *site, const sw_tensor *tensor);

/* The columns of sw_nonzero: a vector of indices for each dim. A tensor with no dims counts as
 * having one. */
SW_API SW_MUST_USE sw_error *sw_nonzero_tuple_at(const sw_site *site, const sw_tensor *tensor,
                                                 sw_pieces **pieces);

#define sw_index_select(...) sw_index_select_at(SW_HERE, __VA_ARGS__)
#define sw_gather(...) sw_gather_at(SW_HERE, __VA_ARGS__)
#define sw_scatter_(...) sw_scatter__at(SW_HERE, __VA_ARGS__)
#define sw_scatter_scalar_(...) sw_scatter_scalar__at(SW_HERE, __VA_ARGS__)
#define sw_scatter(...) sw_scatter_at(SW_HERE, __VA_ARGS__)
#define sw_scatter_scalar(...) sw_scatter_scalar_at(SW_HERE, __VA_ARGS__)
#define sw_nonzero(...) sw_nonzero_at(SW_HERE, __VA_ARGS__)
#define sw_nonzero_tuple(...) sw_nonzero_tuple_at(SW_HERE, __VA_ARGS__)

#endif
