#include "kernels/scalars/quick.h"

void swi_avx2_install_maps(swi_kernels *kernels) {
    install_real_dtypes(&kernels->maps);
    install_quick_maps(&kernels->maps);
}
