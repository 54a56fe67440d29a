/* A transposed convolution as ordinary ones, with no zeros spread between the input's entries.
 *
 * Along one axis, entry i adds through tap t to entry o = i * stride + t * dilation - before. Fix
 * the remainder r of o = r + j * stride. The taps that reach it are those for which r + before -
 * t * dilation is a multiple of the stride: a first one, and every (stride / g)-th after it, where
 * g is the greatest common divisor of the stride and the dilation. Each reads an entry dilation / g
 * earlier than the one before. Taken backwards, they are a window of stride 1 that slides with j.
 */
#include "ops/convolution/loop.h"

/* Narrows `part` to the entries of remainder r along an axis, or returns false if no tap reaches
 * them. */
static bool take_remainder(swi_convolution *part, int axis, int64_t r) {
    swi_window whole = part->windows[axis];
    int dim = SWI_ROW + axis;
    int64_t places = swi_divide_up(part->out.shape[dim] - r, whole.stride);
    swi_images_slice(&part->out, dim, r, places, whole.stride);
    int64_t divisor = swi_common_divisor(whole.stride, whole.dilation);
    int64_t period = whole.stride / divisor, first = 0, candidates = swi_min(period, whole.size);
    while (first < candidates && (r + whole.before - first * whole.dilation) % whole.stride)
        first++;
    if (first == candidates)
        return false;
    int64_t count = swi_divide_up(whole.size - first, period), last = first + (count - 1) * period;
    swi_window *window = &part->windows[axis];
    *window = (swi_window){.size = count,
                           .stride = 1,
                           .dilation = whole.dilation / divisor,
                           .before = (last * whole.dilation - r - whole.before) / whole.stride};
    window->after = places + swi_window_reach(window) - 1 - window->before - part->in.shape[dim];
    int64_t *stride = &part->weight_strides[3 + axis];
    part->weight += last * *stride * swi_dtypes[part->in.dtype].size;
    *stride *= count > 1 ? -period : 1;
    return true;
}

static void fill_with_bias(const swi_convolution *part) {
    static const double zero = 0;
    swi_images bias = {.data = (char *)(part->bias ? part->bias : (const char *)&zero),
                       .dtype = part->out.dtype,
                       .strides = {[SWI_CHANNEL] = part->bias ? part->bias_stride : 0}};
    swi_images_copy(&part->out, &bias);
}

bool swi_convolve_transposed(const swi_convolution *whole) {
    int64_t rows = swi_min(whole->windows[0].stride, whole->out.shape[SWI_ROW]);
    int64_t columns = swi_min(whole->windows[1].stride, whole->out.shape[SWI_COLUMN]);
    for (int64_t r = 0; r < rows * columns; r++) {
        swi_convolution part = *whole;
        bool has_rows = take_remainder(&part, 0, r / columns);
        if (!take_remainder(&part, 1, r % columns) || !has_rows)
            fill_with_bias(&part);
        else if (!swi_convolve(&part))
            return false;
    }
    return true;
}
