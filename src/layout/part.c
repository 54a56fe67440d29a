/* The rules that take a part: indexing, narrow, select and diagonal. */
#include "layout/part.h"

#include "layout/layout.h"

/* Moves the offset by `count` strides. Only an empty result can be led before the storage, by a
 * negative stride, and then the offset stays. */
static bool advance(sw_layout *out, int64_t count, int64_t stride, sw_refusal *why) {
    int64_t distance, offset;
    if (!swi_multiply(count, stride, &distance) || !swi_add(out->offset, distance, &offset))
        return swi_refuse_overflow(why);
    if (offset >= 0)
        out->offset = offset;
    return true;
}

bool sw_layout_narrow(const sw_layout *in, int64_t dim, int64_t start, int64_t length,
                      sw_layout *out, sw_refusal *why) {
    if (in->rank == 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .reason = "it has no dim to narrow");
    if (length < 0)
        return SWI_REFUSE(why, .reason = "length {0} is negative", .facts = {length});
    int d;
    if (!swi_wrap_dim(dim, in->rank, &d, why))
        return false;
    int64_t size = in->shape[d];
    if (start < -size || start > size)
        return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .fault = SW_FAULT_SIZE, .dims = {d},
                          .reason = "start {0} is outside dim {1}, which has size {2}",
                          .facts = {start, d, size});
    start += start < 0 ? size : 0;
    if (length > size - start)
        return SWI_REFUSE(why, .fault = SW_FAULT_SIZE, .dims = {d},
                          .reason = "length {4} is too long: dim {0} has size {1}, so from {3} on "
                                    "there is room for {2}",
                          .facts = {d, size, size - start, start, length});
    swi_layout_copy(out, in);
    out->shape[d] = length;
    return advance(out, start, in->strides[d], why);
}

static bool take_entry(const sw_layout *in, int dim, int64_t index, sw_layout *out,
                       sw_refusal *why) {
    return swi_wrap_index(in, dim, index, &index, why) &&
           advance(out, index, in->strides[dim], why);
}

bool sw_layout_select(const sw_layout *in, int64_t dim, int64_t index, sw_layout *out,
                      sw_refusal *why) {
    int d;
    if (!swi_wrap_real_dim(dim, in->rank, &d, why))
        return false;
    swi_layout_begin(out, in->offset);
    swi_layout_push_dims(out, in, 0, d);
    swi_layout_push_dims(out, in, d + 1, in->rank);
    return take_entry(in, d, index, out, why);
}

/* Python's rule for one end of a slice. Going backwards, positions run from size - 1 to -1. */
static int64_t clamp_end(int64_t end, int64_t size, bool backwards, bool is_start) {
    int64_t low = backwards ? -1 : 0, high = low + size;
    if (end == SW_OMITTED)
        return is_start == backwards ? high : low;
    return swi_min(swi_max(end < 0 ? end + size : end, low), high);
}

static bool check_step(const sw_subscript *item, sw_refusal *why) {
    return item->kind != SW_SUBSCRIPT_SLICE || item->step != 0 ||
           SWI_REFUSE(why, .category = SW_VALUE_ERROR, .reason = "a slice's step cannot be 0");
}

static bool take_slice(const sw_layout *in, int dim, const sw_subscript *slice, sw_layout *out,
                       sw_refusal *why) {
    if (!check_step(slice, why))
        return false;
    int64_t step = slice->step == SW_OMITTED ? 1 : slice->step;
    int64_t start = clamp_end(slice->start, in->shape[dim], step < 0, true);
    int64_t stop = clamp_end(slice->stop, in->shape[dim], step < 0, false);
    int64_t distance = swi_max(step < 0 ? start - stop : stop - start, 0);
    int64_t length = step == 1 ? distance : swi_divide_up(distance, swi_abs(step)), stride;
    /* A step so long that the stride overflows leaves at most one entry, and is never taken. */
    if (!swi_stride_product(in->strides[dim], step, &stride))
        stride = in->strides[dim];
    swi_layout_push(out, length, stride);
    return advance(out, swi_max(start, 0), in->strides[dim], why);
}

/* A new axis gets the stride that unsqueeze would give it before the dims still to be indexed. */
static bool add_axis(const sw_layout *in, int dim, sw_layout *out, sw_refusal *why) {
    int64_t stride = 1;
    if (dim < in->rank && !swi_stride_product(in->shape[dim], in->strides[dim], &stride))
        return swi_refuse_overflow(why);
    swi_layout_push(out, 1, stride);
    return true;
}

static bool names_a_dim(sw_subscript_kind kind) {
    return kind == SW_SUBSCRIPT_INTEGER || kind == SW_SUBSCRIPT_SLICE;
}

int swi_unnamed_dims(int rank, sw_subscripts subscripts) {
    for (size_t i = 0; i < subscripts.count; i++)
        if (names_a_dim(subscripts.values[i].kind))
            rank--;
    return rank;
}

/* Checks the subscripts as a whole, and counts the dims that none of them names. */
static bool check_subscripts(int rank, sw_subscripts subscripts, int *unnamed, sw_refusal *why) {
    if (subscripts.count && !subscripts.values)
        return SWI_REFUSE(why, .category = SW_VALUE_ERROR, .reason = "the subscripts are NULL");
    if (subscripts.count > SWI_MAX_SUBSCRIPTS)
        return SWI_REFUSE(why, .category = SW_INDEX_ERROR,
                          .reason = "there are {0} subscripts, and the limit is {1}",
                          .facts = {(int64_t)subscripts.count, SWI_MAX_SUBSCRIPTS});
    int result_rank = *unnamed = rank;
    for (size_t i = 0; i < subscripts.count; i++) {
        sw_subscript_kind kind = subscripts.values[i].kind;
        if ((unsigned)kind > SW_SUBSCRIPT_ELLIPSIS || subscripts.values[i].tensor)
            return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .facts = {(int64_t)i},
                              .reason = "subscript {0} is no integer, slice, None or ...");
        result_rank += kind == SW_SUBSCRIPT_NEW_AXIS ? 1 : kind == SW_SUBSCRIPT_INTEGER ? -1 : 0;
        if (names_a_dim(kind))
            --*unnamed;
    }
    /* PyTorch looks at a lone slice before it counts the dims. */
    if (subscripts.count == 1 && !check_step(subscripts.values, why))
        return false;
    if (*unnamed < 0)
        return SWI_REFUSE(why, .category = SW_INDEX_ERROR, .fault = SW_FAULT_RANK,
                          .reason = "it has {0 dim}, and the brackets index {1}",
                          .facts = {rank, rank - *unnamed});
    return swi_check_rank((size_t)result_rank, why);
}

bool sw_layout_index(const sw_layout *in, sw_subscripts subscripts, sw_layout *out,
                     sw_refusal *why) {
    int dim = 0, unnamed, ellipses = 0;
    if (!check_subscripts(in->rank, subscripts, &unnamed, why))
        return false;
    swi_layout_begin(out, in->offset);
    bool skips_dims = unnamed > 0;
    for (size_t i = 0; i < subscripts.count; i++) {
        const sw_subscript *item = &subscripts.values[i];
        if (item->kind == SW_SUBSCRIPT_ELLIPSIS)
            ellipses++;
        else if (ellipses > 1 && skips_dims)
            return SWI_REFUSE(why, .category = SW_INDEX_ERROR,
                              .reason = "after a second ... it is unclear which dim is meant");
        int width = swi_subscript_width(item->kind, &unnamed);
        bool taken = true;
        if (item->kind == SW_SUBSCRIPT_INTEGER)
            taken = take_entry(in, dim, item->start, out, why);
        else if (item->kind == SW_SUBSCRIPT_SLICE)
            taken = take_slice(in, dim, item, out, why);
        else if (item->kind == SW_SUBSCRIPT_NEW_AXIS)
            taken = add_axis(in, dim, out, why);
        else
            swi_layout_push_dims(out, in, dim, dim + width);
        if (!taken)
            return false;
        dim += width;
    }
    swi_layout_push_dims(out, in, dim, in->rank);
    return true;
}

bool sw_layout_diagonal(const sw_layout *in, int64_t offset, int64_t dim1, int64_t dim2,
                        sw_layout *out, sw_refusal *why) {
    int rows, columns;
    if (!swi_wrap_dim(dim1, in->rank, &rows, why) || !swi_wrap_dim(dim2, in->rank, &columns, why))
        return false;
    if (rows == columns)
        return SWI_REFUSE(why, .reason = "a diagonal needs two dims, and both are dim {0}",
                          .facts = {rows});
    int64_t length = offset >= 0 ? swi_min(in->shape[rows], in->shape[columns] - offset)
                                 : swi_min(in->shape[rows] + offset, in->shape[columns]);
    int64_t stride;
    if (!swi_add(in->strides[rows], in->strides[columns], &stride) || stride == INT64_MIN)
        return swi_refuse_overflow(why);
    swi_layout_begin(out, in->offset);
    for (int d = 0; d < in->rank; d++)
        if (d != rows && d != columns)
            swi_layout_push(out, in->shape[d], in->strides[d]);
    swi_layout_push(out, swi_max(length, 0), stride);
    return length <= 0 ||
           advance(out, swi_abs(offset), in->strides[offset >= 0 ? columns : rows], why);
}
