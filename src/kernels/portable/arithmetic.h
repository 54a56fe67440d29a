/* The kernels that are written in vectors: products, activations, and the row and spatial kernels.
 * An instruction set defines these macros, and then includes this file:
 *
 *     VECTOR_BYTES                        the width of its registers
 *     TILE_CHANNELS, TILE_VECTORS         the rows of sums that they hold, each of 3 or 4 vectors
 *     MULTIPLY_ADD_FLOAT32, ..._FLOAT64   a * b + c
 *     GREATER_FLOAT32, ..._FLOAT64        a > b ? a : b
 *     LESSER_FLOAT32, ..._FLOAT64         a < b ? a : b
 *     LOAD_PART(vector, from, nbytes)     sets the first bytes of a vector of zeros
 *     STORE_PART(to, vector, nbytes)      writes the first bytes of a vector
 *
 * It may leave out the last four lines together. If it has an instruction for x * 2^n, it also
 * defines SCALE_OR_ZERO_FLOAT32(x, n, least) and ..._FLOAT64, which give that, or 0 if n < least.
 */
#ifndef SWI_KERNELS_PORTABLE_ARITHMETIC_H
#define SWI_KERNELS_PORTABLE_ARITHMETIC_H

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "kernels/instruction_sets.h"
#include "kernels/template.h"

#ifndef GREATER_FLOAT32
#define GREATER_FLOAT32(a, b) CHOOSE((a) > (b), a, b)
#define GREATER_FLOAT64 GREATER_FLOAT32
#define LESSER_FLOAT32(a, b) CHOOSE((a) < (b), a, b)
#define LESSER_FLOAT64 LESSER_FLOAT32
#define LOAD_PART(vector, from, nbytes) memcpy(&(vector), from, (size_t)(nbytes) % VECTOR_BYTES)
#define STORE_PART(to, vector, nbytes) memcpy(to, &(vector), (size_t)(nbytes) % VECTOR_BYTES)
#endif

#define PLAIN_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define MULTIPLY_ADD_INT32 PLAIN_MULTIPLY_ADD
#define MULTIPLY_ADD_INT64 PLAIN_MULTIPLY_ADD
#define GREATER_INT32(a, b) CHOOSE((a) > (b), a, b)
#define GREATER_INT64 GREATER_INT32

/* In a template, V is a vector of LANES elements of T. */
#define V OF(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))
#define SPLAT(x) ((T)(x) - (V){0})
#define MULTIPLY_ADD(a, b, c) OF(MULTIPLY_ADD)(a, b, c)
#define GREATER(a, b) OF(GREATER)(a, b)
#define LESSER(a, b) OF(LESSER)(a, b)

/* Debug builds leave these loops rolled, since a sanitizer takes minutes over the unrolled code. */
#ifdef NDEBUG
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

enum {
    /* Each of these five tiles of sums fits 16 registers, together with its operands. */
    BAND_ROWS = 6,
    DOT_ROWS = 3,
    DOT_COLUMNS = 4,
    STRIP_VECTORS = 8,
    PIXEL_TILE = 7,
    /* AVX-512 has the registers for a wider band, which loads less for each multiplication. */
    NARROW_BAND = 2,
    BAND_VECTORS = VECTOR_BYTES == 64 ? 4 : NARROW_BAND,
    MOST_SUMMED_ROWS = 4, /* More rows of a product repay packing. */
    WIDEST_WINDOW = 7,    /* A window up to this size keeps its weights in registers. */
    WIDE_VECTORS = 4,     /* Resampling blends so many vectors at once, or so many lines. */
    NARROW_LINES = 8,
    /* A product and a correlation take their depth in blocks, which stay in the cache. */
    PANEL_DEPTH = 256,
    DOT_DEPTH = 4096,
    BLOCK_DEPTH = 768,
    STREAMED_ROWS = 8,        /* The CPU can prefetch along so many rows at once. */
    STREAMED_BYTES = 8 << 10, /* Short rows are taken so many bytes at a time. */
    LONGEST_SUM = 1024        /* A longer sum is cut into parts, which are added as doubles. */
};

#define DTYPE FLOAT32
#define T float
#define BITS uint32_t
#include "kernels/portable/float_template.h"

#define DTYPE FLOAT64
#define T double
#define BITS uint64_t
#include "kernels/portable/float_template.h"

/* Integers are multiplied as unsigned numbers, so that they wrap. */
#define DTYPE INT32
#define T uint32_t
#define BITS uint32_t
#include "kernels/portable/vector_template.h"

#include "kernels/portable/product_template.h"

#define DTYPE INT64
#define T uint64_t
#define BITS uint64_t
#include "kernels/portable/vector_template.h"

#include "kernels/portable/product_template.h"

static void install_arithmetic(swi_kernels *kernels) {
    kernels->multiply[SW_INT32] = multiply_INT32;
    kernels->multiply[SW_INT64] = multiply_INT64;
    kernels->multiply[SW_FLOAT32] = kernels->multiply[SW_COMPLEX64] = multiply_FLOAT32;
    kernels->multiply[SW_FLOAT64] = kernels->multiply[SW_COMPLEX128] = multiply_FLOAT64;
    install_FLOAT32(kernels);
    install_FLOAT64(kernels);
}

/* These replace the C library's functions. They meet its error bounds only with a fused
 * MULTIPLY_ADD, and then give the same bits on every CPU. */
static inline void install_exponentials(swi_map_kernels *maps) {
    maps->of[SW_FLOAT32][SW_EXP] = map_exp_FLOAT32;
    maps->of[SW_FLOAT64][SW_EXP] = map_exp_FLOAT64;
    maps->of[SW_FLOAT32][SW_TANH] = map_tanh_FLOAT32;
    maps->of[SW_FLOAT64][SW_TANH] = map_tanh_FLOAT64;
    maps->of[SW_FLOAT32][SW_SIGMOID] = map_sigmoid_FLOAT32;
    maps->of[SW_FLOAT64][SW_SIGMOID] = map_sigmoid_FLOAT64;
}

#endif
