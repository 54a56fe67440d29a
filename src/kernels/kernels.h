/* Loops on pointers and counts, in one table for each instruction set. Strides and offsets count
 * bytes. A kernel's input and output must not overlap. It writes only its output's items, and reads
 * nothing before the lowest item of its input or after the highest. */
#ifndef SWI_KERNELS_KERNELS_H
#define SWI_KERNELS_KERNELS_H

#include "base/dtype.h"
#include "kernels/products.h"
#include "kernels/reductions.h"
#include "kernels/spatial.h"
#include "kernels/tiles.h"

/* For a function whose callers pass constants that the compiler must fold. */
#define SWI_SPECIALISED static inline __attribute__((always_inline))

/* For a large function in a header, of which a file needs one copy at most. */
#define SWI_OUT_OF_LINE static __attribute__((noinline, unused))

typedef void swi_conversion(void *restrict to, const void *restrict from, int64_t count);

/* `rows` rows of `count` pixels, each of `channels` items of `size` bytes. On one side the pixels
 * are packed, row after row. On the other each channel is a plane, whose rows are adjacent items.
 */
typedef struct swi_pixels {
    int64_t rows, count, channels, size;
    int64_t plane_stride, row_stride; /* on the side of the planes */
} swi_pixels;

enum {
    SWI_MAX_CHANNELS = 15
};

typedef struct swi_kernels {
    const char *name;

    const swi_product_kernels *products;
    const swi_spatial_kernels *spatial[2]; /* for float32 and float64 */

    /* Copies `count` items of `size` bytes. Either step may be negative or 0. */
    void (*copy_run)(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size);

    /* Quick if swi_fills_squares(tile, SWI_LANE), or if there is one row. */
    void (*copy_tile)(const swi_tile *tile);

    /* Applies the pattern to each layer of the tile, in place of its rows and columns. Its width is
     * SWI_LANE or `widest_lane`. These are NULL and 0 if the instruction set cannot shuffle. */
    void (*shuffle_tile)(const swi_tile *tile, const swi_pattern *pattern);
    int64_t widest_lane;

    /* From planes to packed pixels, and back, with 2 to SWI_MAX_CHANNELS channels. */
    void (*interleave)(char *to, const char *from, const swi_pixels *pixels);
    void (*deinterleave)(char *to, const char *from, const swi_pixels *pixels);

    /* A memcpy that bypasses the cache. Other threads may not see its writes until this one calls
     * `end_streaming`. Both are NULL if the instruction set has no such stores. */
    void (*stream)(char *to, const char *from, int64_t nbytes);
    void (*end_streaming)(void);

    swi_reducer reducers[SWI_FOLD_COUNT][SW_COMPLEX128 + 1];

    const struct swi_map_kernels *maps;

    const struct swi_dense_kernels *dense[2]; /* for float32 and float64 */

    /* [to][from], on adjacent and aligned elements; NULL for a pair with no direct loop. */
    swi_conversion *convert[SWI_DTYPE_COUNT][SWI_DTYPE_COUNT];
} swi_kernels;

/* The table in use. */
const swi_kernels *swi_active_kernels(void);

/* The tables that this CPU runs, from the portable one at 0 to the best; then NULL. */
const swi_kernels *swi_kernels_at(int index);

/* Puts one of those tables in use, so that tests can run each. No operation may be running. */
void swi_activate_kernels(const swi_kernels *kernels);

#endif
