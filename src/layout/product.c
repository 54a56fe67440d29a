#include "layout/product.h"

static bool check_ranks(swi_product_ranks ranks, const sw_dims shapes[2], sw_refusal *why) {
    static const char *const reasons[2][2] = {
        {"the left is one number, with no dim to sum over: multiply by it with *",
         "the left has {0 dim}, and must have {1}"},
        {"the right is one number, with no dim to sum over: multiply by it with *",
         "the right has {0 dim}, and must have {1}"}};
    for (int side = 0; side < 2; side++) {
        int rank = (int)shapes[side].count, wanted = side ? ranks.right : ranks.left;
        if (wanted ? rank != wanted : rank == 0)
            return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_RANK, .dims = {side},
                              .reason = reasons[side][wanted != 0], .facts = {rank, wanted});
    }
    return true;
}

static bool refuse_sizes(const sw_dims shapes[2], int left, int right, sw_kind kind,
                         const char *reason, sw_refusal *why) {
    return SWI_REFUSE(why, .kind = kind, .fault = SW_FAULT_SIZE, .dims = {left, right},
                      .reason = reason,
                      .facts = {left, shapes[0].values[left], right, shapes[1].values[right]});
}

bool swi_layout_product(swi_product_ranks ranks, const sw_dims shapes[2], sw_layout *out,
                        sw_refusal *why) {
    if (!check_ranks(ranks, shapes, why))
        return false;
    const int64_t *left = shapes[0].values, *right = shapes[1].values;
    int left_rank = (int)shapes[0].count, right_rank = (int)shapes[1].count;
    int left_batch = (int)swi_max(left_rank - 2, 0), right_batch = (int)swi_max(right_rank - 2, 0);
    if (left[left_rank - 1] != right[right_batch])
        return refuse_sizes(shapes, left_rank - 1, right_batch, SW_SIZE_MISMATCH,
                            "dim {0} of the left has size {1} and dim {2} of the right has size "
                            "{3}, and the two must be equal to be summed over",
                            why);
    int64_t shape[SW_MAX_DIMS];
    int rank = 0;
    for (int back = (int)swi_max(left_batch, right_batch); back > 0; back--) {
        int l = left_batch - back, r = right_batch - back;
        int64_t left_size = l < 0 ? 1 : left[l], right_size = r < 0 ? 1 : right[r];
        if (left_size != right_size && ranks.left)
            return refuse_sizes(shapes, l, r, SW_SIZE_MISMATCH,
                                "the left is a batch of {1}, and the right a batch of {3}", why);
        if (left_size != right_size && left_size != 1 && right_size != 1)
            return refuse_sizes(shapes, l, r, SW_SIZE_MISMATCH,
                                "batch dim {0} of the left has size {1} and batch dim {2} of the "
                                "right has size {3}, and only a size of 1 stretches",
                                why);
        shape[rank++] = left_size == 1 ? right_size : left_size;
    }
    if (left_rank > 1)
        shape[rank++] = left[left_rank - 2];
    if (right_rank > 1)
        shape[rank++] = right[right_rank - 1];
    return sw_layout_dense(sw_dims_of(shape, (size_t)rank), SW_CONTIGUOUS_FORMAT, out, why);
}
