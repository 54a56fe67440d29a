/* gcc 12 fuses a complex product's operations in vectors even where it has been told
 * not to, and an element's result would depend on its place. So this file is built without FMA. */
#include "kernels/scalars/complex_dtypes.h"

void swi_avx2_install_complex_maps(struct swi_map_kernels *table) {
    install_COMPLEX64(table);
    install_COMPLEX128(table);
}
