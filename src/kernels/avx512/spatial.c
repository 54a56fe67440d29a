#include <immintrin.h>

#define VECTOR_BYTES 64
#define TILE_CHANNELS 6
#define TILE_VECTORS 4
#define MULTIPLY_ADD_FLOATS _mm512_fmadd_ps
#define MULTIPLY_ADD_DOUBLES _mm512_fmadd_pd
#include "kernels/portable/spatial.h"

void swi_avx512_install_spatial(swi_kernels *kernels) {
    install_spatial(kernels);
}
