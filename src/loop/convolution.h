/* Convolutions, on raw operands. */
#ifndef SWI_LOOP_CONVOLUTION_H
#define SWI_LOOP_CONVOLUTION_H

#include "layout/spatial.h"
#include "loop/images.h"

/* The operands are of one floating-point dtype, and `out` overlaps nothing. The shape of `out`
 * decides how far the windows go, and whatever they find outside `in` is 0. */
typedef struct swi_convolution {
    swi_images out, in;
    swi_window windows[2];
    int64_t groups;
    const char *weight, *bias; /* the second may be NULL */
    int64_t weight_strides[5]; /* by group, out channel, in channel, row and column */
    int64_t bias_stride;
} swi_convolution;

/* Each returns false if memory for scratch runs out. No result depends on the thread count. */
bool swi_convolve(const swi_convolution *convolution);

/* Here the windows slide over `out`, and each entry of `in` adds to one place of them. */
bool swi_convolve_transposed(const swi_convolution *convolution);

#endif
