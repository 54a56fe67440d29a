#include "kernels/scalars/quick.h"

void swi_neon_install_maps(swi_kernels *kernels) {
    static struct swi_map_kernels table;
    table = *kernels->maps;
    install_quick_maps(&table);
    kernels->maps = &table;
}
