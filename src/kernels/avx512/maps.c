#include "kernels/scalars/quick.h"

#define VECTOR_BYTES 64
#define SLEEF_NAME(function, accuracy) "Sleef_finz_" function "d8_u" accuracy "avx512f"
#include "kernels/scalars/vector_math.h"

void swi_avx512_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    table = *kernels->maps;
    install_real_dtypes(&table);
    install_quick_maps(&table);
    install_sleef(&table);
    kernels->maps = &table;
}
