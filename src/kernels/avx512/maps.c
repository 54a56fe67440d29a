#include "kernels/scalars/quick.h"

#define VECTOR_BYTES 64
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d8_u" accuracy "avx512f"
#include "kernels/scalars/sleef_maps.h"

void swi_avx512_install_maps(swi_kernels *kernels) {
    install_real_dtypes(&kernels->maps);
    install_quick_maps(&kernels->maps);
    install_sleef(&kernels->maps);
}
