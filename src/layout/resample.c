/* The shape rules of the layers that change an image's size and keep its channels: pooling and
 * interpolation. */
#include "layout/spatial.h"

bool swi_set_pooling_windows(swi_spatial *layer, swi_window_lists lists, swi_clash *clash) {
    int64_t size[] = {layer->dims == 1, 0};
    if (!swi_read_pair(lists.size, layer->dims, size, clash) ||
        !swi_read_windows(layer, lists, size, size, clash))
        return false;
    for (int i = 0; i < 2; i++)
        if (layer->windows[i].before > size[i] / 2)
            return SWI_REFUSE(&clash->why, .facts = {layer->windows[i].before, size[i]},
                              .reason = "padding {0} is more than half of kernel size {1}");
    return true;
}

static bool lay_out(const swi_spatial *layer, const sw_layout *in, const sw_layout *images,
                    const int64_t sizes[2], sw_layout *out, swi_clash *clash) {
    int64_t shape[] = {images->shape[0], images->shape[1], sizes[0], sizes[1]};
    bool keeps_format = !layer->is_row_major && in->rank == layer->dims + 2;
    return swi_layout_from_images(
        in, layer->dims, shape,
        keeps_format ? sw_layout_memory_format(images) : SW_CONTIGUOUS_FORMAT, out, clash);
}

bool swi_layout_pool(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                     swi_clash *clash) {
    sw_layout images;
    int64_t sizes[2];
    if (!swi_check_images(in, layer->dims, &images, clash))
        return false;
    for (int i = 0; i < 2; i++)
        if (!swi_count_places(&layer->windows[i], images.shape[2 + i], in->rank - 2 + i,
                              layer->ceil_mode, &sizes[i], clash))
            return false;
    return lay_out(layer, in, &images, sizes, out, clash);
}

bool swi_layout_adaptive_pool(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                              swi_clash *clash) {
    sw_layout images;
    int64_t sizes[2];
    if (!swi_check_images(in, layer->dims, &images, clash))
        return false;
    for (int i = 0; i < 2; i++)
        sizes[i] = layer->sizes[i] == SW_OMITTED ? images.shape[2 + i] : layer->sizes[i];
    return lay_out(layer, in, &images, sizes, out, clash);
}

static bool scale_size(int64_t size, double factor, int dim, int64_t *scaled, swi_clash *clash) {
    double product = (double)size * factor;
    if (product >= 0x1p63)
        return swi_refuse_overflow(&clash->why);
    *scaled = (int64_t)product;
    return *scaled > 0 || SWI_REFUSE_SIDE(clash, 0, dim, .facts = {dim, size},
                                          .reason = "expects a size in dim {0} that its scale "
                                                    "factor leaves something of, and gets {1}");
}

bool swi_layout_interpolate(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                            swi_clash *clash) {
    if (in->rank != layer->dims + 2)
        return SWI_REFUSE_SIDE(clash, 0, SWI_RANK, .category = layer->category, .facts = {in->rank},
                               .reason = layer->dims == 1
                                             ? "expects (N, C, L) and gets {0 dim}"
                                             : "expects (N, C, H, W) and gets {0 dim}");
    sw_layout images;
    int64_t sizes[] = {layer->sizes[0], layer->sizes[1]};
    if (!swi_check_images(in, layer->dims, &images, clash))
        return false;
    for (int i = 2 - layer->dims; i < 2; i++) {
        if (layer->factors[i] > 0 &&
            !scale_size(images.shape[2 + i], layer->factors[i], in->rank - 2 + i, &sizes[i], clash))
            return false;
        if (sizes[i] < 1)
            return SWI_REFUSE(&clash->why, .reason = "a size must be at least 1, not {0}",
                              .facts = {sizes[i]});
    }
    return lay_out(layer, in, &images, sizes, out, clash);
}
