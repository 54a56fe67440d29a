/* Resampling, which treats rows and columns apart: pooling and interpolation, on raw operands. */
#ifndef SWI_OPS_RESAMPLE_LOOP_H
#define SWI_OPS_RESAMPLE_LOOP_H

#include "ops/spatial/loop.h"

/* A resampler says what happens along one axis. `find` gives the taps of entry `index` of the
 * result, with room for `most_weights` weights at `weights`. Each function below makes one. */
typedef struct swi_resampler swi_resampler;

struct swi_resampler {
    swi_taps (*find)(const swi_resampler *along, int64_t index, double *weights);
    swi_blend blend;
    int64_t in_size, out_size, most_weights;
    swi_window window;
    int64_t divisor;
    double scale; /* Each entry of the result spans so many of the input. */
    bool counts_padding, align_corners, is_cubic, is_double;
};

swi_resampler swi_max_pool_resampler(int64_t in_size, int64_t out_size, swi_window window);

/* `divisor` may be SW_OMITTED. */
swi_resampler swi_avg_pool_resampler(int64_t in_size, int64_t out_size, swi_window window,
                                     bool counts_padding, int64_t divisor);

swi_resampler swi_adaptive_resampler(int64_t in_size, int64_t out_size);

typedef struct swi_interpolation {
    sw_interpolation mode;
    bool align_corners, antialias;
    sw_dtype dtype;
} swi_interpolation;

/* `factor` is the scale factor that gave `out_size`, or 0. */
swi_resampler swi_interpolating_resampler(int64_t in_size, int64_t out_size, double factor,
                                          const swi_interpolation *how);

/* Resamples `in` into `out`, which has its dtype and is contiguous in row-major or channels_last
 * order. `axes` are for the rows and the columns. It returns false if memory for scratch runs
 * out. */
bool swi_resample_images(const swi_images *out, const swi_images *in, const swi_resampler axes[2]);

#endif
