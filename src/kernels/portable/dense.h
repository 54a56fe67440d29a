/* The dense layers' kernels for floats and doubles. An instruction set defines these, and includes
 * this:
 *
 *     VECTOR_BYTES                             the width of its registers
 *     MULTIPLY_ADD_FLOATS, ..._DOUBLES         a * b + c
 *     GREATER_FLOATS, ..._DOUBLES              a > b ? a : b
 *     LOAD_PART(vector, from, nbytes)          sets the first bytes of a vector of zeros
 *     STORE_PART(to, vector, nbytes)           writes its first bytes
 *
 * It may leave out the last three lines together. */
#ifndef SWI_KERNELS_PORTABLE_DENSE_H
#define SWI_KERNELS_PORTABLE_DENSE_H

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "kernels/dense.h"

#ifndef GREATER_FLOATS
#define GREATER_FLOATS(a, b) CHOOSE((a) > (b), a, b)
#define GREATER_DOUBLES GREATER_FLOATS
#define LOAD_PART(vector, from, nbytes) memcpy(&(vector), from, (size_t)(nbytes) % VECTOR_BYTES)
#define STORE_PART(to, vector, nbytes) memcpy(to, &(vector), (size_t)(nbytes) % VECTOR_BYTES)
#endif

enum {
    DOT_ROWS = 3, /* these make a tile of sums that fits 16 registers */
    DOT_COLUMNS = 4,
    LONGEST_SUM = 1024 /* that is added up in T; such sums are added as doubles */
};

#define T float
#define BITS uint32_t
#define OF(name) name##_of_floats
#define MULTIPLY_ADD MULTIPLY_ADD_FLOATS
#define GREATER GREATER_FLOATS
#include "kernels/portable/dense_template.h"

#define T double
#define BITS uint64_t
#define OF(name) name##_of_doubles
#define MULTIPLY_ADD MULTIPLY_ADD_DOUBLES
#define GREATER GREATER_DOUBLES
#include "kernels/portable/dense_template.h"

static void install_dense(swi_kernels *kernels) {
    kernels->dense[0] = &dense_of_floats;
    kernels->dense[1] = &dense_of_doubles;
}

#endif
