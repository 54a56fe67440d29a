/* The kernels of layers over images. Each works in float32 or in float64, and unlike elsewhere
 * among the kernels, strides and offsets count elements. */
#ifndef SWI_KERNELS_SPATIAL_H
#define SWI_KERNELS_SPATIAL_H

#include "base/dtype.h"

enum {
    SWI_PLANE_TILE_ROWS = 7,   /* With as many rows of weights, these fit 16 registers. */
    SWI_CORRELATION_SLACK = 64 /* So many bytes may be read past the last place of `planes`. */
};

/* For each of `channels` c and `places` p,
 *
 *     out[c * out_stride + p] = bias[c] + the sum over `depth` k of
 *                               weights[c * depth + k] * planes[offsets[k] + p] */
typedef struct swi_correlation {
    void *out;
    const void *weights, *bias, *planes;
    const int64_t *offsets;
    int64_t channels, places, depth, out_stride;
} swi_correlation;

/* For each of `places` p and `channels` c, which fill from one vector to `panel_vectors`,
 *
 *     out[targets[p] + c] = bias[c] + the sum over `depth` k of
 *                           weights[k * weight_stride + c] * pixels[sources[p] + offsets[k]] */
typedef struct swi_panel_correlation {
    void *out;
    const void *weights, *bias, *pixels;
    const int64_t *targets, *sources, *offsets;
    int64_t channels, places, depth, weight_stride;
} swi_panel_correlation;

/* For each of `places` p and `channels` c, which fill at least a cache line,
 *
 *     out[p * out_stride + c] = bias[c] + the sum over taps[0] y and taps[1] x of
 *                               weights[y * weight_strides[0] + x * weight_strides[1] + c] *
 *                               pixels[y * steps[0] + x * steps[1] + p * pixel_stride + c] */
typedef struct swi_pixel_correlation {
    void *out;
    const void *weights, *bias, *pixels;
    int64_t channels, places, out_stride, pixel_stride, taps[2], steps[2], weight_strides[2];
} swi_pixel_correlation;

/* For each of `rows` r, at least SWI_PLANE_TILE_ROWS, and `columns` c,
 *
 *     out[r * columns + c] = *bias + the sum over taps[0] y and taps[1] x of
 *                            weights[y * weight_strides[0] + x * weight_strides[1]] *
 *                            plane[(r + y) * width + c + x * dilation - before]
 *
 * taps[0] is 3, 5 or 7. A number beyond either end of its row counts as 0, but is read, and so is
 * up to a vector more. */
typedef struct swi_plane_correlation {
    void *out;
    const void *weights, *bias, *plane;
    int64_t rows, columns, width, taps[2], weight_strides[2], dilation, before;
} swi_plane_correlation;

typedef enum swi_blend {
    SWI_BLEND_MAXIMUM,
    SWI_BLEND_MEAN,
    SWI_BLEND_WEIGHTED
} swi_blend;

/* The entries of an axis that make one entry of the result. */
typedef struct swi_taps {
    int64_t first, count;
    union {
        double divisor;        /* A mean has this. */
        const double *weights; /* A weighted sum has these. */
    };
} swi_taps;

/* Resamples each of `lines` lines. A line of `from` has `from_entries` entries, numbered from
 * `origin`, and one of `to` has an entry for each of `to_entries` taps, which are `dilation` apart.
 * An entry is `width` numbers. Neither side has gaps. */
typedef struct swi_resampling {
    void *to;
    const void *from;
    const swi_taps *taps;
    swi_blend blend;
    int64_t lines, to_entries, from_entries, origin, dilation, width;
} swi_resampling;

/* Computes to = from * scale + shift, on `count` numbers. `to` may be `from`. Unless they vary,
 * `scale` and `shift` are one number each. */
typedef void swi_rescaling(void *to, const void *from, const void *scale, const void *shift,
                           int64_t count, bool vary);

typedef struct swi_spatial_kernels {
    void (*correlate)(const swi_correlation *correlation);
    void (*correlate_panel)(const swi_panel_correlation *correlation);
    void (*correlate_pixels)(const swi_pixel_correlation *correlation);
    void (*correlate_plane)(const swi_plane_correlation *correlation);
    void (*resample)(const swi_resampling *resampling);
    swi_rescaling *rescale;
    int64_t lanes, panel_vectors;
} swi_spatial_kernels;

#endif
