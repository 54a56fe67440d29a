#include "layout/reduce.h"

bool swi_layout_reduce(const sw_layout *in, sw_dims dims, bool keepdim, sw_layout *out,
                       uint64_t *reduced, sw_refusal *why) {
    int wrapped[SW_MAX_DIMS];
    uint64_t named = UINT64_MAX;
    if (dims.count && !swi_wrap_dims(dims, in->rank, wrapped, &named, why))
        return false;
    int64_t shape[SW_MAX_DIMS];
    size_t rank = 0;
    *reduced = 0;
    for (int d = 0; d < in->rank; d++) {
        uint64_t bit = named & (uint64_t)1 << d;
        *reduced |= bit;
        if (keepdim || !bit)
            shape[rank++] = bit ? 1 : in->shape[d];
    }
    return sw_layout_dense(rank ? sw_dims_of(shape, rank) : SW_NO_DIMS, SW_CONTIGUOUS_FORMAT, out,
                           why);
}

bool swi_check_entries(const sw_layout *in, uint64_t reduced, sw_category category,
                       sw_refusal *why) {
    for (int d = 0; d < in->rank; d++)
        if (reduced >> d & 1 && in->shape[d] == 0)
            return SWI_REFUSE(why, .category = category, .fault = SW_FAULT_SIZE, .dims = {d},
                              .reason = "dim {0} is empty, and there is no answer for no elements",
                              .facts = {d});
    return true;
}

bool swi_layout_topk(const sw_layout *in, int64_t k, int dim, sw_layout *out, sw_refusal *why) {
    if (k < 0)
        return SWI_REFUSE(why, .reason = "k is {0}, which is negative", .facts = {k});
    if (in->rank == 0 && k > 1)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {k},
                          .reason = "k is {0}, but the tensor is one number");
    if (in->rank && k > in->shape[dim])
        return SWI_REFUSE(why, .fault = SW_FAULT_SIZE, .dims = {dim},
                          .reason = "k is {0}, but dim {1} has size {2}",
                          .facts = {k, dim, in->shape[dim]});
    sw_layout cut;
    swi_layout_copy(&cut, in);
    cut.shape[dim] = k;
    return sw_layout_dense(swi_shape(&cut), SW_CONTIGUOUS_FORMAT, out, why);
}
