/* Joining, repeating and rearranging. Each result is a copy in new memory. */
#ifndef STRIDEWISE_JOIN_H
#define STRIDEWISE_JOIN_H

#include <stridewise/tensor.h>

/* Joins tensors that agree in every size but that of `dim`, in their promoted dtype. As in PyTorch,
 * one of shape (0,) is passed over, and the result is channels-last if they all are. */
SW_API sw_tensor *sw_cat_at(const sw_site *site, sw_tensors tensors, int64_t dim);

/* Joins tensors of one shape along a new dimension, which becomes number `dim`. */
SW_API sw_tensor *sw_stack_at(const sw_site *site, sw_tensors tensors, int64_t dim);

/* Repeats the whole tensor along each dim. More repeats than dims add leading dims, and fewer are
 * an error. */
SW_API sw_tensor *sw_repeat_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats);

/* sw_repeat, where fewer repeats than dims count from the last dim. */
SW_API sw_tensor *sw_tile_at(const sw_site *site, const sw_tensor *tensor, sw_dims repeats);

/* Repeats each entry of `dim` where it stands; with SW_OMITTED, each element of the flattened
 * tensor. */
SW_API sw_tensor *sw_repeat_interleave_at(const sw_site *site, const sw_tensor *tensor,
                                          int64_t repeats, int64_t dim);

/* sw_repeat_interleave, where `repeats` holds one count, or one for each entry. */
SW_API sw_tensor *sw_repeat_interleave_tensor_at(const sw_site *site, const sw_tensor *tensor,
                                                 const sw_tensor *repeats, int64_t dim);

/* Each of 0, 1, 2, ... as often as its count in `repeats` says, as int32 if the counts are and
 * else as int64. */
SW_API sw_tensor *sw_repeat_positions_at(const sw_site *site, const sw_tensor *repeats);

/* Reverses the entries of each of `dims`. */
SW_API sw_tensor *sw_flip_at(const sw_site *site, const sw_tensor *tensor, sw_dims dims);

/* Moves the entries of each of `dims` forwards by its shift, and those that fall off the end to the
 * start. With SW_NO_DIMS and one shift, it moves the elements in row-major order. */
SW_API sw_tensor *sw_roll_at(const sw_site *site, const sw_tensor *tensor, sw_dims shifts,
                             sw_dims dims);

/* Zeroes what lies above a diagonal of the last two dims, which is `diagonal` above the main
 * one. */
SW_API sw_tensor *sw_tril_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal);

/* Zeroes what lies below a diagonal of the last two dims, which is `diagonal` above the main
 * one. */
SW_API sw_tensor *sw_triu_at(const sw_site *site, const sw_tensor *tensor, int64_t diagonal);

#define sw_cat(...) sw_cat_at(SW_HERE, __VA_ARGS__)
#define sw_stack(...) sw_stack_at(SW_HERE, __VA_ARGS__)
#define sw_repeat(...) sw_repeat_at(SW_HERE, __VA_ARGS__)
#define sw_tile(...) sw_tile_at(SW_HERE, __VA_ARGS__)
#define sw_repeat_interleave(...) sw_repeat_interleave_at(SW_HERE, __VA_ARGS__)
#define sw_repeat_interleave_tensor(...) sw_repeat_interleave_tensor_at(SW_HERE, __VA_ARGS__)
#define sw_repeat_positions(...) sw_repeat_positions_at(SW_HERE, __VA_ARGS__)
#define sw_flip(...) sw_flip_at(SW_HERE, __VA_ARGS__)
#define sw_roll(...) sw_roll_at(SW_HERE, __VA_ARGS__)
#define sw_tril(...) sw_tril_at(SW_HERE, __VA_ARGS__)
#define sw_triu(...) sw_triu_at(SW_HERE, __VA_ARGS__)

#endif
