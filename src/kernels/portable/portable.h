/* The kernels that run on any CPU. */
#ifndef SWI_KERNELS_PORTABLE_PORTABLE_H
#define SWI_KERNELS_PORTABLE_PORTABLE_H

#include "kernels/kernels.h"

/* Each fills its own slots of the table. */
void swi_portable_install_conversions(swi_kernels *kernels);

#endif
