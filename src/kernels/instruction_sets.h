/* What each instruction set's folder exports. An installer overrides some slots of a table, and may
 * be called only on a CPU that runs its instruction set. */
#ifndef SWI_KERNELS_INSTRUCTION_SETS_H
#define SWI_KERNELS_INSTRUCTION_SETS_H

#include "kernels/kernels.h"

typedef void swi_installer(swi_kernels *kernels);

/* The portable kernels run on any CPU. */
swi_installer swi_portable_install_conversions, swi_portable_install_copies,
    swi_portable_install_maps, swi_portable_install_reducers, swi_portable_install_arithmetic;

/* These kernels need x86-64 with AVX2, FMA and F16C. */
swi_installer swi_avx2_install_conversions, swi_avx2_install_runs, swi_avx2_install_tiles,
    swi_avx2_install_channels, swi_avx2_install_maps, swi_avx2_install_complex_maps,
    swi_avx2_install_reducers, swi_avx2_install_arithmetic, swi_avx2_install_crc;

/* These kernels need AVX-512 as well. */
swi_installer swi_avx512_install_halves, swi_avx512_install_runs, swi_avx512_install_tiles,
    swi_avx512_install_maps, swi_avx512_install_reducers, swi_avx512_install_arithmetic;

/* Every 64-bit Arm CPU has NEON, so the portable loops are vectorised for it already. These kernels
 * need an instruction that plain C does not reach. */
swi_installer swi_neon_install_conversions, swi_neon_install_runs, swi_neon_install_tiles,
    swi_neon_install_channels, swi_neon_install_maps, swi_neon_install_arithmetic;

/* These fill the slots of their names. A better instruction set passes some cases on to them. */
swi_run_copier swi_portable_copy_run, swi_avx2_copy_run;
void swi_portable_interleave(char *to, const char *from, const swi_pixels *pixels);
void swi_portable_deinterleave(char *to, const char *from, const swi_pixels *pixels);
void swi_avx2_copy_tile(const swi_tile *tile);
void swi_avx2_shuffle_tile(const swi_tile *tile, const swi_shuffle_pattern *pattern);

#endif
