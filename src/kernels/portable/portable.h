/* The kernels that run on any CPU. */
#ifndef SWI_KERNELS_PORTABLE_PORTABLE_H
#define SWI_KERNELS_PORTABLE_PORTABLE_H

#include "kernels/kernels.h"

/* Each fills its own slots of the table. */
void swi_portable_install_products(swi_kernels *kernels);
void swi_portable_install_conversions(swi_kernels *kernels);
void swi_portable_install_copies(swi_kernels *kernels);
void swi_portable_install_reducers(swi_kernels *kernels);

/* The slots of these names, for the cases that another instruction set passes on. */
void swi_portable_copy_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                           int64_t count, int64_t size);
void swi_portable_interleave(char *to, const char *from, const swi_pixels *pixels);
void swi_portable_deinterleave(char *to, const char *from, const swi_pixels *pixels);

#endif
