/* Tensors: their lifetime, their layout, and reading their elements. */
#ifndef STRIDEWISE_TENSOR_H
#define STRIDEWISE_TENSOR_H

#include <stridewise/dtype.h>
#include <stridewise/layout.h>
#include <stridewise/storage.h>

/* A borrowed list of tensors. SW_TENSORS(a, b) writes one in place, as SW_DIMS does. */
typedef const sw_tensor *sw_borrowed_tensor;
typedef struct sw_tensors {
    const sw_borrowed_tensor *values;
    size_t count;
} sw_tensors;

#define SW_TENSORS(...) SW_LIST_OF(sw_tensors, sw_borrowed_tensor, __VA_ARGS__)

/* ---- Lifetime and failure ---- */

/* The same handle, with one more count. sw_detach makes a separate handle. */
SW_API sw_tensor *sw_retain(const sw_tensor *tensor);

/* Drops a count, and frees the handle with its last one. */
SW_API void sw_release(sw_tensor *tensor);

/* For a view, the tensor that its chain of views began with, which the view keeps alive. NULL for
 * any other tensor, and, as in PyTorch, for the results of sw_detach and sw_view_dtype. */
SW_API const sw_tensor *sw_base(const sw_tensor *tensor);

#if defined(__GNUC__)
static inline void sw_release_variable(sw_tensor **variable) {
    sw_release(*variable);
}
/* `SW_AUTO sw_tensor *x = ...;` releases x when it leaves its scope. */
#define SW_AUTO __attribute__((cleanup(sw_release_variable)))
#endif

/* Whether the tensor holds an error in place of elements. */
SW_API bool sw_failed(const sw_tensor *tensor);

/* Why the tensor failed, or NULL if it did not. */
SW_API const sw_error *sw_tensor_error(const sw_tensor *tensor);

/* A failed tensor that holds `error`, for a function of your own that returns a tensor. A NULL
 * error is taken to mean that memory ran out. */
SW_API sw_tensor *sw_failed_tensor(const sw_error *error);

/* ---- Layout ---- */

/* The number of dims. */
SW_API int sw_dim(const sw_tensor *tensor);

/* The number of elements. */
SW_API int64_t sw_numel(const sw_tensor *tensor);

/* The slot of the storage that element [0, 0, ...] is in. */
SW_API int64_t sw_storage_offset(const sw_tensor *tensor);

/* The size of each dim. The list lives until the tensor is released or given to a function of
 * resize.h. */
SW_API sw_dims sw_shape(const sw_tensor *tensor);

/* The stride of each dim, in elements. The list lives as long as that of sw_shape. */
SW_API sw_dims sw_strides(const sw_tensor *tensor);

/* Reads the size of one dimension, which may count from the end. */
SW_API SW_MUST_USE sw_error *sw_size_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                        int64_t *size);

/* Reads the stride of one dimension, which may count from the end. */
SW_API SW_MUST_USE sw_error *sw_stride_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                          int64_t *stride);

/* Copies the shape, the strides and the offset to `layout`. */
SW_API void sw_tensor_layout(const sw_tensor *tensor, sw_layout *layout);

/* The type of the elements. */
SW_API sw_dtype sw_tensor_dtype(const sw_tensor *tensor);

/* The device of the tensor's storage. */
SW_API sw_device sw_tensor_device(const sw_tensor *tensor);

/* Whether the elements fill a block of memory in the order that `format` names. */
SW_API bool sw_is_contiguous(const sw_tensor *tensor, sw_memory_format format);

/* ---- Memory ---- */

/* The whole storage that the tensor is a view of. */
SW_API const sw_storage *sw_tensor_storage(const sw_tensor *tensor);

/* The address of element [0, 0, ...]; NULL for a meta tensor or one with no elements. */
SW_API void *sw_data_ptr(const sw_tensor *tensor);

/* Whether both are views of one storage, even of parts that do not meet. */
SW_API bool sw_shares_storage(const sw_tensor *a, const sw_tensor *b);

/* Whether some element of `a` and some element of `b` have a byte in common. */
SW_API sw_overlap sw_shares_memory(const sw_tensor *a, const sw_tensor *b);

/* ---- Elements ---- */

/* Reads the one element of a tensor that has exactly one. */
SW_API SW_MUST_USE sw_error *sw_item_at(const sw_site *site, const sw_tensor *tensor,
                                        sw_scalar *value);

/* Reads the element at `position`, which has an index for each dimension. */
SW_API SW_MUST_USE sw_error *sw_element_at(const sw_site *site, const sw_tensor *tensor,
                                           sw_dims position, sw_scalar *value);

/* Reads `count` elements in row-major order, starting with the one numbered `first`. */
SW_API SW_MUST_USE sw_error *sw_elements_at(const sw_site *site, const sw_tensor *tensor,
                                            int64_t first, int64_t count, sw_scalar *values);

/* ---- Printing ---- */

/* The options of torch.set_printoptions. Start from SW_PRINT_DEFAULTS. */
typedef struct sw_print_options {
    size_t struct_size;
    int64_t precision;
    int64_t threshold; /* a tensor with more elements is summarised */
    int64_t edgeitems;
    int64_t linewidth;
    int64_t sci_mode; /* 0, 1, or SW_OMITTED to choose from the values */
} sw_print_options;

#define SW_PRINT_DEFAULTS                                                                          \
    { sizeof(sw_print_options), 4, 1000, 3, 80, SW_OMITTED }

/* The tensor as PyTorch prints it, without a final newline; for a failed tensor, its error.
 * `options` may be NULL; negative ones count as 0, and precision stops at 1074. Where the text
 * would take about a gigabyte or more, the values are left out. Free the result with sw_free. */
SW_API char *sw_repr(const sw_tensor *tensor, const sw_print_options *options);

#define sw_size(...) sw_size_at(SW_HERE, __VA_ARGS__)
#define sw_stride(...) sw_stride_at(SW_HERE, __VA_ARGS__)
#define sw_item(...) sw_item_at(SW_HERE, __VA_ARGS__)
#define sw_element(...) sw_element_at(SW_HERE, __VA_ARGS__)
#define sw_elements(...) sw_elements_at(SW_HERE, __VA_ARGS__)

#endif
