/* Copying, converting and writing elements.
 *
 * Conversions round to the nearest value, ties to even; as in PyTorch, bfloat16 and float8 are
 * reached through float32, and float8_e4m3fn saturates. Floats become integers by truncation,
 * integers wrap, and a complex number loses its imaginary part. */
#ifndef STRIDEWISE_COPY_H
#define STRIDEWISE_COPY_H

#include <stridewise/tensor.h>

/* A copy in new memory. SW_PRESERVE_FORMAT keeps the order of the dims in memory, so the clone of
 * a transpose is not contiguous. */
SW_API sw_tensor *sw_clone_at(const sw_site *site, const sw_tensor *tensor,
                              sw_memory_format format);

/* Retains `tensor` if it is contiguous in `format` already, and else copies it. */
SW_API sw_tensor *sw_contiguous_at(const sw_site *site, const sw_tensor *tensor,
                                   sw_memory_format format);

/* Retains `tensor` if it has this dtype and its strides resemble `format`, and else converts it.
 * As in PyTorch, the result need not be contiguous. */
SW_API sw_tensor *sw_to_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                           sw_memory_format format);

/* Always makes a new tensor. A meta tensor has no values to bring to SW_CPU. */
SW_API sw_tensor *sw_to_copy_at(const sw_site *site, const sw_tensor *tensor, sw_dtype dtype,
                                sw_device device, sw_memory_format format);

/* Broadcasts and converts `source` into `tensor`. If the two overlap, the result is as if `source`
 * had been read first. It fails if `tensor` is read-only or overlaps itself. */
SW_API SW_MUST_USE sw_error *sw_copy__at(const sw_site *site, sw_tensor *tensor,
                                         const sw_tensor *source);

/* Sets every element, even of a tensor that overlaps itself. Fails if `value` does not fit. */
SW_API SW_MUST_USE sw_error *sw_fill__at(const sw_site *site, sw_tensor *tensor, sw_scalar value);

/* tensor[subscripts] = source. Leading dims of size 1 in `source` are ignored. Through SW_BY the
 * source must be of the tensor's dtype, and of several writes to one element the last stays. */
SW_API SW_MUST_USE sw_error *sw_assign_at(const sw_site *site, sw_tensor *tensor,
                                          sw_subscripts subscripts, const sw_tensor *source);

/* tensor[subscripts] = value. */
SW_API SW_MUST_USE sw_error *sw_assign_scalar_at(const sw_site *site, sw_tensor *tensor,
                                                 sw_subscripts subscripts, sw_scalar value);

#define sw_clone(...) sw_clone_at(SW_HERE, __VA_ARGS__)
#define sw_contiguous(...) sw_contiguous_at(SW_HERE, __VA_ARGS__)
#define sw_to(...) sw_to_at(SW_HERE, __VA_ARGS__)
#define sw_to_copy(...) sw_to_copy_at(SW_HERE, __VA_ARGS__)
#define sw_copy_(...) sw_copy__at(SW_HERE, __VA_ARGS__)
#define sw_fill_(...) sw_fill__at(SW_HERE, __VA_ARGS__)
#define sw_assign(...) sw_assign_at(SW_HERE, __VA_ARGS__)
#define sw_assign_scalar(...) sw_assign_scalar_at(SW_HERE, __VA_ARGS__)

#endif
