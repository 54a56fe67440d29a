#include <immintrin.h>

#define VECTOR_BYTES 32
#define TILE_CHANNELS 4
#define TILE_VECTORS 3
#define MULTIPLY_ADD_FLOATS _mm256_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm256_fmadd_pd
#include "kernels/portable/spatial.h"

void swi_avx2_install_spatial(swi_kernels *kernels) {
    install_spatial(kernels);
}
