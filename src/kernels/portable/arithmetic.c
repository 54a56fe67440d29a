#define VECTOR_BYTES 16
#define TILE_CHANNELS 4
#define TILE_VECTORS 3
#define MULTIPLY_ADD_FLOAT32 PLAIN_MULTIPLY_ADD
#define MULTIPLY_ADD_FLOAT64 PLAIN_MULTIPLY_ADD
#include "kernels/portable/arithmetic.h"

void swi_portable_install_arithmetic(swi_kernels *kernels) {
    install_arithmetic(kernels);
}
