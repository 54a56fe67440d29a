/* Memory formats: the orders in which dims can lie in memory. */
#include "layout/layout.h"

const char *sw_memory_format_name(sw_memory_format format) {
    static const char *const names[] = {"preserve_format", "contiguous_format", "channels_last",
                                        "channels_last_3d"};
    return (size_t)format < SWI_COUNT(names) ? names[format] : NULL;
}

static bool is_channels_last(sw_memory_format format) {
    return format == SW_CHANNELS_LAST || format == SW_CHANNELS_LAST_3D;
}

static int rank_of(sw_memory_format channels_last) {
    return channels_last == SW_CHANNELS_LAST ? 4 : 5;
}

/* The dim that is nth fastest in memory. Channels-last runs C, W, H, (D,) N. */
static int nth_fastest(sw_memory_format format, int rank, int n) {
    if (!is_channels_last(format) || n == rank - 1)
        return rank - 1 - n;
    return n == 0 ? 1 : rank - n;
}

bool sw_layout_dense(sw_dims shape, sw_memory_format format, sw_layout *out, sw_refusal *why) {
    if (!swi_check_shape(shape, why))
        return false;
    int rank = (int)shape.count;
    if (format != SW_CONTIGUOUS_FORMAT && !is_channels_last(format))
        return SWI_REFUSE(why, .reason = "the memory format must be contiguous_format, "
                                         "channels_last or channels_last_3d");
    if (is_channels_last(format) && rank != rank_of(format))
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {rank},
                          .reason = format == SW_CHANNELS_LAST
                                        ? "channels_last needs 4 dims (N, C, H, W), not {0}"
                                        : "channels_last_3d needs 5 dims (N, C, D, H, W), not {0}");
    out->rank = rank;
    out->offset = 0;
    /* PyTorch counts an empty dim as 1 in row-major strides, and as 0 in the others. */
    int64_t stride = 1, least_size = is_channels_last(format) ? 0 : 1;
    for (int n = 0; n < rank; n++) {
        int d = nth_fastest(format, rank, n);
        out->shape[d] = shape.values[d];
        out->strides[d] = stride;
        if (!swi_multiply(stride, swi_max(shape.values[d], least_size), &stride) && n + 1 < rank)
            return swi_refuse_overflow(why);
    }
    return true;
}

bool sw_layout_is_contiguous(const sw_layout *layout, sw_memory_format format) {
    if (is_channels_last(format) && layout->rank != rank_of(format))
        return false;
    int64_t expected = 1;
    for (int n = 0; n < layout->rank; n++) {
        int d = nth_fastest(format, layout->rank, n);
        if (layout->shape[d] != 1 && layout->strides[d] != expected)
            return !is_channels_last(format) && sw_layout_numel(layout) == 0;
        expected = swi_multiply_saturating(expected, layout->shape[d]);
    }
    return true;
}

/* Positive if dim a is slower in memory than dim b, negative if faster, and 0 if strides do not
 * tell: a stride of 0 has no place in memory. */
static int compare_speed(const sw_layout *layouts, int count, int a, int b) {
    for (const sw_layout *layout = layouts; layout < layouts + count; layout++) {
        int64_t stride_a = swi_abs(layout->strides[a]), stride_b = swi_abs(layout->strides[b]);
        if (stride_a == 0 || stride_b == 0)
            continue;
        if (stride_a != stride_b)
            return stride_a < stride_b ? -1 : 1;
        if (layout->shape[a] > layout->shape[b])
            return 1;
    }
    return 0;
}

/* An insertion sort from row-major order. The comparison is not an ordering, so the result depends
 * on the algorithm: as in PyTorch, a dim jumps over those that it cannot be compared with, and
 * they keep their places. */
void swi_layouts_order(const sw_layout *layouts, int count, int *order) {
    for (int n = 0; n < layouts->rank; n++) {
        int dim = order[n] = layouts->rank - 1 - n;
        for (int place = n, earlier = n - 1; earlier >= 0; earlier--) {
            int comparison = compare_speed(layouts, count, order[earlier], dim);
            if (comparison < 0)
                break;
            if (comparison > 0) {
                order[place] = order[earlier];
                order[earlier] = dim;
                place = earlier;
            }
        }
    }
}

void sw_layout_order(const sw_layout *layout, int *order) {
    swi_layouts_order(layout, 1, order);
}

/* A dense layout has a dim of stride 1, another whose stride is that one's size, and so on. */
bool sw_layout_is_dense(const sw_layout *layout) {
    int64_t count = sw_layout_numel(layout);
    for (int64_t filled = 1; filled < count;) {
        int d = layout->rank - 1;
        while (d >= 0 && (layout->shape[d] == 1 || layout->strides[d] != filled))
            d--;
        if (d < 0)
            return false;
        filled *= layout->shape[d];
    }
    return true;
}

bool sw_layout_like(const sw_layout *in, sw_memory_format format, sw_layout *out, sw_refusal *why) {
    if (format != SW_PRESERVE_FORMAT)
        return sw_layout_dense(swi_shape(in), format, out, why);
    swi_layout_copy(out, in);
    out->offset = 0;
    if (sw_layout_is_dense(in))
        return true;
    int order[SW_MAX_DIMS];
    sw_layout_order(in, order);
    int64_t stride = 1;
    for (int n = 0; n < in->rank; n++) {
        out->strides[order[n]] = stride;
        stride *= in->shape[order[n]];
    }
    return true;
}

/* Strides resemble channels-last if they never shrink along C, W, H, N. Where dims of size 1 make
 * that true of row-major strides too, PyTorch prefers row-major, and so does this. */
sw_memory_format sw_layout_memory_format(const sw_layout *layout) {
    sw_memory_format format = layout->rank == 4 ? SW_CHANNELS_LAST : SW_CHANNELS_LAST_3D;
    if (layout->rank != rank_of(format) || layout->strides[1] == 0)
        return SW_CONTIGUOUS_FORMAT;
    int64_t least = 0;
    for (int n = 0; n < layout->rank; n++) {
        int d = nth_fastest(format, layout->rank, n);
        if (layout->shape[d] == 0 || layout->strides[d] < least ||
            (d == 0 && least == layout->strides[1]))
            return SW_CONTIGUOUS_FORMAT;
        least = swi_multiply_saturating(layout->strides[d], layout->shape[d]);
    }
    return format;
}
