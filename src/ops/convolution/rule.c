/* The shape rules of convolutions. */
#include "layout/spatial.h"

static bool check_weight(const swi_spatial *layer, swi_clash *clash) {
    const sw_layout *weight = layer->weight;
    if (weight->rank != layer->dims + 2)
        return SWI_REFUSE_SIDE(clash, 1, SWI_RANK, .facts = {layer->dims + 2, weight->rank},
                               .reason = "expects a weight of {0} dims and gets one of {1}");
    for (int d = 0; d < weight->rank; d++)
        if (weight->shape[d] == 0)
            return SWI_REFUSE_SIDE(
                clash, 1, d, .facts = {d},
                .reason = "expects a weight with a size of at least 1 in dim {0} and gets 0");
    return true;
}

/* An odd amount of padding has its larger half at the end. */
static bool pad_to_keep_size(swi_window *window, swi_clash *clash) {
    int64_t padding = swi_window_reach(window) - 1;
    window->before = padding / 2;
    window->after = padding - window->before;
    return window->stride == 1 || SWI_REFUSE(&clash->why, .facts = {window->stride},
                                             .reason = "padding='same' needs stride 1, not {0}");
}

static bool add_output_padding(swi_window *window, int64_t amount, swi_clash *clash) {
    int64_t limit = swi_max(window->stride, window->dilation);
    if (amount < 0 || amount >= limit)
        return SWI_REFUSE(&clash->why, .facts = {amount, limit - 1},
                          .reason = "output_padding must be from 0 to {1}, which is less than the "
                                    "stride or the dilation, not {0}");
    window->after -= amount;
    return true;
}

bool swi_set_convolution_windows(swi_spatial *layer, swi_window_lists lists, swi_clash *clash) {
    int64_t size[] = {1, 1}, extra[] = {0, 0};
    bool keeps_size = layer->rule == swi_layout_convolve && lists.padding.count == 1 &&
                      lists.padding.values && lists.padding.values[0] == SW_SAME_PADDING;
    lists.padding.count -= keeps_size;
    if (!check_weight(layer, clash) ||
        !swi_read_pair(sw_dims_of(layer->weight->shape + 2, (size_t)layer->dims), layer->dims, size,
                       clash) ||
        !swi_read_pair(lists.output_padding, layer->dims, extra, clash) ||
        !swi_read_windows(layer, lists, size, (const int64_t[]){1, 1}, clash))
        return false;
    for (int i = 0; i < 2; i++)
        if (!(keeps_size ? pad_to_keep_size(&layer->windows[i], clash)
                         : add_output_padding(&layer->windows[i], extra[i], clash)))
            return false;
    return true;
}

/* Dim 0 of the weight counts the channels of all groups, and dim 1 those of one. */
static bool count_channels(const swi_spatial *layer, int64_t channels[2], swi_clash *clash) {
    if (layer->groups < 1)
        return SWI_REFUSE(&clash->why, .reason = "groups must be at least 1, not {0}",
                          .facts = {layer->groups});
    channels[0] = layer->weight->shape[0];
    if (channels[0] % layer->groups)
        return SWI_REFUSE_SIDE(clash, 1, 0, .facts = {layer->groups, channels[0]},
                               .reason = "has {0} groups, so it expects a multiple of {0} in dim 0 "
                                         "of its weight and gets {1}");
    channels[1] = layer->weight->shape[1] * layer->groups;
    return true;
}

/* Either operand can ask for channels_last, but PyTorch first makes a signal contiguous. */
static sw_memory_format choose_format(const swi_spatial *layer, const sw_layout *images) {
    sw_layout weight;
    swi_layout_as_images(layer->weight, layer->dims, &weight);
    if (images->shape[0] == 0)
        return SW_CONTIGUOUS_FORMAT;
    bool keeps_strides = layer->dims == 2 || sw_layout_is_contiguous(images, SW_CONTIGUOUS_FORMAT);
    if (keeps_strides && sw_layout_memory_format(images) == SW_CHANNELS_LAST)
        return SW_CHANNELS_LAST;
    return sw_layout_memory_format(&weight);
}

static bool spread_size(const swi_window *window, int64_t size, int dim, int64_t *spread,
                        swi_clash *clash) {
    int64_t whole, trimmed = window->before + window->after;
    if (!swi_multiply(size - 1, window->stride, &whole) ||
        !swi_add(whole, swi_window_reach(window), &whole) || !swi_subtract(whole, trimmed, spread))
        return swi_refuse_overflow(&clash->why);
    return *spread > 0 ||
           SWI_REFUSE_SIDE(
               clash, 0, dim,
               .facts = {(trimmed - swi_window_reach(window)) / window->stride + 2, size, dim},
               .reason = "expects a size of at least {0} in dim {2}, or its padding leaves "
                         "nothing, and gets {1}");
}

static bool convolve(const swi_spatial *layer, bool is_transposed, const sw_layout *in,
                     sw_layout *out, swi_clash *clash) {
    sw_layout images;
    int64_t channels[2];
    if (!count_channels(layer, channels, clash) ||
        !swi_check_images(in, layer->dims, &images, clash))
        return false;
    if (images.shape[1] != channels[!is_transposed])
        return swi_refuse_channels(in, in->rank - layer->dims - 1, (swi_side){1, !is_transposed},
                                   channels[!is_transposed], layer->groups, clash);
    int64_t shape[4] = {images.shape[0], channels[is_transposed]};
    for (int i = 0; i < 2; i++) {
        const swi_window *window = &layer->windows[i];
        int64_t size = images.shape[2 + i];
        int dim = in->rank - 2 + i;
        if (!(is_transposed ? spread_size(window, size, dim, &shape[2 + i], clash)
                            : swi_count_places(window, size, dim, false, &shape[2 + i], clash)))
            return false;
    }
    return swi_layout_from_images(in, layer->dims, shape, choose_format(layer, &images), out,
                                  clash);
}

bool swi_layout_convolve(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                         swi_clash *clash) {
    return convolve(layer, false, in, out, clash);
}

bool swi_layout_convolve_transposed(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                                    swi_clash *clash) {
    return convolve(layer, true, in, out, clash);
}
