#include "ops/arrange/rule.h"

/* The sizes multiply to a count that fits 64 bits, so without those of 1 there is room for all. */
static void push_long_dim(sw_layout *out, int64_t size, int64_t stride) {
    if (size != 1)
        swi_layout_push(out, size, stride);
}

bool swi_layout_repeat(const sw_layout *in, sw_dims repeats, bool pads, swi_repetition *out,
                       sw_refusal *why) {
    if (!swi_check_list(repeats, why))
        return false;
    int count = (int)repeats.count, rank = (int)swi_max(count, in->rank);
    if (count < rank && !pads)
        return SWI_REFUSE(why, .fault = SW_FAULT_RANK, .facts = {in->rank, count},
                          .reason = "each of its {0 dim} needs a repeat, and it got {1}");
    int64_t shape[SW_MAX_DIMS], times[SW_MAX_DIMS];
    for (int d = 0, own = in->rank - rank; d < rank; d++, own++) {
        times[d] = d < rank - count ? 1 : repeats.values[d - (rank - count)];
        if (!swi_multiply(times[d], own < 0 ? 1 : in->shape[own], &shape[d]))
            return swi_refuse_overflow(why);
        if (shape[d] < 0)
            return SWI_REFUSE(why, .reason = "it cannot be repeated {0} times",
                              .facts = {times[d]});
    }
    if (!sw_layout_dense(sw_dims_of(shape, (size_t)rank), SW_CONTIGUOUS_FORMAT, &out->result, why))
        return false;
    swi_layout_begin(&out->source, in->offset);
    for (int d = 0, own = in->rank - rank; d < rank && sw_layout_numel(&out->result); d++, own++) {
        push_long_dim(&out->source, times[d], 0);
        if (own >= 0)
            push_long_dim(&out->source, in->shape[own], in->strides[own]);
    }
    return true;
}

bool swi_layout_interleave(const sw_layout *in, int64_t repeats, int64_t dim, swi_repetition *out,
                           sw_refusal *why) {
    if (repeats < 0)
        return SWI_REFUSE(why, .reason = "it cannot be repeated {0} times", .facts = {repeats});
    bool flattens = dim == SW_OMITTED;
    int last = in->rank - 1;
    if (!flattens && !swi_wrap_real_dim(dim, in->rank, &last, why))
        return false;
    sw_layout grown;
    swi_layout_begin(&grown, 0);
    if (flattens)
        swi_layout_push(&grown, sw_layout_numel(in), 1);
    else
        swi_layout_push_dims(&grown, in, 0, in->rank);
    int64_t *size = &grown.shape[flattens ? 0 : last];
    if (!swi_multiply(*size, repeats, size))
        return swi_refuse_overflow(why);
    if (!sw_layout_dense(swi_shape(&grown), SW_CONTIGUOUS_FORMAT, &out->result, why))
        return false;
    swi_layout_begin(&out->source, in->offset);
    for (int d = -1; d < in->rank && sw_layout_numel(&out->result); d++) {
        if (d >= 0)
            push_long_dim(&out->source, in->shape[d], in->strides[d]);
        if (d == last)
            push_long_dim(&out->source, repeats, 0);
    }
    return true;
}

static int64_t modulo(int64_t shift, int64_t size) {
    int64_t rest = shift % size;
    return rest < 0 ? rest + size : rest;
}

/* PyTorch rolls a dim by joining its two parts, so the format is that of their cat. */
static void lay_out_rolled(sw_layout *layout, int dim, int64_t shift) {
    sw_layout part;
    swi_layout_copy(&part, layout);
    part.shape[dim] = shift;
    sw_memory_format format = sw_layout_memory_format(&part);
    part.shape[dim] = layout->shape[dim] - shift;
    if (format != sw_layout_memory_format(&part))
        format = SW_CONTIGUOUS_FORMAT;
    part.shape[dim] = layout->shape[dim];
    sw_layout_dense(swi_shape(&part), format, layout, NULL);
}

bool swi_layout_roll(const sw_layout *in, sw_dims shifts, sw_dims dims, sw_layout *out,
                     int64_t *totals, sw_refusal *why) {
    if (!swi_check_list(shifts, why) || !swi_check_list(dims, why))
        return false;
    if (shifts.count != (dims.count ? dims.count : 1))
        return SWI_REFUSE(why, .facts = {(int64_t)shifts.count, (int64_t)dims.count},
                          .reason = "it takes a shift for each dim, or one shift and no dims, and "
                                    "got {0 shift} for {1 dim}");
    int64_t count = sw_layout_numel(in);
    if (dims.count == 0) {
        totals[0] = count ? modulo(shifts.values[0], count) : 0;
        return sw_layout_dense(swi_shape(in), SW_CONTIGUOUS_FORMAT, out, why);
    }
    if (count == 0)
        return sw_layout_like(in, SW_PRESERVE_FORMAT, out, why);
    swi_layout_copy(out, in);
    for (int d = 0; d < in->rank; d++)
        totals[d] = 0;
    for (size_t i = 0; i < dims.count; i++) {
        int d;
        if (!swi_wrap_real_dim(dims.values[i], in->rank, &d, why))
            return false;
        int64_t shift = modulo(shifts.values[i], in->shape[d]);
        totals[d] = modulo(totals[d] - in->shape[d] + shift, in->shape[d]);
        lay_out_rolled(out, d, shift);
    }
    return true;
}
