/* Convolutions, on raw operands. */
#ifndef SWI_OPS_CONVOLUTION_LOOP_H
#define SWI_OPS_CONVOLUTION_LOOP_H

#include "ops/spatial/loop.h"

/* No memory holds more weights than this, and their bytes could overflow. */
#define SWI_MOST_WEIGHTS (INT64_MAX >> 20)

/* The operands are of one floating-point dtype, and `out` overlaps nothing. The shape of `out`
 * decides how far the windows go, and whatever they find outside `in` is 0. */
typedef struct swi_convolution {
    swi_images out, in;
    swi_window windows[2];
    int64_t groups;
    const char *weight, *bias; /* The bias may be NULL. */
    int64_t weight_strides[5]; /* They go by group, out channel, in channel, row and column. */
    int64_t bias_stride;
} swi_convolution;

/* Returns how many entries of the padded input lie under `places` windows along `dim`. */
static inline int64_t swi_extent_under(const swi_convolution *convolution, int dim,
                                       int64_t places) {
    const swi_window *window = &convolution->windows[dim - SWI_ROW];
    return (places - 1) * window->stride + swi_window_reach(window);
}

/* Fills `to` with the padded input under the block `out`, which lies at `start`. The caller sets
 * how many images and channels `to` has. Its rows are adjacent pixels, which may have channels to
 * spare. */
void swi_stage_pixels(const swi_convolution *given, const int64_t *start, const swi_images *out,
                      swi_images to);

/* Writes the bias, or zeros, as adjacent numbers of the compute dtype. */
void swi_copy_bias(const swi_convolution *given, char *to);

/* Each returns false if memory for scratch runs out. No result depends on the thread count. */
bool swi_convolve(const swi_convolution *convolution);

/* These are three special ways to run swi_convolve, each for the convolutions that suit it. */
bool swi_suits_depthwise_planes(const swi_convolution *convolution);
bool swi_convolve_depthwise_planes(const swi_convolution *convolution);
bool swi_suits_depthwise(const swi_convolution *convolution);
bool swi_convolve_depthwise(const swi_convolution *convolution);
bool swi_suits_pixels(const swi_convolution *convolution);
bool swi_convolve_pixels(const swi_convolution *convolution);

/* Here the windows slide over `out`, and each entry of `in` adds to one place of them. */
bool swi_convolve_transposed(const swi_convolution *convolution);

#endif
