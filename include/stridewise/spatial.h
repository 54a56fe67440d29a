/* Layers over images and signals, as in torch.nn.functional.
 *
 * A 2d layer takes (N, C, H, W) or (C, H, W), and a 1d layer (N, C, L) or (C, L), with any strides.
 * The result is channels_last where PyTorch's is, and else row-major. Unless a contract says
 * otherwise, the dtype is float16, bfloat16, float32 or float64, and the first two are computed in
 * float32 and rounded once.
 *
 * A kernel size, stride, padding or dilation is a list of one number for each spatial dim, or of
 * one for all. SW_NO_DIMS gives PyTorch's default. None may be above 2147483647. */
#ifndef STRIDEWISE_SPATIAL_H
#define STRIDEWISE_SPATIAL_H

#include <stridewise/tensor.h>

/* The padding SW_DIMS(SW_SAME_PADDING) makes a convolution of stride 1 keep its input's size. */
#define SW_SAME_PADDING (INT64_MIN + 1)

/* Slides `weight`, of (out channels, in channels / groups, kernel size), along signals. `bias` has
 * an entry for each out channel, and may be NULL. Scratch memory does not grow with the batch. */
SW_API sw_tensor *sw_conv1d_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                               const sw_tensor *bias, sw_dims stride, sw_dims padding,
                               sw_dims dilation, int64_t groups);

/* sw_conv1d for images, with a weight of (out channels, in channels / groups, height, width). */
SW_API sw_tensor *sw_conv2d_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                               const sw_tensor *bias, sw_dims stride, sw_dims padding,
                               sw_dims dilation, int64_t groups);

/* The adjoint of sw_conv1d, with a weight of (in channels, out channels / groups, kernel size).
 * `padding` trims both ends of the result, and `output_padding` lengthens the far one. */
SW_API sw_tensor *sw_conv_transpose1d_at(const sw_site *site, const sw_tensor *input,
                                         const sw_tensor *weight, const sw_tensor *bias,
                                         sw_dims stride, sw_dims padding, sw_dims output_padding,
                                         int64_t groups, sw_dims dilation);

/* sw_conv_transpose1d for images, with a kernel of a height and a width. */
SW_API sw_tensor *sw_conv_transpose2d_at(const sw_site *site, const sw_tensor *input,
                                         const sw_tensor *weight, const sw_tensor *bias,
                                         sw_dims stride, sw_dims padding, sw_dims output_padding,
                                         int64_t groups, sw_dims dilation);

/* The greatest element of each window of a signal, or NaN if it holds one. The default stride is
 * the kernel size. `ceil_mode` keeps a last window that overhangs the end. uint8 is taken too. */
SW_API sw_tensor *sw_max_pool1d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                                   sw_dims stride, sw_dims padding, sw_dims dilation,
                                   bool ceil_mode);

/* sw_max_pool1d for images. */
SW_API sw_tensor *sw_max_pool2d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                                   sw_dims stride, sw_dims padding, sw_dims dilation,
                                   bool ceil_mode);

/* The mean of each window of a signal. The windows are those of sw_max_pool1d, and
 * `count_include_pad` counts their padding as zeros. */
SW_API sw_tensor *sw_avg_pool1d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                                   sw_dims stride, sw_dims padding, bool ceil_mode,
                                   bool count_include_pad);

/* sw_avg_pool1d for images. Unless `divisor_override` is SW_OMITTED, sums are divided by that. */
SW_API sw_tensor *sw_avg_pool2d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                                   sw_dims stride, sw_dims padding, bool ceil_mode,
                                   bool count_include_pad, int64_t divisor_override);

/* Means over windows that are chosen to give a signal the length `output_size`. SW_OMITTED keeps
 * the input's. */
SW_API sw_tensor *sw_adaptive_avg_pool1d_at(const sw_site *site, const sw_tensor *input,
                                            sw_dims output_size);

/* sw_adaptive_avg_pool1d for an image's height and width. */
SW_API sw_tensor *sw_adaptive_avg_pool2d_at(const sw_site *site, const sw_tensor *input,
                                            sw_dims output_size);

/* (input - mean) / sqrt(variance + eps) * weight + bias, for an input of (N, C, ...). The others
 * have C entries, and are all of the input's dtype, or all float32 for an input of 16 bits.
 * `weight` and `bias` may be NULL. */
SW_API sw_tensor *sw_batch_norm_at(const sw_site *site, const sw_tensor *input,
                                   const sw_tensor *mean, const sw_tensor *variance,
                                   const sw_tensor *weight, const sw_tensor *bias, double eps);

/* What two entries of padding before a b c hold. */
typedef enum sw_pad_mode {
    SW_PAD_CONSTANT,  /* value value */
    SW_PAD_REFLECT,   /* c b */
    SW_PAD_REPLICATE, /* a a */
    SW_PAD_CIRCULAR   /* b c */
} sw_pad_mode;

/* `pad` lists how much to add before and after the last dim, then the one before it, and so on. A
 * negative amount trims. Any dtype is taken. All modes but the first pad one to three dims, which
 * must follow one or two others, and need a `value` of 0. */
SW_API sw_tensor *sw_pad_at(const sw_site *site, const sw_tensor *input, sw_dims pad,
                            sw_pad_mode mode, sw_scalar value);

typedef enum sw_interpolation {
    SW_INTERPOLATE_NEAREST,
    SW_INTERPOLATE_NEAREST_EXACT, /* measures from the centres of pixels */
    SW_INTERPOLATE_LINEAR,        /* for signals */
    SW_INTERPOLATE_BILINEAR,
    SW_INTERPOLATE_BICUBIC
} sw_interpolation;

/* Resizes (N, C, L) or (N, C, H, W) to `size`. The nearest modes take uint8 too, and neither flag.
 * `antialias`, for images, widens the filter when they shrink. */
SW_API sw_tensor *sw_interpolate_at(const sw_site *site, const sw_tensor *input, sw_dims size,
                                    sw_interpolation mode, bool align_corners, bool antialias);

/* sw_interpolate by `count` factors: one for each spatial dim, or one for all. Sizes are rounded
 * down. */
SW_API sw_tensor *sw_interpolate_by_at(const sw_site *site, const sw_tensor *input,
                                       const double *factors, size_t count, sw_interpolation mode,
                                       bool align_corners, bool antialias);

/* Rearranges (..., C * factor * factor, H, W), of any dtype, as (..., C, H * factor, W *
 * factor). */
SW_API sw_tensor *sw_pixel_shuffle_at(const sw_site *site, const sw_tensor *input, int64_t factor);

/* The inverse of sw_pixel_shuffle. */
SW_API sw_tensor *sw_pixel_unshuffle_at(const sw_site *site, const sw_tensor *input,
                                        int64_t factor);

#define sw_conv1d(...) sw_conv1d_at(SW_HERE, __VA_ARGS__)
#define sw_conv2d(...) sw_conv2d_at(SW_HERE, __VA_ARGS__)
#define sw_conv_transpose1d(...) sw_conv_transpose1d_at(SW_HERE, __VA_ARGS__)
#define sw_conv_transpose2d(...) sw_conv_transpose2d_at(SW_HERE, __VA_ARGS__)
#define sw_max_pool1d(...) sw_max_pool1d_at(SW_HERE, __VA_ARGS__)
#define sw_max_pool2d(...) sw_max_pool2d_at(SW_HERE, __VA_ARGS__)
#define sw_avg_pool1d(...) sw_avg_pool1d_at(SW_HERE, __VA_ARGS__)
#define sw_avg_pool2d(...) sw_avg_pool2d_at(SW_HERE, __VA_ARGS__)
#define sw_adaptive_avg_pool1d(...) sw_adaptive_avg_pool1d_at(SW_HERE, __VA_ARGS__)
#define sw_adaptive_avg_pool2d(...) sw_adaptive_avg_pool2d_at(SW_HERE, __VA_ARGS__)
#define sw_batch_norm(...) sw_batch_norm_at(SW_HERE, __VA_ARGS__)
#define sw_pad(...) sw_pad_at(SW_HERE, __VA_ARGS__)
#define sw_interpolate(...) sw_interpolate_at(SW_HERE, __VA_ARGS__)
#define sw_interpolate_by(...) sw_interpolate_by_at(SW_HERE, __VA_ARGS__)
#define sw_pixel_shuffle(...) sw_pixel_shuffle_at(SW_HERE, __VA_ARGS__)
#define sw_pixel_unshuffle(...) sw_pixel_unshuffle_at(SW_HERE, __VA_ARGS__)

#endif
