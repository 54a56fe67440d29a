/* The spatial kernels for each type of number. An instruction set defines these and includes this:
 *
 *     VECTOR_BYTES                                the width of its registers
 *     TILE_CHANNELS, TILE_VECTORS                 the sums that they can hold, in 3 or 4 vectors
 *     MULTIPLY_ADD_FLOATS, MULTIPLY_ADD_DOUBLES   a * b + c, on vectors */
#ifndef SWI_KERNELS_PORTABLE_SPATIAL_H
#define SWI_KERNELS_PORTABLE_SPATIAL_H

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "kernels/kernels.h"

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(NUMBER)))
#define LAYER_DEPTH 768
#define PIXEL_TILE 7 /* sums; with as many weights, they fit 16 registers */
#define VECTOR NAMED(vector)
#define UNROLLED _Pragma("GCC unroll 16")

#define NUMBER float
#define BITS int32_t
#define NAMED(name) name##_of_floats
#define MULTIPLY_ADD MULTIPLY_ADD_FLOATS
#include "kernels/portable/spatial_template.h"

#define NUMBER double
#define BITS int64_t
#define NAMED(name) name##_of_doubles
#define MULTIPLY_ADD MULTIPLY_ADD_DOUBLES
#include "kernels/portable/spatial_template.h"

static inline void install_spatial(swi_kernels *kernels) {
    kernels->spatial[0] = &kernels_of_floats;
    kernels->spatial[1] = &kernels_of_doubles;
}

#endif
