/* The shape rules of layers over images and signals. A signal is treated as an image of one row. */
#ifndef SWI_LAYOUT_SPATIAL_H
#define SWI_LAYOUT_SPATIAL_H

#include <stridewise/spatial.h>

#include "layout/clash.h"

/* A window that slides along one axis: tap t of place i reads entry i * stride + t * dilation -
 * before. `before` and `after` are the padding. */
typedef struct swi_window {
    int64_t size, stride, dilation, before, after;
} swi_window;

/* How many entries lie from the first tap to the last. */
static inline int64_t swi_window_reach(const swi_window *window) {
    return (window->size - 1) * window->dilation + 1;
}

typedef struct swi_spatial swi_spatial;

/* In a clash, operand 0 is the input, and operand 1 the weight or the mean. */
typedef bool swi_spatial_rule(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                              swi_clash *clash);

/* A layer with its arguments, so that its rule can be tried on other inputs. Pairs hold the height
 * and then the width. */
struct swi_spatial {
    swi_spatial_rule *rule;
    int dims; /* how many are spatial */
    swi_window windows[2];
    const sw_layout *weight;
    int64_t groups, channels, factor;
    int64_t sizes[2];
    double factors[2]; /* 0 if sizes are given */
    sw_dims pad;
    sw_pad_mode pad_mode;
    sw_category category; /* of the refusal of a rank */
    bool ceil_mode, is_row_major;
};

/* Each comment names the members that the rule reads, besides `dims`. */
swi_spatial_rule swi_layout_convolve;            /* windows, weight, groups */
swi_spatial_rule swi_layout_convolve_transposed; /* the same; the padding trims the result */
swi_spatial_rule swi_layout_pool;                /* windows, ceil_mode, is_row_major */
swi_spatial_rule swi_layout_adaptive_pool;       /* sizes */
swi_spatial_rule swi_layout_batch_norm;          /* channels */
swi_spatial_rule swi_layout_pad;                 /* pad, pad_mode */
swi_spatial_rule swi_layout_interpolate;         /* sizes, factors, category, is_row_major */
swi_spatial_rule swi_layout_pixel_shuffle;       /* factor */
swi_spatial_rule swi_layout_pixel_unshuffle;     /* factor */

/* The lists that describe a window, as a caller gave them. */
typedef struct swi_window_lists {
    sw_dims size, stride, padding, dilation, output_padding;
} swi_window_lists;

/* Each checks the lists, and sets `layer->windows`. A convolution takes its size from the weight.
 */
bool swi_set_convolution_windows(swi_spatial *layer, swi_window_lists lists, swi_clash *clash);
bool swi_set_pooling_windows(swi_spatial *layer, swi_window_lists lists, swi_clash *clash);

/* ---- What the rules share ---- */

/* Spreads a list of one number, or of `dims`, over the last `dims` of the pair. An empty list
 * leaves the pair as it is. */
bool swi_read_pair(sw_dims list, int dims, int64_t pair[2], swi_clash *clash);

/* Sets `windows` from the lists, for a `size` that is known. */
bool swi_read_windows(swi_spatial *layer, swi_window_lists lists, const int64_t size[2],
                      const int64_t default_stride[2], swi_clash *clash);

/* `in`, of `dims` spatial dims with or without a batch, as (N, C, H, W). */
void swi_layout_as_images(const sw_layout *in, int dims, sw_layout *images);

/* The same, after checking the rank, and that no dim but the batch is empty. */
bool swi_check_images(const sw_layout *in, int dims, sw_layout *images, swi_clash *clash);

/* The way back: a dense (N, C, H, W) of `shape`, without the dims that `in` lacks. */
bool swi_layout_from_images(const sw_layout *in, int dims, const int64_t shape[4],
                            sw_memory_format format, sw_layout *out, swi_clash *clash);

/* How many places the window has along `size` entries, which are dim `dim`; it must have one. */
bool swi_count_places(const swi_window *window, int64_t size, int dim, bool ceil_mode,
                      int64_t *count, swi_clash *clash);

/* Refuses a dim of an operand, or its rank, with the rest of the refusal's fields. */
#define SWI_REFUSE_SIDE(clash, operand, dim, ...)                                                  \
    ((clash)->given = (swi_side){operand, dim}, (clash)->model = SWI_NO_SIDE,                      \
     SWI_REFUSE(&(clash)->why, .kind = SW_SIZE_MISMATCH, __VA_ARGS__))

/* Refuses the channels at `dim` of the input, of which `model` asks for `expected`. */
bool swi_refuse_channels(const sw_layout *in, int dim, swi_side model, int64_t expected,
                         int64_t groups, swi_clash *clash);

#endif
