#include "kernels/scalars/quick.h"

void swi_neon_install_maps(swi_kernels *kernels) {
    install_quick_maps(&kernels->maps);
}
