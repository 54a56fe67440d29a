/* The rules that add, drop or reorder dims, and leave every element in its slot. */
#include "layout/layout.h"

static bool drop_ones(const sw_layout *in, uint64_t mask, sw_layout *out) {
    swi_layout_begin(out, in->offset);
    for (int d = 0; d < in->rank; d++)
        if (in->shape[d] != 1 || !(mask >> d & 1))
            swi_layout_push(out, in->shape[d], in->strides[d]);
    return true;
}

bool sw_layout_squeeze(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    (void)why;
    return drop_ones(in, UINT64_MAX, out);
}

bool sw_layout_squeeze_dims(const sw_layout *in, sw_dims dims, sw_layout *out, sw_refusal *why) {
    int wrapped[SW_MAX_DIMS];
    uint64_t mask;
    return swi_wrap_dims(dims, in->rank, wrapped, &mask, why) && drop_ones(in, mask, out);
}

bool sw_layout_unsqueeze(const sw_layout *in, int64_t dim, sw_layout *out, sw_refusal *why) {
    int d;
    if (!swi_wrap_dim(dim, in->rank + 1, &d, NULL))
        return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .fault = SW_FAULT_RANK,
                          .reason = "with {0 dim}, a new one can go at {1} to {0}, not at {2}",
                          .facts = {in->rank, -in->rank - 1, dim});
    if (!swi_check_rank((size_t)in->rank + 1, why))
        return false;
    int64_t stride = 1;
    if (d < in->rank && !swi_stride_product(in->shape[d], in->strides[d], &stride))
        return swi_refuse_overflow(why);
    swi_layout_begin(out, in->offset);
    swi_layout_push_dims(out, in, 0, d);
    swi_layout_push(out, 1, stride);
    swi_layout_push_dims(out, in, d, in->rank);
    return true;
}

static bool arrange(const sw_layout *in, const int *order, sw_layout *out) {
    swi_layout_begin(out, in->offset);
    for (int d = 0; d < in->rank; d++)
        swi_layout_push(out, in->shape[order[d]], in->strides[order[d]]);
    return true;
}

bool sw_layout_transpose(const sw_layout *in, int64_t dim0, int64_t dim1, sw_layout *out,
                         sw_refusal *why) {
    int a, b, order[SW_MAX_DIMS];
    if (!swi_wrap_dim(dim0, in->rank, &a, why) || !swi_wrap_dim(dim1, in->rank, &b, why))
        return false;
    for (int d = 0; d < in->rank; d++)
        order[d] = d == a ? b : d == b ? a : d;
    return arrange(in, order, out);
}

bool sw_layout_T(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    (void)why;
    swi_layout_begin(out, in->offset);
    for (int d = in->rank - 1; d >= 0; d--)
        swi_layout_push(out, in->shape[d], in->strides[d]);
    return true;
}

bool sw_layout_t(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    if (in->rank > 2)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {in->rank},
                          .reason = "t() is for at most 2 dims, and there are {0}");
    return sw_layout_T(in, out, why);
}

bool sw_layout_mT(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    if (in->rank == 1)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK,
                          .reason = "mT swaps the last two dims, and there is only one");
    return sw_layout_transpose(in, in->rank ? -2 : 0, -1, out, why);
}

bool sw_layout_permute(const sw_layout *in, sw_dims dims, sw_layout *out, sw_refusal *why) {
    if (dims.count != (size_t)in->rank)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {in->rank, (int64_t)dims.count},
                          .reason = "it has {0 dim}, and the order lists {1}");
    int order[SW_MAX_DIMS];
    uint64_t mask;
    return swi_wrap_dims(dims, in->rank, order, &mask, why) && arrange(in, order, out);
}

bool swi_movedim_order(int rank, sw_dims source, sw_dims destination, int *order, sw_refusal *why) {
    if (source.count != destination.count)
        return SWI_REFUSE(why, .reason = "it got {0 dim} to move and {1 destination}",
                          .facts = {(int64_t)source.count, (int64_t)destination.count});
    if (!swi_check_list(source, why) || !swi_check_list(destination, why))
        return false;
    int from[SW_MAX_DIMS], to[SW_MAX_DIMS];
    uint64_t moved, taken;
    /* PyTorch reports a dim that is out of range, in either list, before one that repeats. */
    for (size_t i = 0; i < destination.count; i++)
        if (!swi_wrap_dim(destination.values[i], rank, to, why) ||
            !swi_wrap_dim(source.values[i], rank, from, why))
            return false;
    if (!swi_wrap_dims(source, rank, from, &moved, why) ||
        !swi_wrap_dims(destination, rank, to, &taken, why))
        return false;
    for (size_t i = 0; i < source.count; i++)
        order[to[i]] = from[i];
    for (int place = 0, dim = 0; place < rank; place++) {
        if (taken >> place & 1)
            continue;
        while (moved >> dim & 1)
            dim++;
        order[place] = dim++;
    }
    return true;
}

bool sw_layout_movedim(const sw_layout *in, sw_dims source, sw_dims destination, sw_layout *out,
                       sw_refusal *why) {
    int order[SW_MAX_DIMS] = {0};
    return swi_movedim_order(in->rank, source, destination, order, why) && arrange(in, order, out);
}
