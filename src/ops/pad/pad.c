/* The layers that only move pixels, which is work for the copy engine: padding and pixel shuffles.
 */
#include "ops/spatial/spatial.h"
#include "tensor/scalar.h"

/* ---- Padding ---- */

/* `shape` and `from_strides` describe the part that is being made. */
typedef struct padding {
    const swi_spatial *spatial;
    int rank;
    sw_dims in_shape;
    int64_t shape[SW_MAX_DIMS], from_strides[SW_MAX_DIMS];
    swi_operand value;
} padding;

/* The first entry that a stretch of padding repeats, and the step to the next. `position`
 * is where it begins, counted from the first entry of the dim. */
static int64_t source_of(sw_pad_mode mode, int64_t position, int64_t size, const int64_t amounts[2],
                         int64_t *step) {
    bool is_before = position < 0;
    if (mode == SW_PAD_CIRCULAR) {
        int64_t kept = size + swi_min(amounts[0], 0) + swi_min(amounts[1], 0);
        *step = 1;
        return is_before ? position + kept : position - kept;
    }
    *step = mode == SW_PAD_REFLECT ? -1 : 0;
    int64_t edge = is_before ? 0 : size - 1;
    return edge + (position - edge) * *step;
}

/* Each padded dim from `dim` on is in three stretches: before, within and after the input. */
static void copy_padded(padding *job, int dim, swi_operand to, swi_operand from) {
    if (dim == job->rank) {
        swi_copy(job->rank, job->shape, to, from);
        return;
    }
    const int64_t *amounts = job->spatial->pad.values + (ptrdiff_t)2 * (job->rank - 1 - dim);
    int64_t size = job->in_shape.values[dim], bytes = swi_dtypes[to.dtype].size;
    int64_t first = -amounts[0], end = size + amounts[1], stride = job->from_strides[dim];
    int64_t cuts[] = {first, swi_min(swi_max(0, first), end), swi_min(swi_max(size, first), end),
                      end};
    for (int part = 0; part < 3; part++) {
        int64_t start = cuts[part], step = 1;
        if ((job->shape[dim] = cuts[part + 1] - start) == 0)
            continue;
        swi_operand target = to, source = from;
        target.data += (start - first) * to.strides[dim] * bytes;
        if (part != 1 && job->spatial->pad_mode == SW_PAD_CONSTANT) {
            swi_copy(job->rank, job->shape, target, job->value);
            continue;
        }
        if (part != 1)
            start = source_of(job->spatial->pad_mode, start, size, amounts, &step);
        source.data += start * stride * bytes;
        job->from_strides[dim] = stride * step;
        copy_padded(job, dim + 1, target, source);
    }
    job->shape[dim] = end - first;
    job->from_strides[dim] = stride;
}

static sw_tensor *pad_into_new(const swi_layer *layer, const swi_spatial *spatial, sw_scalar value,
                               const sw_layout *out) {
    static const int64_t still[SW_MAX_DIMS];
    sw_tensor *result = swi_layer_allocate(layer, out);
    if (!swi_has_values(result))
        return result;
    swi_element element;
    swi_scalar_store(value, element.bytes, layer->dtype);
    padding job = {.spatial = spatial,
                   .rank = out->rank,
                   .in_shape = layer->shapes[0],
                   .value = {element.bytes, layer->dtype, still}};
    swi_operand from = swi_elements(&layer->held[0]), to = swi_elements(result);
    for (int d = 0; d < out->rank; d++) {
        job.shape[d] = out->shape[d];
        job.from_strides[d] = from.strides[d];
    }
    from.strides = job.from_strides;
    bool is_all_padding = layer->steps[0]->numel == 0;
    swi_loop loop = swi_loop_begin(result->step->numel);
    if (is_all_padding)
        swi_copy(out->rank, out->shape, to, job.value);
    else
        copy_padded(&job, out->rank - (int)(spatial->pad.count / 2), to, from);
    swi_loop_end(loop);
    return result;
}

static sw_error *check_value(const swi_layer *layer, sw_pad_mode mode, sw_scalar value) {
    sw_error *error = swi_check_scalar(&layer->attempt, value, layer->dtype, SWI_OVERFLOW_REFUSED);
    if (error || mode == SW_PAD_CONSTANT || swi_scalar_real(value) == 0)
        return error;
    return SWI_FAIL(&layer->attempt, .reason = "only constant padding takes a value");
}

sw_tensor *sw_pad_at(const sw_site *site, const sw_tensor *input, sw_dims pad, sw_pad_mode mode,
                     sw_scalar value) {
    static const char *const forms[] = {"pad(input, %t)", "pad(input, %t, \"reflect\")",
                                        "pad(input, %t, \"replicate\")",
                                        "pad(input, %t, \"circular\")"};
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = forms[(unsigned)mode < SWI_COUNT(forms) ? mode : 0],
                     .verb = "pad",
                     .lists = {pad}};
    swi_spatial spatial = {.rule = swi_layout_pad,
                           .dims = (int)swi_min((int64_t)(pad.count / 2), SW_MAX_DIMS),
                           .pad = pad,
                           .pad_mode = mode};
    swi_layer layer;
    sw_layout out;
    sw_error *error = swi_layer_begin_on(&layer, site, call, input);
    error = error ? error : swi_spatial_plan(&layer, &spatial, &out);
    error = error ? error : check_value(&layer, mode, value);
    return swi_layer_end(&layer, error ? NULL : pad_into_new(&layer, &spatial, value, &out), error);
}

/* ---- Shuffles ---- */

/* Both sides as (..., C, H, factor, W, factor), where C, H and W count what the factor multiplies.
 */
static void split_deep(const swi_step *deep, int64_t factor, sw_layout *split) {
    int channel = deep->rank - 3;
    int64_t channels = swi_step_size(deep, channel), area = factor * factor;
    int64_t stride = channels > 1 ? swi_step_stride(deep, channel) : 0;
    swi_layout_begin(split, 0);
    for (int d = 0; d < deep->rank; d++) {
        swi_layout_push(split, d == channel ? channels / area : swi_step_size(deep, d),
                        d == channel ? stride * area : swi_step_stride(deep, d));
        if (d > channel)
            swi_layout_push(split, factor, d == channel + 1 ? stride * factor : stride);
    }
}

static void split_wide(const swi_step *wide, int64_t factor, sw_layout *split) {
    swi_layout_begin(split, 0);
    for (int d = 0; d < wide->rank; d++) {
        int64_t part = d >= wide->rank - 2 ? factor : 1, stride = swi_step_stride(wide, d);
        swi_layout_push(split, swi_step_size(wide, d) / part, stride * part);
        if (d >= wide->rank - 2)
            swi_layout_push(split, part, stride);
    }
}

static sw_tensor *shuffle_into_new(const swi_layer *layer, const swi_spatial *spatial,
                                   const sw_layout *out) {
    sw_tensor *result = swi_layer_allocate(layer, out);
    if (!swi_has_values(result))
        return result;
    bool widens = spatial->rule == swi_layout_pixel_shuffle;
    sw_layout to, from;
    (widens ? split_deep : split_wide)(layer->steps[0], spatial->factor, &from);
    (widens ? split_wide : split_deep)(result->step, spatial->factor, &to);
    swi_run_copy(swi_shape(&to), (swi_operand){swi_elements(result).data, layer->dtype, to.strides},
                 (swi_operand){swi_elements(&layer->held[0]).data, layer->dtype, from.strides});
    return result;
}

static sw_tensor *shuffle(const sw_site *site, const char *form, const sw_tensor *input,
                          swi_spatial spatial) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = form,
                     .verb = "shuffle the pixels of",
                     .numbers = {spatial.factor}};
    swi_layer layer;
    sw_layout out;
    sw_error *error = swi_layer_begin_on(&layer, site, call, input);
    error = error ? error : swi_spatial_plan(&layer, &spatial, &out);
    return swi_layer_end(&layer, error ? NULL : shuffle_into_new(&layer, &spatial, &out), error);
}

sw_tensor *sw_pixel_shuffle_at(const sw_site *site, const sw_tensor *input, int64_t factor) {
    return shuffle(site, "pixel_shuffle(input, %i)", input,
                   (swi_spatial){.rule = swi_layout_pixel_shuffle, .dims = 2, .factor = factor});
}

sw_tensor *sw_pixel_unshuffle_at(const sw_site *site, const sw_tensor *input, int64_t factor) {
    return shuffle(site, "pixel_unshuffle(input, %i)", input,
                   (swi_spatial){.rule = swi_layout_pixel_unshuffle, .dims = 2, .factor = factor});
}
