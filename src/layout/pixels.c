/* The shape rules of the layers that only move pixels: padding and pixel shuffles. */
#include "layout/spatial.h"

static bool check_pad(const swi_spatial *layer, int rank, swi_clash *clash) {
    int64_t dims = (int64_t)layer->pad.count / 2;
    if (!swi_check_list(sw_dims_of(layer->pad.values, layer->pad.count - (size_t)dims),
                        &clash->why))
        return false;
    if ((unsigned)layer->pad_mode > SW_PAD_CIRCULAR)
        return SWI_REFUSE(&clash->why, .reason = "{0} is not a mode of padding",
                          .facts = {(int)layer->pad_mode});
    if (layer->pad.count % 2)
        return SWI_REFUSE(&clash->why, .reason = "each dim takes two amounts, and there are {0}",
                          .facts = {(int64_t)layer->pad.count});
    if (dims > rank)
        return SWI_REFUSE_SIDE(clash, 0, SWI_RANK, .facts = {dims, rank},
                               .reason = "expects at least {0 dim} and gets {1}");
    if (layer->pad_mode == SW_PAD_CONSTANT)
        return true;
    if (dims < 1 || dims > 3)
        return SWI_REFUSE(&clash->why, .reason = "this mode pads 1 to 3 dims, not {0}",
                          .facts = {dims});
    return rank == dims + 1 || rank == dims + 2 ||
           SWI_REFUSE_SIDE(clash, 0, SWI_RANK, .facts = {dims, dims + 1, dims + 2, rank},
                           .reason =
                               "expects {1} or {2} dims, to pad {0} in this mode, and gets {3}");
}

static bool refuse_amount(const char *reason, int dim, int64_t size, const int64_t amounts[2],
                          swi_clash *clash) {
    return SWI_REFUSE_SIDE(
        clash, 0, dim, .reason = reason,
        .facts = {dim, size, amounts[0], amounts[1], swi_max(amounts[0], amounts[1])});
}

/* Constant and circular padding trim first. The other two read from the whole dim. */
static bool pad_dim(sw_pad_mode mode, int dim, int64_t size, const int64_t amounts[2],
                    int64_t *padded, swi_clash *clash) {
    int64_t most = swi_max(amounts[0], amounts[1]), kept;
    if (!swi_add(size, amounts[0], padded) || !swi_add(*padded, amounts[1], padded) ||
        !swi_add(size + swi_min(amounts[0], 0), swi_min(amounts[1], 0), &kept) ||
        !swi_add(size, most, &(int64_t){0}))
        return swi_refuse_overflow(&clash->why);
    bool trims_first = mode == SW_PAD_CONSTANT || mode == SW_PAD_CIRCULAR;
    if ((trims_first ? kept : *padded) < 0)
        return refuse_amount(
            "expects more in dim {0} than padding of ({2}, {3}) trims, and gets {1}", dim, size,
            amounts, clash);
    if (mode == SW_PAD_REFLECT && most >= size)
        return refuse_amount(
            "expects a size above {4} in dim {0}, to reflect that many entries, and gets {1}", dim,
            size, amounts, clash);
    if (mode == SW_PAD_REPLICATE && size == 0)
        return refuse_amount("expects an edge to replicate in dim {0}, and gets size 0", dim, size,
                             amounts, clash);
    if (mode == SW_PAD_CIRCULAR && most > kept)
        return refuse_amount("expects enough in dim {0} for padding of ({2}, {3}) to wrap round it "
                             "at most once, and gets {1}",
                             dim, size, amounts, clash);
    return true;
}

bool swi_layout_pad(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                    swi_clash *clash) {
    if (!check_pad(layer, in->rank, clash))
        return false;
    sw_layout padded;
    bool only_trims = layer->pad_mode == SW_PAD_CONSTANT;
    swi_layout_copy(&padded, in);
    for (size_t i = 0; i < layer->pad.count; i += 2) {
        const int64_t *amounts = &layer->pad.values[i];
        int dim = in->rank - 1 - (int)(i / 2);
        if (!pad_dim(layer->pad_mode, dim, in->shape[dim], amounts, &padded.shape[dim], clash))
            return false;
        only_trims &= amounts[0] <= 0 && amounts[1] <= 0;
    }
    if (only_trims)
        return sw_layout_like(&padded, SW_PRESERVE_FORMAT, out, &clash->why);
    bool is_row_major = layer->pad_mode == SW_PAD_CIRCULAR;
    return sw_layout_dense(swi_shape(&padded),
                           is_row_major ? SW_CONTIGUOUS_FORMAT : sw_layout_memory_format(in), out,
                           &clash->why);
}

/* The copy splits two dims, so it needs room for two more. */
static bool check_shuffle(int64_t factor, int rank, swi_clash *clash) {
    if (factor < 1 || factor > INT32_MAX)
        return SWI_REFUSE(&clash->why, .reason = "the factor must be from 1 to {1}, not {0}",
                          .facts = {factor, INT32_MAX});
    if (rank < 3)
        return SWI_REFUSE_SIDE(clash, 0, SWI_RANK, .facts = {rank},
                               .reason = "expects (..., C, H, W) and gets {0 dim}");
    return swi_check_rank((size_t)rank + 2, &clash->why);
}

bool swi_layout_pixel_shuffle(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                              swi_clash *clash) {
    int64_t factor = layer->factor;
    int dim = in->rank - 3;
    if (!check_shuffle(factor, in->rank, clash))
        return false;
    if (in->shape[dim] % (factor * factor))
        return SWI_REFUSE_SIDE(clash, 0, dim, .facts = {factor, factor * factor, in->shape[dim]},
                               .reason =
                                   "expects a multiple of {0} x {0} = {1} channels and gets {2}");
    sw_layout spread;
    swi_layout_copy(&spread, in);
    spread.shape[dim] /= factor * factor;
    for (int d = dim + 1; d < in->rank; d++)
        if (!swi_multiply(in->shape[d], factor, &spread.shape[d]))
            return swi_refuse_overflow(&clash->why);
    return sw_layout_dense(swi_shape(&spread), sw_layout_memory_format(in), out, &clash->why);
}

bool swi_layout_pixel_unshuffle(const swi_spatial *layer, const sw_layout *in, sw_layout *out,
                                swi_clash *clash) {
    int64_t factor = layer->factor;
    int dim = in->rank - 3;
    if (!check_shuffle(factor, in->rank, clash))
        return false;
    sw_layout gathered;
    swi_layout_copy(&gathered, in);
    for (int d = dim + 1; d < in->rank; d++) {
        if (in->shape[d] % factor)
            return SWI_REFUSE_SIDE(clash, 0, d, .facts = {d, in->shape[d], factor},
                                   .reason = "expects a multiple of {2} in dim {0} and gets {1}");
        gathered.shape[d] /= factor;
    }
    if (!swi_multiply(in->shape[dim], factor * factor, &gathered.shape[dim]))
        return swi_refuse_overflow(&clash->why);
    return sw_layout_dense(swi_shape(&gathered), sw_layout_memory_format(in), out, &clash->why);
}
