/* The rules that read the same bytes as elements of another size. */
#include "layout/layout.h"

/* Counts the offset, and the strides of the first `dims` dims, in units `ratio` times smaller. */
static bool to_smaller_units(sw_layout *out, int dims, int64_t ratio, sw_refusal *why) {
    for (int d = 0; d < dims; d++)
        if (!swi_stride_product(out->strides[d], ratio, &out->strides[d]))
            return swi_refuse_overflow(why);
    if (!swi_multiply(out->offset, ratio, &out->offset))
        return swi_refuse_overflow(why);
    int64_t lowest, highest;
    return swi_check_shape(swi_shape(out), why) &&
           (sw_layout_numel(out) == 0 || swi_layout_reach(out, &lowest, &highest) ||
            swi_refuse_overflow(why));
}

/* Counts them in units `ratio` times larger. With `lenient`, dims of size 1 need not divide. */
static bool to_larger_units(sw_layout *out, int dims, int64_t ratio, bool lenient,
                            sw_refusal *why) {
    if (out->offset % ratio)
        return SWI_REFUSE(why, .kind = SW_VIEW_NEEDS_COPY, .fault = SW_FAULT_OFFSET,
                          .reason = "each new element takes {0} old ones, and offset {1} is not a "
                                    "multiple of {0}",
                          .facts = {ratio, out->offset});
    out->offset /= ratio;
    for (int d = 0; d < dims; d++) {
        if (out->strides[d] % ratio && !(lenient && out->shape[d] == 1))
            return SWI_REFUSE(why, .kind = SW_VIEW_NEEDS_COPY, .fault = SW_FAULT_STRIDE,
                              .dims = {d}, .facts = {ratio, d, out->strides[d]},
                              .reason = "each new element takes {0} old ones, and the stride of "
                                        "dim {1}, {2}, is not a multiple of {0}");
        out->strides[d] /= ratio;
    }
    return true;
}

static bool check_last_is_packed(const sw_layout *in, sw_refusal *why) {
    int last = in->rank - 1;
    return in->strides[last] == 1 ||
           SWI_REFUSE(why, .kind = SW_VIEW_NEEDS_COPY, .fault = SW_FAULT_STRIDE, .dims = {last},
                      .reason = "bytes are regrouped along the last dim, which needs stride 1 and "
                                "has stride {0}",
                      .facts = {in->strides[last]});
}

bool sw_layout_view_dtype(const sw_layout *in, int64_t element_size, int64_t new_element_size,
                          sw_layout *out, sw_refusal *why) {
    int64_t smaller = swi_min(element_size, new_element_size);
    int64_t larger = swi_max(element_size, new_element_size);
    if (smaller < 1 || larger % smaller)
        return SWI_REFUSE(why, .reason = "one element size must divide the other: got {0} and {1}",
                          .facts = {element_size, new_element_size});
    swi_layout_copy(out, in);
    if (smaller == larger)
        return true;
    if (in->rank == 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {element_size, new_element_size},
                          .reason = "going from {0 byte} an element to {1} resizes the last dim, "
                                    "and there is none");
    int last = in->rank - 1;
    int64_t ratio = larger / smaller;
    if (larger == new_element_size && in->shape[last] % ratio)
        return SWI_REFUSE(why, .kind = SW_ELEMENT_COUNT, .fault = SW_FAULT_SIZE, .dims = {last},
                          .reason = "each new element takes {0} old ones, and the last dim's "
                                    "size, {1}, is not a multiple of {0}",
                          .facts = {ratio, in->shape[last]});
    if (!check_last_is_packed(in, why))
        return false;
    if (larger == new_element_size) {
        out->shape[last] /= ratio;
        return to_larger_units(out, last, ratio, false, why);
    }
    if (!swi_multiply(in->shape[last], ratio, &out->shape[last]))
        return swi_refuse_overflow(why);
    return to_smaller_units(out, last, ratio, why);
}

bool sw_layout_view_as_real(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    if (!swi_check_rank((size_t)in->rank + 1, why))
        return false;
    swi_layout_copy(out, in);
    swi_layout_push(out, 2, 1);
    return to_smaller_units(out, in->rank, 2, why);
}

bool sw_layout_view_as_complex(const sw_layout *in, sw_layout *out, sw_refusal *why) {
    int last = in->rank - 1;
    if (last < 0)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK,
                          .reason = "it needs a last dim of size 2, and has no dims");
    if (in->shape[last] != 2)
        return SWI_REFUSE(why, .fault = SW_FAULT_SIZE, .dims = {last}, .facts = {in->shape[last]},
                          .reason = "the last dim must hold a real and an imaginary part, so have "
                                    "size 2, not {0}");
    swi_layout_copy(out, in);
    out->rank = last;
    return check_last_is_packed(in, why) && to_larger_units(out, last, 2, true, why);
}
