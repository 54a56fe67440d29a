/* The kernels for x86-64 with AVX2, FMA and F16C. */
#ifndef SWI_KERNELS_AVX2_AVX2_H
#define SWI_KERNELS_AVX2_AVX2_H

#include "kernels/kernels.h"

/* Each overrides its own slots of the table, and may be called only if swi_cpu_has_avx2(). */
void swi_avx2_install_conversions(swi_kernels *kernels);
void swi_avx2_install_reducers(swi_kernels *kernels);
void swi_avx2_install_products(swi_kernels *kernels);
void swi_avx2_install_runs(swi_kernels *kernels);
void swi_avx2_install_tiles(swi_kernels *kernels);
void swi_avx2_install_channels(swi_kernels *kernels);

/* The slots of these names, for the cases that AVX-512 passes on. */
void swi_avx2_copy_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                       int64_t count, int64_t size);
void swi_avx2_copy_tile(const swi_tile *tile);
void swi_avx2_shuffle_tile(const swi_tile *tile, const swi_pattern *pattern);

#endif
