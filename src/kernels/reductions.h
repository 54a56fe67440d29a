/* The kernels that reduce a block of elements to partial results, and merge those.
 *
 * Each fixes the order of its arithmetic in C, so every instruction set gives the same bits. */
#ifndef SWI_KERNELS_REDUCTIONS_H
#define SWI_KERNELS_REDUCTIONS_H

#include "base/dtype.h"

/* Each comment names the dtypes that have a kernel. */
typedef enum swi_fold {
    SWI_FOLD_SUM,     /* int64, float32, float64, complex64, complex128 */
    SWI_FOLD_PRODUCT, /* the same */
    SWI_FOLD_SQUARES, /* their sum: float32, float64 */
    SWI_FOLD_MOMENTS, /* the same */
    SWI_FOLD_MAX,     /* the integers but bool, float32, float64; and so the rest */
    SWI_FOLD_MIN,
    SWI_FOLD_ARGMAX,
    SWI_FOLD_ARGMIN,
    SWI_FOLD_COUNT
} swi_fold;

enum {
    SWI_MAX_PARTIALS_BYTES = 8192,
    SWI_MAX_SEARCH_DEPTH = 255,  /* of a block that ARGMAX or ARGMIN takes across */
    SWI_MAX_SEARCH_LENGTH = 8192 /* of a line that they take along */
};

/* A partial result is an element of the kernel's dtype, or else one of these two. */
typedef struct swi_moments {
    double squares; /* the sum of the squared distances from the mean */
    double mean, count;
} swi_moments;

typedef struct swi_candidate {
    char value[8]; /* begins with an element */
    int64_t index;
} swi_candidate;

/* `depth` elements, at least one, for each of `width` results. It is made of lines of adjacent
 * elements, `step` bytes apart. A result's n-th element has the index first + n * index_step, and
 * that step is not negative. */
typedef struct swi_block {
    const char *data;
    int64_t width, depth, step;
    int64_t first, index_step;
} swi_block;

/* The `width` partial results take at most SWI_MAX_PARTIALS_BYTES. */
typedef void swi_fold_kernel(void *restrict partials, const swi_block *block);

typedef struct swi_reducer {
    swi_fold_kernel *along;  /* each line gives one result */
    swi_fold_kernel *across; /* each line has one element for every result */
    void (*merge)(void *restrict partials, const void *restrict others, int64_t width);
} swi_reducer;

/* Turns `count` float32, float64 or complex elements into |x|^p of their real dtype, in place. A p
 * of 0 gives 1 for whatever is not 0. */
void swi_raise_magnitudes(void *elements, sw_dtype dtype, int64_t count, double p);

#endif
