#define VECTOR_BYTES 16
#define MULTIPLY_ADD_FLOATS(a, b, c) ((a) * (b) + (c))
#define MULTIPLY_ADD_DOUBLES MULTIPLY_ADD_FLOATS
#include "kernels/portable/dense.h"

void swi_portable_install_dense(swi_kernels *kernels) {
    install_dense(kernels);
}
