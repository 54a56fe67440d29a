/* Reductions, running sums and sorting. No result depends on the number of threads or on the
 * instruction set. Dimension numbers may count from the end, so that -1 is the last. */
#ifndef STRIDEWISE_REDUCE_H
#define STRIDEWISE_REDUCE_H

#include <stridewise/tensor.h>

/* Values, and the int64 position of each along a dimension. Release both. If the call fails, both
 * are failed tensors. */
typedef struct sw_pair {
    sw_tensor *values, *indices;
} sw_pair;

/* ---- Reducing `dims`, or every dimension for SW_NO_DIMS ----
 *
 * The result is row-major. With `keepdim`, each reduced dimension stays, with size 1. A function
 * named _as converts each element to `dtype` first, without a copy of the tensor. */

/* The sum. Bools and integers give int64, which wraps round. */
SW_API sw_tensor *sw_sum_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                            bool keepdim);

/* The sum, as `dtype`. */
SW_API sw_tensor *sw_sum_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                               bool keepdim, sw_dtype dtype);

/* The product. Bools and integers give int64, which wraps round. */
SW_API sw_tensor *sw_prod_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                             bool keepdim);

/* The product, as `dtype`. */
SW_API sw_tensor *sw_prod_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                                bool keepdim, sw_dtype dtype);

/* The mean of floating-point or complex numbers. */
SW_API sw_tensor *sw_mean_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                             bool keepdim);

/* The mean, as `dtype`, which must be floating-point or complex. */
SW_API sw_tensor *sw_mean_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                                bool keepdim, sw_dtype dtype);

/* The squared distances of n elements from their mean, summed and divided by n - correction.
 * PyTorch's usual correction is 1. The result is real. */
SW_API sw_tensor *sw_var_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                            bool keepdim, double correction);

/* The square root of sw_var. */
SW_API sw_tensor *sw_std_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                            bool keepdim, double correction);

/* The p-th root of the sum of |x|^p, which is real. A p of 0 counts the elements that are not 0,
 * and one of INFINITY or -INFINITY gives the greatest or least |x|. */
SW_API sw_tensor *sw_norm_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                             bool keepdim, double p);

/* sw_norm of the elements as `dtype`. */
SW_API sw_tensor *sw_norm_as_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                                bool keepdim, double p, sw_dtype dtype);

/* The greatest element, or NaN if there is one. A reduced dimension must not be empty. */
SW_API sw_tensor *sw_amax_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                             bool keepdim);

/* The least element, or NaN if there is one. A reduced dimension must not be empty. */
SW_API sw_tensor *sw_amin_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                             bool keepdim);

/* Whether any element is not 0, as bool, or as uint8 for a uint8 tensor. */
SW_API sw_tensor *sw_any_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                            bool keepdim);

/* Whether no element is 0, as bool, or as uint8 for a uint8 tensor. */
SW_API sw_tensor *sw_all_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims,
                            bool keepdim);

/* ---- Along one dimension ---- */

/* sw_amax along one dimension, and where each result first occurs. */
SW_API sw_pair sw_max_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim);

/* sw_amin along one dimension, and where each result first occurs. */
SW_API sw_pair sw_min_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool keepdim);

/* The indices of sw_max. A `dim` of SW_OMITTED gives the position among all the elements, counted
 * in row-major order. */
SW_API sw_tensor *sw_argmax_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               bool keepdim);

/* The indices of sw_min. `dim` may be SW_OMITTED, as for sw_argmax. */
SW_API sw_tensor *sw_argmin_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                               bool keepdim);

/* The sum of each element and those before it, row-major and of the dtype that sum gives. */
SW_API sw_tensor *sw_cumsum_at(const sw_site *site, const sw_tensor *tensor, int64_t dim);

/* sw_cumsum, as `dtype`. */
SW_API sw_tensor *sw_cumsum_as_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                  sw_dtype dtype);

/* The elements in order, and where each came from. Equal elements keep their order, and NaN counts
 * as the greatest. The results keep the order of the tensor's dimensions in memory. */
SW_API sw_pair sw_sort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                          bool descending);

/* The indices of sw_sort. */
SW_API sw_tensor *sw_argsort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                                bool descending);

/* The first k entries of sw_sort, descending if `largest`. The results are row-major. */
SW_API sw_pair sw_topk_at(const sw_site *site, const sw_tensor *tensor, int64_t k, int64_t dim,
                          bool largest);

#define sw_sum(...) sw_sum_at(SW_HERE, __VA_ARGS__)
#define sw_sum_as(...) sw_sum_as_at(SW_HERE, __VA_ARGS__)
#define sw_prod(...) sw_prod_at(SW_HERE, __VA_ARGS__)
#define sw_prod_as(...) sw_prod_as_at(SW_HERE, __VA_ARGS__)
#define sw_mean(...) sw_mean_at(SW_HERE, __VA_ARGS__)
#define sw_mean_as(...) sw_mean_as_at(SW_HERE, __VA_ARGS__)
#define sw_var(...) sw_var_at(SW_HERE, __VA_ARGS__)
#define sw_std(...) sw_std_at(SW_HERE, __VA_ARGS__)
#define sw_norm(...) sw_norm_at(SW_HERE, __VA_ARGS__)
#define sw_norm_as(...) sw_norm_as_at(SW_HERE, __VA_ARGS__)
#define sw_amax(...) sw_amax_at(SW_HERE, __VA_ARGS__)
#define sw_amin(...) sw_amin_at(SW_HERE, __VA_ARGS__)
#define sw_any(...) sw_any_at(SW_HERE, __VA_ARGS__)
#define sw_all(...) sw_all_at(SW_HERE, __VA_ARGS__)
#define sw_max(...) sw_max_at(SW_HERE, __VA_ARGS__)
#define sw_min(...) sw_min_at(SW_HERE, __VA_ARGS__)
#define sw_argmax(...) sw_argmax_at(SW_HERE, __VA_ARGS__)
#define sw_argmin(...) sw_argmin_at(SW_HERE, __VA_ARGS__)
#define sw_cumsum(...) sw_cumsum_at(SW_HERE, __VA_ARGS__)
#define sw_cumsum_as(...) sw_cumsum_as_at(SW_HERE, __VA_ARGS__)
#define sw_sort(...) sw_sort_at(SW_HERE, __VA_ARGS__)
#define sw_argsort(...) sw_argsort_at(SW_HERE, __VA_ARGS__)
#define sw_topk(...) sw_topk_at(SW_HERE, __VA_ARGS__)

#endif
