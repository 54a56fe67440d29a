/* Matrix products. Both operands must be of one dtype, which is not bool, and the result is
 * row-major. Integers wrap, and float16 and bfloat16 are summed in float32. */
#ifndef STRIDEWISE_MATMUL_H
#define STRIDEWISE_MATMUL_H

#include <stridewise/tensor.h>

/* left @ right. The dims before the last two are batches, which broadcast. A vector is a row on the
 * left and a column on the right, and the result lacks the dim that this adds. */
SW_API sw_tensor *sw_matmul_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

/* The product of exactly two matrices. */
SW_API sw_tensor *sw_mm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

/* The products of two batches of as many matrices, which do not broadcast. */
SW_API sw_tensor *sw_bmm_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

/* The product of a matrix and a vector. */
SW_API sw_tensor *sw_mv_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

/* The sum of the products of two vectors' elements. */
SW_API sw_tensor *sw_dot_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

/* Each element of one vector times each of another. Unlike the others, it promotes dtypes. */
SW_API sw_tensor *sw_outer_at(const sw_site *site, const sw_tensor *left, const sw_tensor *right);

#define sw_matmul(...) sw_matmul_at(SW_HERE, __VA_ARGS__)
#define sw_mm(...) sw_mm_at(SW_HERE, __VA_ARGS__)
#define sw_bmm(...) sw_bmm_at(SW_HERE, __VA_ARGS__)
#define sw_mv(...) sw_mv_at(SW_HERE, __VA_ARGS__)
#define sw_dot(...) sw_dot_at(SW_HERE, __VA_ARGS__)
#define sw_outer(...) sw_outer_at(SW_HERE, __VA_ARGS__)

#endif
