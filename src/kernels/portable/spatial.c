#define VECTOR_BYTES 16
#define TILE_CHANNELS 4
#define TILE_VECTORS 3
#define MULTIPLY_ADD_FLOATS(a, b, c) ((a) * (b) + (c))
#define MULTIPLY_ADD_DOUBLES MULTIPLY_ADD_FLOATS
#include "kernels/portable/spatial.h"

void swi_portable_install_spatial(swi_kernels *kernels) {
    install_spatial(kernels);
}
