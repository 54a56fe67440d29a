/* Convolutions with one filter for each channel. */
#ifndef SWI_OPS_CONVOLUTION_LOOP_DEPTHWISE_H
#define SWI_OPS_CONVOLUTION_LOOP_DEPTHWISE_H

#include "ops/convolution/loop.h"

/* These are two ways to run swi_convolve, each for the convolutions that suit it. */
bool swi_suits_depthwise_planes(const swi_convolution *convolution);
bool swi_convolve_depthwise_planes(const swi_convolution *convolution);

bool swi_suits_depthwise(const swi_convolution *convolution);
bool swi_convolve_depthwise(const swi_convolution *convolution);

#endif
