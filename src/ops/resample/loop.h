/* Filters that treat rows and columns apart: pooling and interpolation, on raw operands. */
#ifndef SWI_OPS_RESAMPLE_LOOP_H
#define SWI_OPS_RESAMPLE_LOOP_H

#include "ops/spatial/loop.h"
#include "ops/spatial/window.h"

/* What a filter does along one axis. `find` gives the taps of entry `index` of the result, with
 * room for `most_weights` weights at `weights`. Each function below makes one. */
typedef struct swi_filter swi_filter;

struct swi_filter {
    swi_taps (*find)(const swi_filter *filter, int64_t index, double *weights);
    swi_blend blend;
    int64_t in_size, out_size, most_weights;
    swi_window window;
    int64_t divisor;
    double scale; /* Each entry of the result spans so many of the input. */
    bool counts_padding, align_corners, is_cubic, is_double;
};

swi_filter swi_maximum_filter(int64_t in_size, int64_t out_size, swi_window window);

/* `divisor` may be SW_OMITTED. */
swi_filter swi_mean_filter(int64_t in_size, int64_t out_size, swi_window window,
                           bool counts_padding, int64_t divisor);

swi_filter swi_adaptive_filter(int64_t in_size, int64_t out_size);

typedef struct swi_interpolation {
    sw_interpolation mode;
    bool align_corners, antialias;
    sw_dtype dtype;
} swi_interpolation;

/* `factor` is the scale factor that gave `out_size`, or 0. */
swi_filter swi_interpolating_filter(int64_t in_size, int64_t out_size, double factor,
                                    const swi_interpolation *how);

/* Filters `in` into `out`, which has its dtype and is contiguous in row-major or channels_last
 * order. `filters` are for the rows and the columns. It returns false if memory for scratch runs
 * out. */
bool swi_filter_images(const swi_images *out, const swi_images *in, const swi_filter filters[2]);

#endif
