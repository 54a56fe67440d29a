/* view, reshape, flatten and unflatten: the same elements in the same order under a new shape. */
#include "layout/layout.h"

/* Finds the one -1 in `sizes`, or gives -1, and multiplies the other sizes. */
static inline bool scan_sizes(sw_dims sizes, int *unknown, int64_t *product, sw_refusal *why) {
    int64_t known[SW_MAX_DIMS], signs = 0;
    *unknown = -1;
    for (int d = 0; d < (int)sizes.count; d++) {
        known[d] = sizes.values[d] == -1 ? 1 : sizes.values[d];
        signs |= known[d];
        if (sizes.values[d] != -1)
            continue;
        if (*unknown >= 0)
            return SWI_REFUSE(why, .facts = {*unknown, d},
                              .reason = "only one size can be inferred, and dims {0} and {1} are "
                                        "both -1");
        *unknown = d;
    }
    sw_dims shape = sw_dims_of(known, sizes.count);
    return (swi_count_elements(shape, product) && signs >= 0) || swi_check_shape(shape, why);
}

/* Appends `sizes` to the shape of `out`, solving for a -1 so that they hold `count` elements. */
static bool infer_sizes(sw_dims sizes, int64_t count, sw_layout *out, sw_refusal *why) {
    int unknown;
    int64_t product;
    if (!swi_check_list(sizes, why) || !scan_sizes(sizes, &unknown, &product, why))
        return false;
    if (unknown >= 0 && product == 0 && count == 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_COUNT,
                          .reason = "-1 could be any size, since another size is 0");
    if (unknown < 0 ? product != count : product == 0 || count % product != 0)
        return SWI_REFUSE(why, .kind = SW_ELEMENT_COUNT, .fault = SW_FAULT_COUNT,
                          .reason = unknown < 0 ? "it has {0 element}, and the new sizes hold {1}"
                                                : "it has {0 element}, which is not a multiple of "
                                                  "{1}, so no size fits the -1",
                          .facts = {count, product, unknown});
    for (int d = 0; d < (int)sizes.count; d++)
        swi_layout_push(out, d == unknown ? count / product : sizes.values[d], 0);
    return true;
}

static bool refuse_gap(const sw_layout *in, int outer, sw_refusal *why) {
    int inner = outer + 1;
    while (inner + 1 < in->rank && in->shape[inner] == 1)
        inner++;
    int64_t needed;
    if (!swi_multiply(in->shape[inner], in->strides[inner], &needed))
        return swi_refuse_overflow(why);
    return SWI_REFUSE(
        why, .kind = SW_VIEW_NEEDS_COPY, .fault = SW_FAULT_GAP, .dims = {outer, inner},
        .reason = "dims {0} and {1} must merge: dim {0} has stride {2}, and merging needs "
                  "{3} x {4} = {5}",
        .facts = {outer, inner, in->strides[outer], in->shape[inner], in->strides[inner], needed});
}

/* Finds strides for the shape in `out`, for a layout with at least one dim and one element.
 *
 * Neighbouring dims i and j walk memory as one dim would exactly when stride[i] = size[j] *
 * stride[j]. So the old dims fall into maximal runs, each of which is an evenly spaced sequence
 * of `run` elements, `base` apart. Such a sequence can be cut into any dims whose sizes multiply
 * to `run`, each with the stride base * (the product of the sizes to its right). But no new dim
 * can straddle two runs, because its elements would not be evenly spaced. Hence a view exists if
 * and only if, going from the right, the new sizes multiply to exactly the length of each run.
 *
 * A dim of size 1 is never stepped along, so it joins any run. To get PyTorch's strides for the
 * new ones, each joins the run on its right. */
static bool find_strides(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    int next = out->rank - 1;
    int64_t base = in->strides[in->rank - 1], run = 1;
    for (int d = in->rank - 1; d >= 0; d--) {
        run *= in->shape[d];
        if (d > 0 && (in->shape[d - 1] == 1 || swi_adjacent(in->strides[d - 1], run, base)))
            continue;
        int64_t covered = 1;
        for (; next >= 0 && (covered < run || out->shape[next] == 1); next--) {
            if (!swi_stride_product(covered, base, &out->strides[next]))
                return swi_refuse_overflow(why);
            covered *= out->shape[next];
        }
        if (d == 0)
            break;
        if (covered != run)
            return refuse_gap(in, d - 1, why);
        base = in->strides[d - 1];
        run = 1;
    }
    return true;
}

/* Gives the shape in `out`, which holds as many elements as `in`, the strides of a view. */
static bool restride(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    bool empty = swi_layout_numel(in) == 0;
    if (empty && swi_dims_equal(swi_shape(in), swi_shape(out))) {
        swi_layout_copy(out, in);
        return true;
    }
    if (!empty && in->rank > 0)
        return find_strides(in, out, why);
    bool fits = sw_layout_dense(swi_shape(out), SW_CONTIGUOUS_FORMAT, out, why);
    out->offset = in->offset;
    return fits;
}

static bool restride_or_copy(const sw_layout *in, sw_layout *out, bool *copies, sw_refusal *why) {
    *copies = !restride(in, out, NULL);
    return !*copies || sw_layout_dense(swi_shape(out), SW_CONTIGUOUS_FORMAT, out, why);
}

bool sw_layout_view(const sw_layout *in, sw_dims shape, sw_layout *out, sw_refusal *why) {
    swi_layout_begin(out, in->offset);
    return infer_sizes(shape, swi_layout_numel(in), out, why) && restride(in, out, why);
}

bool sw_layout_reshape(const sw_layout *in, sw_dims shape, sw_layout *out, bool *copies,
                       sw_refusal *why) {
    swi_layout_begin(out, in->offset);
    return infer_sizes(shape, swi_layout_numel(in), out, why) &&
           restride_or_copy(in, out, copies, why);
}

bool sw_layout_flatten(const sw_layout *in, int64_t start_dim, int64_t end_dim, sw_layout *out,
                       bool *copies, sw_refusal *why) {
    int first, last;
    if (!swi_wrap_dim(start_dim, in->rank, &first, why) ||
        !swi_wrap_dim(end_dim, in->rank, &last, why))
        return false;
    if (first > last)
        return SWI_REFUSE(why, .reason = "start_dim is dim {0}, which comes after end_dim, dim {1}",
                          .facts = {first, last});
    if (in->rank > 0 && first == last) {
        swi_layout_copy(out, in);
        *copies = false;
        return true;
    }
    int64_t merged;
    size_t merging = in->rank ? (size_t)(last - first + 1) : 0;
    if (!swi_count_elements(sw_dims_of(in->shape + first, merging), &merged))
        return swi_refuse_overflow(why);
    swi_layout_begin(out, in->offset);
    swi_layout_push_dims(out, in, 0, first);
    swi_layout_push(out, merged, 0);
    swi_layout_push_dims(out, in, last + 1, in->rank);
    return restride_or_copy(in, out, copies, why);
}

bool sw_layout_unflatten(const sw_layout *in, int64_t dim, sw_dims sizes, sw_layout *out,
                         sw_refusal *why) {
    int d;
    if (sizes.count == 0)
        return SWI_REFUSE(why, .reason = "it needs at least one size");
    if (!swi_wrap_dim(dim, in->rank, &d, why) || !swi_check_list(sizes, why))
        return false;
    if (in->rank == 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .reason = "it has no dim to split");
    if (!swi_check_rank((size_t)in->rank - 1 + sizes.count, why))
        return false;
    swi_layout_begin(out, in->offset);
    swi_layout_push_dims(out, in, 0, d);
    sw_refusal refusal;
    if (!infer_sizes(sizes, in->shape[d], out, &refusal)) {
        if (refusal.kind != SW_ELEMENT_COUNT)
            return swi_refuse(why, &refusal);
        return SWI_REFUSE(
            why, .kind = SW_ELEMENT_COUNT, .fault = SW_FAULT_SIZE, .dims = {d},
            .reason =
                refusal.facts[2] >= 0 /* This is the place of the -1. */
                    ? "dim {0} has size {1}, which is not a multiple of {2}, so no size fits the -1"
                    : "dim {0} has size {1}, and the sizes given multiply to {2}",
            .facts = {d, in->shape[d], refusal.facts[1]});
    }
    swi_layout_push_dims(out, in, d + 1, in->rank);
    return restride(in, out, why);
}
