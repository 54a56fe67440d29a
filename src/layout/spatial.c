/* What the rules of spatial layers share, and batch norm, which needs nothing more. */
#include "layout/spatial.h"

bool swi_read_pair(sw_dims list, int dims, int64_t pair[2], swi_clash *clash) {
    if (!swi_check_list(list, &clash->why))
        return false;
    if (list.count > (size_t)dims)
        return SWI_REFUSE(&clash->why, .facts = {(int64_t)list.count, dims},
                          .reason = "a list has {0} numbers, and the layer has {1 spatial dim}");
    for (int i = 0; i < dims && list.count; i++)
        pair[2 - dims + i] = list.values[list.count > 1 ? i : 0];
    return true;
}

static bool check_range(int64_t value, int64_t least, const char *reason, swi_clash *clash) {
    return (value >= least && value <= INT32_MAX) ||
           SWI_REFUSE(&clash->why, .reason = reason, .facts = {value, least, INT32_MAX});
}

bool swi_read_windows(swi_spatial *layer, swi_window_lists lists, const int64_t size[2],
                      const int64_t default_stride[2], swi_clash *clash) {
    int64_t stride[] = {default_stride[0], default_stride[1]}, padding[] = {0, 0};
    int64_t dilation[] = {1, 1};
    if (!swi_read_pair(lists.stride, layer->dims, stride, clash) ||
        !swi_read_pair(lists.padding, layer->dims, padding, clash) ||
        !swi_read_pair(lists.dilation, layer->dims, dilation, clash))
        return false;
    for (int i = 0; i < 2; i++) {
        if (!check_range(size[i], 1, "a kernel size must be from {1} to {2}, not {0}", clash) ||
            !check_range(stride[i], 1, "a stride must be from {1} to {2}, not {0}", clash) ||
            !check_range(padding[i], 0, "padding must be from {1} to {2}, not {0}", clash) ||
            !check_range(dilation[i], 1, "a dilation must be from {1} to {2}, not {0}", clash))
            return false;
        layer->windows[i] = (swi_window){.size = size[i],
                                         .stride = stride[i],
                                         .dilation = dilation[i],
                                         .before = padding[i],
                                         .after = padding[i]};
    }
    return true;
}

/* A dim is added with the stride that unsqueeze gives it, since PyTorch's choice of a memory format
 * depends on that. */
static void push_unit_dim(sw_layout *images, const sw_layout *in, int next) {
    swi_layout_push(images, 1,
                    swi_multiply_saturating(in->shape[next], swi_abs(in->strides[next])));
}

void swi_layout_as_images(const sw_layout *in, int dims, sw_layout *images) {
    swi_layout_begin(images, in->offset);
    if (in->rank == dims + 1)
        push_unit_dim(images, in, 0);
    swi_layout_push_dims(images, in, 0, in->rank - 1);
    if (dims == 1)
        push_unit_dim(images, in, in->rank - 1);
    swi_layout_push_dims(images, in, in->rank - 1, in->rank);
}

bool swi_check_images(const sw_layout *in, int dims, sw_layout *images, swi_clash *clash) {
    if (in->rank != dims + 1 && in->rank != dims + 2)
        return SWI_REFUSE_SIDE(
            clash, 0, SWI_RANK, .facts = {in->rank},
            .reason = dims == 1 ? "expects (N, C, L) or (C, L) and gets {0 dim}"
                                : "expects (N, C, H, W) or (C, H, W) and gets {0 dim}");
    for (int d = in->rank - dims - 1; d < in->rank; d++)
        if (in->shape[d] == 0)
            return SWI_REFUSE_SIDE(clash, 0, d, .facts = {d},
                                   .reason = "expects a size of at least 1 in dim {0} and gets 0");
    swi_layout_as_images(in, dims, images);
    return true;
}

bool swi_layout_from_images(const sw_layout *in, int dims, const int64_t shape[4],
                            sw_memory_format format, sw_layout *out, swi_clash *clash) {
    sw_layout images;
    if (!sw_layout_dense(sw_dims_of(shape, 4), format, &images, &clash->why))
        return false;
    swi_layout_begin(out, 0);
    swi_layout_push_dims(out, &images, in->rank == dims + 1, dims + 1);
    swi_layout_push_dims(out, &images, 3, 4);
    return true;
}

bool swi_count_places(const swi_window *window, int64_t size, int dim, bool ceil_mode,
                      int64_t *count, swi_clash *clash) {
    int64_t padding = window->before + window->after, reach = swi_window_reach(window), room;
    int64_t overhang = ceil_mode ? window->stride - 1 : 0;
    if (!swi_add(size, padding + overhang, &room))
        return swi_refuse_overflow(&clash->why);
    if (room < reach)
        return SWI_REFUSE_SIDE(clash, 0, dim,
                               .facts = {reach - padding - overhang, size, dim, reach},
                               .reason = "expects a size of at least {0} in dim {2}, for a kernel "
                                         "that spans {3}, and gets {1}");
    *count = (room - reach) / window->stride + 1;
    if (ceil_mode && (*count - 1) * window->stride >= size + window->before)
        --*count; /* that window would start in the padding */
    return true;
}

bool swi_refuse_channels(const sw_layout *in, int dim, swi_side model, int64_t expected,
                         int64_t groups, swi_clash *clash) {
    clash->given = (swi_side){0, dim};
    clash->model = model;
    return SWI_REFUSE(&clash->why, .kind = SW_SIZE_MISMATCH,
                      .facts = {expected, in->shape[dim], groups},
                      .reason = groups > 1 ? "expects {0} channels, in {2} groups, and gets {1}"
                                           : "expects {0 channel} and gets {1}");
}

bool swi_layout_batch_norm(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                           swi_clash *clash) {
    if (in->rank < 2)
        return SWI_REFUSE_SIDE(clash, 0, SWI_RANK, .facts = {in->rank},
                               .reason = "expects (N, C, ...) and gets {0 dim}");
    if (in->shape[1] != layer->channels)
        return swi_refuse_channels(in, 1, (swi_side){1, 0}, layer->channels, 1, clash);
    sw_memory_format last = in->rank == 4 ? SW_CHANNELS_LAST : SW_CHANNELS_LAST_3D;
    sw_memory_format format = sw_layout_is_contiguous(in, SW_CONTIGUOUS_FORMAT)
                                  ? SW_CONTIGUOUS_FORMAT
                              : sw_layout_is_contiguous(in, last) ? last
                                                                  : sw_layout_memory_format(in);
    return sw_layout_dense(swi_shape(in), format, out, &clash->why);
}
