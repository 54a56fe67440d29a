/* Which entries each resampler blends, and how much of each. */
#include <math.h>

#include "ops/resample/loop.h"

/* ---- Pooling ---- */

static swi_taps window_taps(const swi_resampler *along, int64_t index, double *weights) {
    (void)weights;
    const swi_window *window = &along->window;
    int64_t start = index * window->stride - window->before;
    int64_t skipped = start < 0 ? swi_divide_up(-start, window->dilation) : 0;
    int64_t end = swi_min(window->size, swi_divide_up(along->in_size - start, window->dilation));
    int64_t count = swi_max(end - skipped, 0);
    int64_t padded = swi_min(window->size, along->in_size - start + window->after);
    int64_t divisor = along->counts_padding ? padded : count;
    return (swi_taps){.first = count ? start + skipped * window->dilation : 0,
                      .count = count,
                      .divisor = (double)(along->divisor == SW_OMITTED ? divisor : along->divisor)};
}

swi_resampler swi_max_pool_resampler(int64_t in_size, int64_t out_size, swi_window window) {
    return (swi_resampler){.find = window_taps,
                           .blend = SWI_BLEND_MAXIMUM,
                           .in_size = in_size,
                           .out_size = out_size,
                           .window = window};
}

swi_resampler swi_avg_pool_resampler(int64_t in_size, int64_t out_size, swi_window window,
                                     bool counts_padding, int64_t divisor) {
    return (swi_resampler){.find = window_taps,
                           .blend = SWI_BLEND_MEAN,
                           .in_size = in_size,
                           .out_size = out_size,
                           .window = window,
                           .divisor = divisor,
                           .counts_padding = counts_padding};
}

static swi_taps adaptive_taps(const swi_resampler *along, int64_t index, double *weights) {
    (void)weights;
    __extension__ typedef __int128 wide;
    int64_t in = along->in_size, out = along->out_size;
    int64_t first = (int64_t)((wide)index * in / out);
    int64_t count = (int64_t)(((wide)(index + 1) * in + out - 1) / out) - first;
    return (swi_taps){.first = first, .count = count, .divisor = (double)count};
}

swi_resampler swi_adaptive_resampler(int64_t in_size, int64_t out_size) {
    return (swi_resampler){
        .find = adaptive_taps, .blend = SWI_BLEND_MEAN, .in_size = in_size, .out_size = out_size};
}

/* ---- Interpolation ---- */

/* PyTorch works out positions in float32 unless the image is float64. Rounding as it does picks the
 * same pixel when a position falls on the border between two. */
static double rounded(const swi_resampler *along, double value) {
    return along->is_double ? value : (float)value;
}

/* Returns the entry that holds `position`, or the nearest one that exists. */
static int64_t entry_at(const swi_resampler *along, double position) {
    if (position >= (double)(along->in_size - 1))
        return along->in_size - 1;
    return position > 0 ? (int64_t)position : 0;
}

static swi_taps one_tap(int64_t entry) {
    static const double whole = 1;
    return (swi_taps){.first = entry, .count = 1, .weights = &whole};
}

static swi_taps same_taps(const swi_resampler *along, int64_t index, double *weights) {
    (void)along, (void)weights;
    return one_tap(index);
}

static swi_taps nearest_taps(const swi_resampler *along, int64_t index, double *weights) {
    (void)weights;
    double centre = along->align_corners ? 0 : 0.5;
    return one_tap(entry_at(along, (float)(((double)index + centre) * along->scale)));
}

/* Returns keys's cubic, whose slope at distance 1 is `slope`. */
static double cubic(double distance, double slope) {
    if (distance < 1)
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * slope : 0;
}

/* A tap beyond an edge gives its weight to the edge. */
static swi_taps smooth_taps(const swi_resampler *along, int64_t index, double *weights) {
    double centre = along->align_corners ? 0 : 0.5;
    double position = rounded(along, ((double)index + centre) * along->scale - centre);
    position = along->is_cubic || position > 0 ? position : 0;
    int reach = along->is_cubic ? 2 : 1;
    double below = fmin(floor(position), (double)(along->in_size - 1));
    double fraction = fmin(position - below, 1);
    swi_taps taps = {.first = entry_at(along, below + 1 - reach), .weights = weights};
    for (int t = 1 - reach; t <= reach; t++) {
        if (entry_at(along, below + t) >= taps.first + taps.count)
            weights[taps.count++] = 0;
        double distance = fabs(t - fraction);
        weights[taps.count - 1] += along->is_cubic ? cubic(distance, -0.75) : 1 - distance;
    }
    return taps;
}

static double antialiased_reach(const swi_resampler *along) {
    return (along->is_cubic ? 2 : 1) * fmax(along->scale, 1);
}

/* The kernel is stretched over as many entries as one of the result covers. Taps beyond an edge are
 * dropped, and the rest made to sum to 1. */
static swi_taps antialiased_taps(const swi_resampler *along, int64_t index, double *weights) {
    double centre = rounded(along, ((double)index + 0.5) * along->scale);
    double reach = antialiased_reach(along), total = 0;
    swi_taps taps = {.first = entry_at(along, centre - reach + 0.5), .weights = weights};
    taps.count =
        swi_min(entry_at(along, centre + reach - 0.5) + 1 - taps.first, along->most_weights);
    for (int64_t t = 0; t < taps.count; t++) {
        double distance = fabs((double)(taps.first + t) + 0.5 - centre) / fmax(along->scale, 1);
        total += weights[t] = along->is_cubic ? cubic(distance, -0.5) : fmax(1 - distance, 0);
    }
    for (int64_t t = 0; t < taps.count && total != 0; t++)
        weights[t] /= total;
    return taps;
}

static double choose_scale(const swi_resampler *along, double factor) {
    double in = (double)along->in_size, out = (double)along->out_size;
    if (along->align_corners)
        return out > 1 ? (in - 1) / (out - 1) : 0;
    return factor > 0 ? 1 / factor : in / out;
}

swi_resampler swi_interpolating_resampler(int64_t in_size, int64_t out_size, double factor,
                                          const swi_interpolation *how) {
    swi_resampler along = {.find = smooth_taps,
                           .blend = SWI_BLEND_WEIGHTED,
                           .in_size = in_size,
                           .out_size = out_size,
                           .most_weights = 4,
                           .align_corners = how->align_corners,
                           .is_cubic = how->mode == SW_INTERPOLATE_BICUBIC,
                           .is_double = how->dtype == SW_FLOAT64};
    along.scale = rounded(&along, choose_scale(&along, factor));
    bool is_linear = how->mode == SW_INTERPOLATE_LINEAR || how->mode == SW_INTERPOLATE_BILINEAR;
    if (in_size == out_size && (along.scale == 1 || is_linear || how->antialias)) {
        along.find = same_taps;
    } else if (how->mode <= SW_INTERPOLATE_NEAREST_EXACT) {
        along.find = nearest_taps;
        along.align_corners = how->mode == SW_INTERPOLATE_NEAREST;
    } else if (how->antialias) {
        along.find = antialiased_taps;
        along.most_weights = entry_at(&along, 2 * antialiased_reach(&along) + 1) + 1;
    }
    return along;
}
