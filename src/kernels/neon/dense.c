#include <arm_neon.h>

#define VECTOR_BYTES 16
#define MULTIPLY_ADD_FLOATS(a, b, c) vfmaq_f32(c, a, b)
#define MULTIPLY_ADD_DOUBLES(a, b, c) vfmaq_f64(c, a, b)
#include "kernels/portable/dense.h"

void swi_neon_install_dense(swi_kernels *kernels) {
    install_dense(kernels);
}
