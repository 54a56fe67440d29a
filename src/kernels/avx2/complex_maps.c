/* gcc 12 fuses a complex product's operations in vectors even where it has been told
 * not to, and an element's result would depend on its place. So this file is built without FMA. */
#include "kernels/scalars/complex_dtypes.h"

void swi_avx2_install_complex_maps(swi_kernels *kernels) {
    install_COMPLEX64(&kernels->maps);
    install_COMPLEX128(&kernels->maps);
}
