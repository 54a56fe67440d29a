/* The kernels for 64-bit Arm. Every such CPU has NEON, so the portable loops are vectorised for it
 * already. These are the ones that need an instruction which plain C does not reach. */
#ifndef SWI_KERNELS_NEON_NEON_H
#define SWI_KERNELS_NEON_NEON_H

#include "kernels/kernels.h"

/* Each overrides its own slots of the table. */
void swi_neon_install_conversions(swi_kernels *kernels);
void swi_neon_install_products(swi_kernels *kernels);
void swi_neon_install_runs(swi_kernels *kernels);
void swi_neon_install_tiles(swi_kernels *kernels);
void swi_neon_install_channels(swi_kernels *kernels);

#endif
