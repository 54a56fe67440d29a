/* The rules that let several elements read one slot: expand and unfold. */
#include "layout/layout.h"

/* Sets dim `d` of `out`, whose later dims are set, to `size`. `from` is the dim of `in` that lines
 * up with it, or negative for a new one. */
static bool expand_dim(const sw_layout *in, int from, int64_t size, int d, sw_layout *out,
                       sw_refusal *why) {
    int64_t old_size = from >= 0 ? in->shape[from] : 1;
    if (size == -1 && from < 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {d},
                          .reason = "-1 keeps a dim's size, and dim {0} is new");
    size = size == -1 ? old_size : size;
    if (size != old_size && old_size != 1)
        return SWI_REFUSE(why, .kind = SW_BROADCAST_MISMATCH, .fault = SW_FAULT_SIZE,
                          .dims = {from, d}, .facts = {from, old_size, size},
                          .reason = "dim {0} has size {1} and would have to become {2}, but only "
                                    "a size of 1 stretches");
    out->shape[d] = size;
    out->strides[d] = size == old_size && from >= 0 ? in->strides[from] : 0;
    bool is_new_one = from < 0 && size == 1 && in->rank > 0;
    return !is_new_one ||
           swi_stride_product(out->shape[d + 1], out->strides[d + 1], &out->strides[d]) ||
           swi_refuse_overflow(why);
}

bool sw_layout_expand(const sw_layout *in, sw_dims shape, sw_layout *out, sw_refusal *why) {
    if (!swi_check_list(shape, why))
        return false;
    int rank = (int)shape.count;
    if (rank < in->rank)
        return SWI_REFUSE(
            why, .kind = SW_BROADCAST_MISMATCH, .fault = SW_FAULT_RANK,
            .reason = "it has {0 dim} and the new shape {1}, but broadcasting never drops a dim",
            .facts = {in->rank, rank});
    out->rank = rank;
    out->offset = in->offset;
    for (int d = rank - 1; d >= 0; d--)
        if (!expand_dim(in, d - (rank - in->rank), shape.values[d], d, out, why))
            return false;
    return swi_check_shape(swi_shape(out), why);
}

bool sw_layout_unfold(const sw_layout *in, int64_t dim, int64_t size, int64_t step, sw_layout *out,
                      sw_refusal *why) {
    int d;
    if (!swi_wrap_dim(dim, in->rank, &d, why) || !swi_check_rank((size_t)in->rank + 1, why))
        return false;
    int64_t length = in->rank ? in->shape[d] : 1, stride = in->rank ? in->strides[d] : 1;
    if (size > length)
        return SWI_REFUSE(why, .fault = in->rank ? SW_FAULT_SIZE : SW_FAULT_RANK, .dims = {d},
                          .reason = "a window of {0} does not fit in dim {1}, which has size {2}",
                          .facts = {size, d, length});
    if (size < 0 || step < 1)
        return SWI_REFUSE(why, .facts = {size, step},
                          .reason = size < 0 ? "the window's size, {0}, is negative"
                                             : "the step must be at least 1, not {1}");
    swi_layout_copy(out, in);
    if (in->rank && !(swi_add((length - size) / step, 1, &out->shape[d]) &&
                      swi_stride_product(stride, step, &out->strides[d])))
        return swi_refuse_overflow(why);
    swi_layout_push(out, size, stride);
    return swi_check_shape(swi_shape(out), why);
}
