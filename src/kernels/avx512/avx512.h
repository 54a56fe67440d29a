/* The kernels for x86-64 with AVX-512. */
#ifndef SWI_KERNELS_AVX512_AVX512_H
#define SWI_KERNELS_AVX512_AVX512_H

#include "kernels/kernels.h"

/* Each overrides its own slots of the table, and may be called only if swi_cpu_has_avx512(). */
void swi_avx512_install_runs(swi_kernels *kernels);
void swi_avx512_install_tiles(swi_kernels *kernels);
void swi_avx512_install_halves(swi_kernels *kernels);
void swi_avx512_install_reducers(swi_kernels *kernels);

#endif
