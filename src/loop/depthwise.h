/* Convolutions with one filter for each of many channels. */
#ifndef SWI_LOOP_DEPTHWISE_H
#define SWI_LOOP_DEPTHWISE_H

#include "loop/convolution.h"

bool swi_suits_depthwise(const swi_convolution *convolution);

/* swi_convolve, for one that suits. */
bool swi_convolve_depthwise(const swi_convolution *convolution);

#endif
