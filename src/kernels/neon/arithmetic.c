#include <arm_neon.h>

#define VECTOR_BYTES 16
#define TILE_CHANNELS 6
#define TILE_VECTORS 4
#define MULTIPLY_ADD_FLOAT32(a, b, c) vfmaq_f32(c, a, b)
#define MULTIPLY_ADD_FLOAT64(a, b, c) vfmaq_f64(c, a, b)
#include "kernels/portable/arithmetic.h"

void swi_neon_install_arithmetic(swi_kernels *kernels) {
    install_arithmetic(kernels);
    install_exponentials(&kernels->maps);
}
