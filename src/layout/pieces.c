/* The rules that cut one dim into pieces: split, chunk and unbind. */
#include "layout/layout.h"

static bool check_has_dims(const sw_layout *in, sw_refusal *why) {
    return in->rank > 0 ||
           SWI_REFUSE(why, .fault = SW_FAULT_RANK, .reason = "it has no dim to cut");
}

static bool wrap_piece(int64_t *piece, int64_t count, int dim, sw_refusal *why) {
    if (*piece < -count || *piece >= count)
        return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .fault = SW_FAULT_SIZE, .dims = {dim},
                          .reason = "there is no piece {0}: the cut gives {1 piece}",
                          .facts = {*piece, count});
    *piece += *piece < 0 ? count : 0;
    return true;
}

/* One of `count` pieces of `size` entries, the last of which takes what is left. */
static bool even_piece(const sw_layout *in, int dim, int64_t size, int64_t piece, int64_t count,
                       sw_layout *out, sw_refusal *why) {
    if (!out)
        return true;
    if (!wrap_piece(&piece, count, dim, why))
        return false;
    int64_t start = piece * size;
    return sw_layout_narrow(in, dim, start, swi_min(size, in->shape[dim] - start), out, why);
}

bool sw_layout_split(const sw_layout *in, int64_t size, int64_t dim, int64_t piece, sw_layout *out,
                     int64_t *count, sw_refusal *why) {
    int d;
    if (!check_has_dims(in, why))
        return false;
    if (size < 0)
        return SWI_REFUSE(why, .reason = "the pieces' size, {0}, is negative", .facts = {size});
    if (!swi_wrap_dim(dim, in->rank, &d, why))
        return false;
    if (size == 0 && in->shape[d] > 0)
        return SWI_REFUSE(why, .reason = "pieces of size 0 cannot cover dim {0}, of size {1}",
                          .facts = {d, in->shape[d]});
    *count = size ? swi_max(swi_divide_up(in->shape[d], size), 1) : 1;
    return even_piece(in, d, size, piece, *count, out, why);
}

bool sw_layout_chunk(const sw_layout *in, int64_t chunks, int64_t dim, int64_t piece,
                     sw_layout *out, int64_t *count, sw_refusal *why) {
    int d;
    if (!check_has_dims(in, why))
        return false;
    if (chunks < 1)
        return SWI_REFUSE(why, .reason = "there must be at least 1 chunk, not {0}",
                          .facts = {chunks});
    if (!swi_wrap_dim(dim, in->rank, &d, why))
        return false;
    int64_t size = swi_divide_up(in->shape[d], chunks);
    *count = size ? swi_divide_up(in->shape[d], size) : chunks;
    return even_piece(in, d, size, piece, *count, out, why);
}

bool sw_layout_split_with_sizes(const sw_layout *in, sw_dims sizes, int64_t dim, int64_t piece,
                                sw_layout *out, int64_t *count, sw_refusal *why) {
    int d;
    if (!check_has_dims(in, why) || !swi_wrap_dim(dim, in->rank, &d, why))
        return false;
    if (sizes.count && !sizes.values)
        return SWI_REFUSE(why, .category = SW_VALUE_ERROR, .reason = "the sizes are NULL");
    int64_t total = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        if (sizes.values[i] < 0)
            return SWI_REFUSE(why, .reason = "piece {0} is given size {1}, which is negative",
                              .facts = {(int64_t)i, sizes.values[i]});
        if (!swi_add(total, sizes.values[i], &total))
            return swi_refuse_overflow(why);
    }
    if (total != in->shape[d])
        return SWI_REFUSE(why, .kind = SW_SIZE_MISMATCH, .fault = SW_FAULT_SIZE, .dims = {d},
                          .reason = "the sizes add up to {0}, and dim {1} has size {2}",
                          .facts = {total, d, in->shape[d]});
    *count = (int64_t)sizes.count;
    if (!out)
        return true;
    if (!wrap_piece(&piece, *count, d, why))
        return false;
    int64_t start = 0;
    for (int64_t i = 0; i < piece; i++)
        start += sizes.values[i];
    return sw_layout_narrow(in, d, start, sizes.values[piece], out, why);
}

bool sw_layout_unbind(const sw_layout *in, int64_t dim, int64_t piece, sw_layout *out,
                      int64_t *count, sw_refusal *why) {
    int d;
    if (!swi_wrap_real_dim(dim, in->rank, &d, why))
        return false;
    *count = in->shape[d];
    return !out || (wrap_piece(&piece, *count, d, why) && sw_layout_select(in, d, piece, out, why));
}
