/* Changing a tensor's layout in place. No other thread may be using the same handle, and the lists
 * that sw_shape and sw_strides returned for it die. Other views keep their layouts. */
#ifndef STRIDEWISE_RESIZE_H
#define STRIDEWISE_RESIZE_H

#include <stridewise/tensor.h>

/* Lays a dense layout of `shape` over the storage, from the tensor's offset, ignoring its strides.
 * A storage that is too small regrows, its new bytes zero, and all its views follow. That fails if
 * the storage is pinned or its memory is not the library's. With SW_PRESERVE_FORMAT a new shape is
 * row-major, and the same shape changes nothing. */
SW_API SW_MUST_USE sw_error *sw_resize__at(const sw_site *site, sw_tensor *tensor, sw_dims shape,
                                           sw_memory_format format);

/* Gives `tensor` the storage and the layout of `source`, whose dtype must be the same. */
SW_API SW_MUST_USE sw_error *sw_set__at(const sw_site *site, sw_tensor *tensor,
                                        const sw_tensor *source);

/* Lays any layout over `storage`, which regrows as for resize_. `strides` may be SW_NO_DIMS for
 * row-major. */
SW_API SW_MUST_USE sw_error *sw_set_storage__at(const sw_site *site, sw_tensor *tensor,
                                                const sw_storage *storage, int64_t offset,
                                                sw_dims shape, sw_dims strides);

/* sw_transpose, applied to the handle itself. */
SW_API SW_MUST_USE sw_error *sw_transpose__at(const sw_site *site, sw_tensor *tensor, int64_t dim0,
                                              int64_t dim1);

/* sw_t, applied to the handle itself. */
SW_API SW_MUST_USE sw_error *sw_t__at(const sw_site *site, sw_tensor *tensor);

/* sw_squeeze, applied to the handle itself. */
SW_API SW_MUST_USE sw_error *sw_squeeze__at(const sw_site *site, sw_tensor *tensor);

/* sw_squeeze_dims, applied to the handle itself. */
SW_API SW_MUST_USE sw_error *sw_squeeze_dims__at(const sw_site *site, sw_tensor *tensor,
                                                 sw_dims dims);

/* sw_unsqueeze, applied to the handle itself. */
SW_API SW_MUST_USE sw_error *sw_unsqueeze__at(const sw_site *site, sw_tensor *tensor, int64_t dim);

#define sw_resize_(...) sw_resize__at(SW_HERE, __VA_ARGS__)
#define sw_set_(...) sw_set__at(SW_HERE, __VA_ARGS__)
#define sw_set_storage_(...) sw_set_storage__at(SW_HERE, __VA_ARGS__)
#define sw_transpose_(...) sw_transpose__at(SW_HERE, __VA_ARGS__)
#define sw_t_(...) sw_t__at(SW_HERE, __VA_ARGS__)
#define sw_squeeze_(...) sw_squeeze__at(SW_HERE, __VA_ARGS__)
#define sw_squeeze_dims_(...) sw_squeeze_dims__at(SW_HERE, __VA_ARGS__)
#define sw_unsqueeze_(...) sw_unsqueeze__at(SW_HERE, __VA_ARGS__)

#endif
