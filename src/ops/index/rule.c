#include "ops/index/rule.h"

#include "layout/broadcast.h"

/* Lays a pick under the result's shape, as PyTorch does by expanding and reshaping it. */
static void spread(const swi_pick *pick, const sw_layout *common, const swi_picked *picked,
                   sw_layout *out) {
    sw_layout wide, lifted;
    int64_t shape[SW_MAX_DIMS];
    bool copies;
    for (int d = 0, own = -picked->first; d < picked->source.rank; d++, own++)
        shape[d] = own >= 0 && own < common->rank ? common->shape[own] : 1;
    swi_layout_stretch(pick->shape, pick->strides, common, &wide);
    if (pick->is_narrow && sw_layout_like(&wide, SW_PRESERVE_FORMAT, &lifted, NULL))
        swi_layout_copy(&wide, &lifted);
    if (!sw_layout_reshape(&wide, sw_dims_of(shape, (size_t)picked->source.rank), &lifted, &copies,
                           NULL))
        swi_layout_begin(&lifted, 0);
    swi_layout_stretch(swi_shape(&lifted), swi_strides(&lifted), &picked->source, out);
}

/* The result takes its memory order from the input, and where that does not tell, from the picks.
 */
static bool order_result(const swi_pick *picks, int count, const sw_layout *common, swi_picked *out,
                         sw_refusal *why) {
    if (!sw_layout_dense(swi_shape(&out->source), SW_CONTIGUOUS_FORMAT, &out->result, why))
        return false;
    if (out->source.rank < 2 || sw_layout_numel(&out->source) == 0)
        return true;
    sw_layout operands[1 + SW_MAX_DIMS];
    swi_layout_copy(operands, &out->source);
    for (int k = 0; k < count; k++)
        spread(&picks[k], common, out, &operands[1 + k]);
    return swi_layout_elementwise(operands, 1 + count, false, &out->result, why);
}

bool swi_layout_pick(const sw_layout *in, const swi_pick *picks, int count, swi_picked *out,
                     sw_refusal *why) {
    sw_layout common = {0};
    sw_refusal clash;
    int width = 0;
    swi_layout_begin(&common, 0);
    for (int k = 0; k < count; width += picks[k++].width)
        if (!swi_broadcast_with(&common, picks[k].shape, &clash))
            return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .kind = SW_BROADCAST_MISMATCH,
                              .reason = "its index tensors must broadcast together, and lined up "
                                        "from the right, size {0} meets size {1}",
                              .facts = {clash.facts[0], clash.facts[1]});
    out->rank = common.rank;
    if (!swi_check_rank((size_t)in->rank - (size_t)width + (size_t)out->rank, why))
        return false;
    bool are_neighbours = picks[count - 1].dim + picks[count - 1].width == picks[0].dim + width;
    int dim = out->first = are_neighbours ? picks[0].dim : 0;
    swi_layout_begin(&out->source, in->offset);
    swi_layout_push_dims(&out->source, in, 0, dim);
    for (int d = 0; d < out->rank; d++)
        swi_layout_push(&out->source, common.shape[d], 0);
    for (int k = 0; k < count; k++) {
        swi_layout_push_dims(&out->source, in, dim, picks[k].dim);
        dim = picks[k].dim + picks[k].width;
    }
    swi_layout_push_dims(&out->source, in, dim, in->rank);
    return order_result(picks, count, &common, out, why);
}

bool swi_layout_under_index(const sw_layout *in, int dim, sw_dims index, sw_layout *out,
                            sw_refusal *why) {
    if (swi_max(in->rank, 1) != swi_max((int64_t)index.count, 1))
        return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK,
                          .reason = dim < 0 ? "the source has {0 dim}, and the index has {1}"
                                            : "it has {0 dim}, and the index has {1}",
                          .facts = {in->rank, (int64_t)index.count});
    swi_layout_begin(out, in->offset);
    for (int d = 0; d < swi_max(in->rank, 1); d++) {
        int64_t size = in->rank ? in->shape[d] : 1, wanted = index.count ? index.values[d] : 1;
        if (d != dim && wanted > size)
            return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .dims = {d},
                              .fault = in->rank ? SW_FAULT_SIZE : SW_FAULT_RANK,
                              .reason = dim < 0 ? "the index has size {1} in dim {0}, and the "
                                                  "source only {2}"
                                                : "the index has size {1} in dim {0}, where it has "
                                                  "only {2}, and may be larger only in dim {3}",
                              .facts = {d, wanted, size, dim});
        if (index.count)
            swi_layout_push(out, wanted, d == dim || !in->rank ? 0 : in->strides[d]);
    }
    return true;
}
