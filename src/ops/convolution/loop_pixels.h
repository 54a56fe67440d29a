/* Convolutions of one group whose channels are interleaved. */
#ifndef SWI_OPS_CONVOLUTION_LOOP_PIXELS_H
#define SWI_OPS_CONVOLUTION_LOOP_PIXELS_H

#include "ops/convolution/loop.h"

/* This is a way to run swi_convolve, for the convolutions that suit it. */
bool swi_suits_pixels(const swi_convolution *convolution);
bool swi_convolve_pixels(const swi_convolution *convolution);

#endif
