/* The kernels that reduce a block of elements to partial results and merge those, and running sums.
 *
 * Each fixes the order of its arithmetic in C, so every instruction set gives the same bits. */
#ifndef SWI_KERNELS_REDUCTIONS_H
#define SWI_KERNELS_REDUCTIONS_H

#include "base/dtype.h"

/* Float32 and float64 have a kernel for every fold. Int64 and the complex dtypes have SUM and
 * PRODUCT, and the integers but bool have the last four. */
typedef enum swi_fold {
    SWI_FOLD_SUM,
    SWI_FOLD_PRODUCT,
    SWI_FOLD_SQUARES, /* It is the sum of the squares. */
    SWI_FOLD_MOMENTS,
    SWI_FOLD_MAX,
    SWI_FOLD_MIN,
    SWI_FOLD_ARGMAX,
    SWI_FOLD_ARGMIN,
    SWI_FOLD_COUNT
} swi_fold;

enum {
    SWI_MAX_PARTIALS_BYTES = 8192,
    SWI_MAX_SCAN_WIDTH = 1024,
    SWI_MAX_SEARCH_DEPTH = 255,  /* ARGMAX and ARGMIN take at most so many lines across, */
    SWI_MAX_SEARCH_LENGTH = 8192 /* and at most so many elements along a line. */
};

/* A partial result is an element of the kernel's dtype, or else one of these two. */
typedef struct swi_moments {
    double squares; /* This sums the squared distances from the mean. */
    double mean, count;
} swi_moments;

typedef struct swi_candidate {
    char value[8]; /* An element fills its first bytes. */
    int64_t index;
} swi_candidate;

/* A block has `depth` elements, at least one, for each of `width` results. It is made of lines of
 * adjacent elements, `step` bytes apart. A result's n-th element has the index first + n *
 * index_step, and that step is not negative. */
typedef struct swi_block {
    const char *data;
    int64_t width, depth, step;
    int64_t first, index_step;
} swi_block;

/* Folds a block into `width` partial results, which take at most SWI_MAX_PARTIALS_BYTES. */
typedef void swi_fold_kernel(void *restrict partials, const swi_block *block);

typedef struct swi_reducer {
    swi_fold_kernel *along;  /* Each line gives one result. */
    swi_fold_kernel *across; /* Each line has one element for every result. */
    void (*merge)(void *restrict partials, const void *restrict others, int64_t width);
} swi_reducer;

/* Turns `count` float32, float64 or complex elements into |x|^p of their real dtype, in place. A p
 * of 0 gives 1 for whatever is not 0. */
void swi_raise_magnitudes(void *elements, sw_dtype dtype, int64_t count, double p);

/* A block has `count` stacks, one after another, each of `depth` lines of `width` adjacent
 * elements. The lines are `step` elements apart. `to` may equal `from`. */
typedef struct swi_scan_block {
    void *to;
    const void *from;
    int64_t count, width, depth, step;
} swi_scan_block;

/* Gives each line the sum of itself and those before it in its stack. The dtype is an integer,
 * summed in 64 bits and wrapped, or a real floating-point type, summed in float64. It stops early
 * in a loop that has been abandoned. */
void swi_scan_lines(const swi_scan_block *block, sw_dtype dtype);

#endif
