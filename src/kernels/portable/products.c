#include "kernels/portable/portable.h"

#define VECTOR_BYTES 16
#define MULTIPLY_ADD_FLOATS PLAIN_MULTIPLY_ADD
#define MULTIPLY_ADD_DOUBLES PLAIN_MULTIPLY_ADD
#include "kernels/portable/products.h"

void swi_portable_install_products(swi_kernels *kernels) {
    kernels->products = &blocked_products;
}
