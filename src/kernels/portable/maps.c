#include "kernels/scalars/complex_dtypes.h"
#include "kernels/scalars/real_dtypes.h"

void swi_portable_install_maps(swi_kernels *kernels) {
    install_real_dtypes(&kernels->maps);
    install_COMPLEX64(&kernels->maps);
    install_COMPLEX128(&kernels->maps);
}
