#include "kernels/scalars/quick.h"

#define VECTOR_BYTES 32
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d4_u" accuracy "avx2"
#include "kernels/scalars/vector_math.h"

void swi_avx2_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    table = *kernels->maps;
    install_real_dtypes(&table);
    swi_avx2_install_complex_maps(&table);
    install_quick_maps(&table);
    install_sleef(&table);
    kernels->maps = &table;
}
