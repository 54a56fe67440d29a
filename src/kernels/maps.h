/* The kernels of the elementwise operations. */
#ifndef SWI_KERNELS_MAPS_H
#define SWI_KERNELS_MAPS_H

#include <stridewise/elementwise.h>

#include "base/dtype.h"

enum {
    SWI_MAX_INPUTS = 3
};

/* The private operations are numbered on from the public ones. */
enum {
    SWI_PUBLIC_OP_COUNT = SW_SUB_SCALED + 1,
    SWI_ISCLOSE = SWI_PUBLIC_OP_COUNT, /* Its settings are an swi_tolerance. */
    SWI_GELU,
    SWI_GELU_TANH,
    SWI_SILU,
    SWI_LEAKY_RELU, /* Its setting is the slope, a double. */
    SWI_CUBE,       /* This and the next run in place of pow, for some exponents. */
    SWI_INVERSE_SQUARE,
    SWI_OP_COUNT
};

typedef struct swi_tolerance {
    double rtol, atol;
    bool equal_nan;
} swi_tolerance;

/* Computes `count` adjacent elements from as many of each input. `in` lists the inputs and then
 * the operation's settings, if it has any. `out` may be an input, but may not overlap one in any
 * other way. An element's result does not depend on its place in the run. */
typedef void swi_map_kernel(void *out, const void *const *in, int64_t count);

/* The kernels are indexed by dtype and operation, and NULL where an operation is not defined. The
 * half types have only those that change a sign, and are otherwise computed in float32. */
typedef struct swi_map_kernels {
    swi_map_kernel *of[SW_COMPLEX128 + 1][SWI_OP_COUNT];

    /* A few binary operations also have a kernel whose second input is a single element. */
    swi_map_kernel *by_number[SW_COMPLEX128 + 1][SWI_OP_COUNT];
} swi_map_kernels;

#endif
