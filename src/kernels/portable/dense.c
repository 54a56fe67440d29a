#define VECTOR_BYTES 16
#define MULTIPLY_ADD_FLOATS(a, b, c) ((a) * (b) + (c))
#define MULTIPLY_ADD_DOUBLES MULTIPLY_ADD_FLOATS
#define GREATER_FLOATS(a, b) CHOOSE((a) > (b), a, b)
#define GREATER_DOUBLES GREATER_FLOATS
#define LOAD_PART(vector, from, nbytes) memcpy(&(vector), from, (size_t)(nbytes) % VECTOR_BYTES)
#define STORE_PART(to, vector, nbytes) memcpy(to, &(vector), (size_t)(nbytes) % VECTOR_BYTES)
#include "kernels/portable/dense.h"

void swi_portable_install_dense(swi_kernels *kernels) {
    install_dense(kernels);
}
