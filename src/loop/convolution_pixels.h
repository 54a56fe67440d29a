/* Dense convolutions whose channels are interleaved. */
#ifndef SWI_LOOP_CONVOLUTION_PIXELS_H
#define SWI_LOOP_CONVOLUTION_PIXELS_H

#include "loop/convolution.h"

/* A way to run swi_convolve, for the convolutions that suit it. */
bool swi_suits_pixels(const swi_convolution *convolution);
bool swi_convolve_pixels(const swi_convolution *convolution);

#endif
