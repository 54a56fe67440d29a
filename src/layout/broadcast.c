#include "layout/broadcast.h"

/* The size that is `column` from the right, counting from 1. */
static int64_t size_at(sw_dims shape, int column) {
    return column <= (int)shape.count ? shape.values[(int)shape.count - column] : 1;
}

bool swi_broadcast_with(sw_layout *common, sw_dims shape, sw_refusal *why) {
    sw_dims old = swi_shape(common);
    int rank = (int)swi_max(common->rank, (int64_t)shape.count);
    for (int column = 1; column <= rank; column++) {
        int64_t a = size_at(old, column), b = size_at(shape, column);
        if (a != b && a != 1 && b != 1)
            return SWI_REFUSE(why, .kind = SW_BROADCAST_MISMATCH, .fault = SW_FAULT_SIZE,
                              .dims = {(int)shape.count - column}, .facts = {a, b},
                              .reason = "lined up from the right, size {0} meets size {1}, and "
                                        "only a size of 1 stretches");
    }
    for (int column = 1; column <= rank; column++) {
        int64_t size = size_at(old, column);
        common->shape[rank - column] = size == 1 ? size_at(shape, column) : size;
    }
    common->rank = rank;
    return true;
}

void swi_layout_stretch(sw_dims shape, sw_dims strides, const sw_layout *common, sw_layout *out) {
    swi_layout_begin(out, 0);
    for (int d = 0, from = (int)shape.count - common->rank; d < common->rank; d++, from++) {
        bool is_kept = from >= 0 && shape.values[from] == common->shape[d];
        swi_layout_push(out, common->shape[d], is_kept ? strides.values[from] : 0);
    }
}

static bool all_contiguous(const sw_layout *operands, int count, sw_memory_format format) {
    for (int k = 0; k < count; k++)
        if (!sw_layout_is_contiguous(&operands[k], format))
            return false;
    return true;
}

static bool all_dense_alike(const sw_layout *operands, int count) {
    for (int k = 1; k < count; k++)
        if (!swi_dims_equal(swi_strides(&operands[k]), swi_strides(operands)))
            return false;
    return sw_layout_is_dense(operands);
}

/* PyTorch tries three shortcuts before it sorts the dims. They differ from the sort only in the
 * strides of dims of size 1, which decide whether a result passes for channels-last. */
bool swi_layout_elementwise(const sw_layout *operands, int count, bool same_shape,
                            sw_layout *result, sw_refusal *why) {
    sw_dims shape = swi_shape(operands);
    if (same_shape && all_contiguous(operands, count, SW_CONTIGUOUS_FORMAT))
        return sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, result, why);
    if (same_shape && all_contiguous(operands, count, SW_CHANNELS_LAST))
        return sw_layout_dense(shape, SW_CHANNELS_LAST, result, why);
    if (same_shape && all_dense_alike(operands, count)) {
        swi_layout_copy(result, operands);
        return true;
    }
    if (!sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, result, why))
        return false;
    int order[SW_MAX_DIMS], in_place = 0;
    swi_layouts_order(operands, count, order);
    while (in_place < result->rank && order[in_place] == result->rank - 1 - in_place)
        in_place++;
    int64_t stride = 1;
    for (int n = 0; in_place < result->rank && n < result->rank; n++) {
        result->strides[order[n]] = stride;
        stride = swi_multiply_saturating(stride, result->shape[order[n]]);
    }
    return true;
}
