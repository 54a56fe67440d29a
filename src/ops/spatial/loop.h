/* What the loops of spatial layers share. */
#ifndef SWI_OPS_SPATIAL_LOOP_H
#define SWI_OPS_SPATIAL_LOOP_H

#include <stridewise/spatial.h>

#include "base/checked.h"
#include "kernels/kernels.h"
#include "loop/copy/copy.h"

enum {
    SWI_BATCH,
    SWI_CHANNEL,
    SWI_ROW,
    SWI_COLUMN
};

enum {
    SWI_UNITS_PER_THREAD = 8 /* So many keep the threads equally busy. */
};

/* Images of shape (N, C, H, W) in memory, with any strides and no size of 0. */
typedef struct swi_images {
    char *data;
    sw_dtype dtype;
    int64_t shape[4], strides[4];
} swi_images;

/* Keeps `count` entries of a dim: that at `start`, and each `step` further. */
static inline void swi_images_slice(swi_images *images, int dim, int64_t start, int64_t count,
                                    int64_t step) {
    images->data += start * images->strides[dim] * swi_dtypes[images->dtype].size;
    images->shape[dim] = count;
    images->strides[dim] *= count > 1 ? step : 1;
}

/* Keeps one block, by its row-major `index` among `blocks` of the shape `block`, and says where it
 * starts. */
static inline void swi_images_take_block(swi_images *images, int64_t index, const int64_t block[4],
                                         const int64_t blocks[4], int64_t start[4]) {
    for (int dim = 3; dim >= 0; index /= blocks[dim--]) {
        start[dim] = index % blocks[dim] * block[dim];
        swi_images_slice(images, dim, start[dim],
                         swi_min(block[dim], images->shape[dim] - start[dim]), 1);
    }
}

/* Copies and converts every element. It uses the shape of `to` alone. */
static inline void swi_images_copy(const swi_images *to, const swi_images *from) {
    swi_copy(4, to->shape, (swi_operand){to->data, to->dtype, to->strides},
             (swi_operand){from->data, from->dtype, from->strides});
}

/* Returns the size of the fewest equal parts of `total` that are at most `most`, or 1. */
static inline int64_t swi_even_part(int64_t total, int64_t most) {
    return swi_divide_up(total, swi_divide_up(total, swi_max(most, 1)));
}

/* Work in `count` units, which threads take one at a time. Each thread keeps its scratch from unit
 * to unit, and finds the first `zeroed_bytes` of it zeroed. */
typedef struct swi_units {
    void (*run)(const void *context, int64_t unit, char *scratch);
    const void *context;
    int64_t count, threads, scratch_bytes, zeroed_bytes;
} swi_units;

/* Returns how many threads so many multiplications are worth. */
int64_t swi_threads_for(int64_t work);

/* Runs every unit, and returns false if memory for scratch runs out. */
bool swi_run_units(const swi_units *units);

/* Along one axis, tap t of place i reads entry i * stride + t * dilation - before. `before` and
 * `after` are the padding. */
typedef struct swi_window {
    int64_t size, stride, dilation, before, after;
} swi_window;

/* Counts the entries from the first tap to the last. */
static inline int64_t swi_window_reach(const swi_window *window) {
    return (window->size - 1) * window->dilation + 1;
}

#endif
