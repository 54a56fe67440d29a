#include <arm_neon.h>

#include "kernels/neon/neon.h"

#define VECTOR_BYTES 16
#define MULTIPLY_ADD_FLOATS(a, b, c) vfmaq_f32(c, a, b)
#define MULTIPLY_ADD_DOUBLES(a, b, c) vfmaq_f64(c, a, b)
#include "kernels/portable/products.h"

void swi_neon_install_products(swi_kernels *kernels) {
    kernels->products = &blocked_products;
}
