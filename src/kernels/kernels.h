/* Loops on pointers and counts, in one table for each instruction set. Strides and offsets count
 * bytes. A kernel's input and output must not overlap. It writes only its output's items, and reads
 * nothing before the lowest item of its input or after the highest. */
#ifndef SWI_KERNELS_KERNELS_H
#define SWI_KERNELS_KERNELS_H

#include "kernels/maps.h"
#include "kernels/products.h"
#include "kernels/reductions.h"
#include "kernels/rows.h"
#include "kernels/spatial.h"
#include "kernels/tiles.h"

/* This marks a function whose callers pass constants that the compiler must fold. */
#define SWI_SPECIALISED static inline __attribute__((always_inline))

/* This marks a large function in a header, of which a file needs one copy at most. */
#define SWI_OUT_OF_LINE static __attribute__((noinline, unused))

/* Converts `count` adjacent and aligned elements. */
typedef void swi_conversion(void *restrict to, const void *restrict from, int64_t count);

/* Copies `count` items of `size` bytes. Either step may be negative or 0. */
typedef void swi_run_copier(char *to, int64_t to_step, const char *from, int64_t from_step,
                            int64_t count, int64_t size);

/* An image of `rows` rows of `count` pixels, each of `channels` items of `size` bytes. On one side
 * the pixels are packed, row after row. On the other each channel is a plane, whose rows are
 * adjacent items. */
typedef struct swi_pixels {
    int64_t rows, count, channels, size;
    int64_t plane_stride, row_stride; /* These apply to the side of the planes. */
} swi_pixels;

enum {
    SWI_MAX_CHANNELS = 15,
    SWI_CRC_BLOCK = 64 /* bytes */
};

typedef struct swi_kernels {
    const char *name;

    swi_run_copier *copy_run;

    /* Copies a tile. It is quick if swi_fills_squares(tile, SWI_LANE), or if there is one row. */
    void (*copy_tile)(const swi_tile *tile);

    /* Applies the pattern to each slice of the tile, in place of its rows and columns. The
     * pattern's width is SWI_LANE or `widest_lane`. These are NULL and 0 if the instruction set
     * cannot shuffle. */
    void (*shuffle_tile)(const swi_tile *tile, const swi_shuffle_pattern *pattern);
    int64_t widest_lane;

    /* These copy planes to packed pixels and back, with 2 to SWI_MAX_CHANNELS channels. */
    void (*interleave)(char *to, const char *from, const swi_pixels *pixels);
    void (*deinterleave)(char *to, const char *from, const swi_pixels *pixels);

    /* This is a memcpy that bypasses the cache. Other threads may not see its writes until this one
     * calls `end_streaming`. Both are NULL if the instruction set has no such stores. */
    void (*stream)(char *to, const char *from, int64_t nbytes);
    void (*end_streaming)(void);

    /* Folds `count` blocks, at least one, into a single block. Continuing the CRC-32 UINT32_MAX
     * over `folded` then gives what continuing `crc` over the blocks would. It may be NULL. */
    void (*fold_crc)(uint32_t crc, const void *blocks, size_t count, void *folded);

    /* The first index is the result's dtype. A pair with no direct loop has NULL. */
    swi_conversion *convert[SWI_DTYPE_COUNT][SWI_DTYPE_COUNT];

    swi_map_kernels maps;
    swi_reducer reducers[SWI_FOLD_COUNT][SW_COMPLEX128 + 1];
    /* Only int32, int64, float32, float64 and the complex dtypes have a kernel. */
    void (*multiply[SWI_DTYPE_COUNT])(const swi_gemm *gemm);

    /* Only float32 and float64 have these. */
    const swi_row_kernels *rows[SW_FLOAT64 + 1];
    const swi_spatial_kernels *spatial[SW_FLOAT64 + 1];
} swi_kernels;

/* Returns the table in use. */
const swi_kernels *swi_active_kernels(void);

/* These return the kernels in use for a float dtype, which work in its compute dtype. */
static inline const swi_row_kernels *swi_row_kernels_for(sw_dtype dtype) {
    return swi_active_kernels()->rows[swi_compute_dtype(dtype)];
}

static inline const swi_spatial_kernels *swi_spatial_kernels_for(sw_dtype dtype) {
    return swi_active_kernels()->spatial[swi_compute_dtype(dtype)];
}

/* Returns the tables that this CPU runs, from the portable one at 0 to the best, and then NULL. */
const swi_kernels *swi_kernels_at(int index);

/* Puts one of those tables in use, so that tests can run each. No operation may be running. */
void swi_activate_kernels(const swi_kernels *kernels);

#endif
