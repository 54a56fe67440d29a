#include "ops/index/indexing.h"

#include "layout/broadcast.h"

/* Lays an index under the result's shape, as PyTorch does by expanding and reshaping it. */
static void spread(const swi_advanced_index *index, const sw_layout *common,
                   const swi_indexed *indexed, sw_layout *out) {
    sw_layout wide, lifted;
    int64_t shape[SW_MAX_DIMS];
    bool copies;
    for (int d = 0, own = -indexed->first; d < indexed->source->rank; d++, own++)
        shape[d] = own >= 0 && own < common->rank ? common->shape[own] : 1;
    swi_layout_stretch(index->shape, index->strides, common, &wide);
    if (index->is_int32 && sw_layout_like(&wide, SW_PRESERVE_FORMAT, &lifted, NULL))
        swi_layout_copy(&wide, &lifted);
    if (!sw_layout_reshape(&wide, sw_dims_of(shape, (size_t)indexed->source->rank), &lifted,
                           &copies, NULL))
        swi_layout_begin(&lifted, 0);
    swi_layout_stretch(swi_shape(&lifted), swi_strides(&lifted), indexed->source, out);
}

/* The result takes its memory order from the input, and the indices break any ties. */
static bool order_result(const swi_advanced_index *indices, int count, const sw_layout *common,
                         swi_indexed *out, sw_refusal *why) {
    if (!sw_layout_dense(swi_shape(out->source), SW_CONTIGUOUS_FORMAT, out->result, why))
        return false;
    if (out->source->rank < 2 || sw_layout_numel(out->source) == 0)
        return true;
    sw_layout *operands = out->operands;
    swi_layout_copy(operands, out->source);
    for (int k = 0; k < count; k++)
        spread(&indices[k], common, out, &operands[1 + k]);
    return swi_layout_elementwise(operands, 1 + count, false, out->result, why);
}

bool swi_lay_out_indexed(const sw_layout *in, const swi_advanced_index *indices, int count,
                         swi_indexed *out, sw_refusal *why) {
    sw_layout common = {0};
    sw_refusal unequal;
    int width = 0;
    swi_layout_begin(&common, 0);
    for (int k = 0; k < count; width += indices[k++].width)
        if (!swi_broadcast_with(&common, indices[k].shape, &unequal))
            return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .kind = SW_BROADCAST_MISMATCH,
                              .reason = "its index tensors must broadcast together, and lined up "
                                        "from the right, size {0} meets size {1}",
                              .facts = {unequal.facts[0], unequal.facts[1]});
    out->rank = common.rank;
    if (!swi_check_rank((size_t)in->rank - (size_t)width + (size_t)out->rank, why))
        return false;
    bool are_neighbours =
        indices[count - 1].dim + indices[count - 1].width == indices[0].dim + width;
    int dim = out->first = are_neighbours ? indices[0].dim : 0;
    swi_layout_begin(out->source, in->offset);
    swi_layout_push_dims(out->source, in, 0, dim);
    for (int d = 0; d < out->rank; d++)
        swi_layout_push(out->source, common.shape[d], 0);
    for (int k = 0; k < count; k++) {
        swi_layout_push_dims(out->source, in, dim, indices[k].dim);
        dim = indices[k].dim + indices[k].width;
    }
    swi_layout_push_dims(out->source, in, dim, in->rank);
    return order_result(indices, count, &common, out, why);
}
