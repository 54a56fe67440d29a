#include "kernels/scalars/quick.h"

#define VECTOR_BYTES 32
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d4_u" accuracy "avx2"
#include "kernels/scalars/sleef_maps.h"

void swi_avx2_install_maps(swi_kernels *kernels) {
    install_real_dtypes(&kernels->maps);
    install_quick_maps(&kernels->maps);
    install_sleef(&kernels->maps);
}
