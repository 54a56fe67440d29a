#include "kernels/scalars/real_dtypes.h"

#define DTYPE COMPLEX64
#define T float _Complex
#define PART float
#include "kernels/scalars/complexes.h"

#define DTYPE COMPLEX128
#define T double _Complex
#define PART double
#include "kernels/scalars/complexes.h"

void swi_portable_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    install_real_dtypes(&table);
    install_COMPLEX64(&table);
    install_COMPLEX128(&table);
    kernels->maps = &table;
}
