/* The blocked product for each type of number. An instruction set defines VECTOR_BYTES, and
 * MULTIPLY_ADD_FLOATS and MULTIPLY_ADD_DOUBLES for vectors of that width, and includes this. */
#ifndef SWI_KERNELS_PORTABLE_PRODUCTS_H
#define SWI_KERNELS_PORTABLE_PRODUCTS_H

#define PLAIN_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))

#define NUMBER float
#define NAMED(name) name##_of_floats
#define MULTIPLY_ADD MULTIPLY_ADD_FLOATS
#include "kernels/portable/blocked_product.h"

#define NUMBER double
#define NAMED(name) name##_of_doubles
#define MULTIPLY_ADD MULTIPLY_ADD_DOUBLES
#include "kernels/portable/blocked_product.h"

#define NUMBER uint32_t
#define NAMED(name) name##_of_ints
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#include "kernels/portable/blocked_product.h"

#define NUMBER uint64_t
#define NAMED(name) name##_of_longs
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#include "kernels/portable/blocked_product.h"

static const swi_product_kernels blocked_products = {{
                                                         [SW_INT32] = multiply_of_ints,
                                                         [SW_INT64] = multiply_of_longs,
                                                         [SW_FLOAT32] = multiply_of_floats,
                                                         [SW_FLOAT64] = multiply_of_doubles,
                                                         [SW_COMPLEX64] = multiply_of_floats,
                                                         [SW_COMPLEX128] = multiply_of_doubles,
                                                     },
                                                     VECTOR_BYTES};

#endif
