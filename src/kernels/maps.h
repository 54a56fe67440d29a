/* The kernels of the elementwise operations. */
#ifndef SWI_KERNELS_MAPS_H
#define SWI_KERNELS_MAPS_H

#include <stridewise/elementwise.h>

#include "kernels/kernels.h"

enum {
    SWI_MAX_INPUTS = 3,
    SWI_ISCLOSE = SW_SUB_SCALED + 1, /* a binary operation whose settings are an swi_tolerance */
    SWI_OP_COUNT,
    SWI_CUBE = SWI_OP_COUNT, /* these two are kernels for some powers of reals, not operations */
    SWI_INVERSE_SQUARE,
    SWI_MAP_KERNEL_COUNT
};

typedef struct swi_tolerance {
    double rtol, atol;
    bool equal_nan;
} swi_tolerance;

/* Computes `count` adjacent elements from as many of each input. `in` lists the inputs and then
 * the operation's settings, if it has any. `out` may be an input, but may not overlap one in any
 * other way. An element's result does not depend on its place in the run. */
typedef void swi_map_kernel(void *out, const void *const *in, int64_t count);

/* By dtype and operation; NULL where an operation is not defined. The half types have only those
 * that change a sign, and are otherwise computed in float32. */
struct swi_map_kernels {
    swi_map_kernel *of[SW_COMPLEX128 + 1][SWI_MAP_KERNEL_COUNT];

    /* For a few binary operations: the same, with a second input of only one element. */
    swi_map_kernel *by_number[SW_COMPLEX128 + 1][SWI_MAP_KERNEL_COUNT];
};

/* Each gives the table its own kernels, on top of those that it has. */
void swi_portable_install_maps(swi_kernels *kernels);
void swi_avx2_install_maps(swi_kernels *kernels);
void swi_avx512_install_maps(swi_kernels *kernels);
void swi_neon_install_maps(swi_kernels *kernels);

void swi_avx2_install_complex_maps(struct swi_map_kernels *table);

#endif
