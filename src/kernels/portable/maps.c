#include "kernels/scalars/complex_dtypes.h"
#include "kernels/scalars/real_dtypes.h"

void swi_portable_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    install_real_dtypes(&table);
    install_COMPLEX64(&table);
    install_COMPLEX128(&table);
    kernels->maps = &table;
}
