/* Convolutions of tensors. */
#include "ops/convolution/loop.h"
#include "ops/spatial/spatial.h"

enum {
    INPUT,
    WEIGHT,
    BIAS
};

static bool is_transposed(const swi_spatial *spatial) {
    return spatial->rule == swi_layout_convolve_transposed;
}

static swi_convolution describe(const swi_layer *layer, const swi_spatial *spatial,
                                const sw_tensor *result) {
    swi_images weight = swi_images_of(&layer->held[WEIGHT], spatial->dims);
    const int64_t *strides = weight.strides;
    int64_t group_stride =
        spatial->groups > 1 ? strides[0] * (weight.shape[0] / spatial->groups) : 0;
    bool swaps = is_transposed(spatial);
    swi_convolution convolution = {
        .out = swi_images_of(result, spatial->dims),
        .in = swi_images_of(&layer->held[INPUT], spatial->dims),
        .windows = {spatial->windows[0], spatial->windows[1]},
        .groups = spatial->groups,
        .weight = weight.data,
        .weight_strides = {group_stride, strides[swaps], strides[!swaps], strides[2], strides[3]}};
    if (layer->steps[BIAS]) {
        convolution.bias = swi_elements(&layer->held[BIAS]).data;
        convolution.bias_stride = swi_step_stride(layer->steps[BIAS], 0);
    }
    return convolution;
}

static sw_tensor *compute(const swi_layer *layer, const swi_spatial *spatial,
                          const sw_layout *out) {
    sw_tensor *result = swi_layer_allocate(layer, out);
    if (!swi_has_values(result))
        return result;
    swi_convolution convolution = describe(layer, spatial, result);
    int64_t depth = layer->steps[WEIGHT]->numel / convolution.out.shape[SWI_CHANNEL];
    swi_loop loop = swi_loop_begin(swi_multiply_saturating(result->step->numel, depth + 8) / 8);
    bool is_done = (is_transposed(spatial) ? swi_convolve_transposed : swi_convolve)(&convolution);
    swi_loop_end(loop);
    return swi_unless_out_of_memory(result, is_done);
}

static sw_error *plan(swi_layer *layer, swi_spatial *spatial, swi_window_lists lists,
                      sw_layout *out) {
    if (!swi_set_convolution_windows(spatial, lists, &layer->clash))
        return swi_layer_refuse(layer);
    sw_error *error = swi_spatial_plan(layer, spatial, out);
    if (error)
        return error;
    int channel_dim = out->rank - spatial->dims - 1;
    layer->call.dropped = layer->call.fresh = (uint64_t)1 << channel_dim;
    swi_side model = {WEIGHT, is_transposed(spatial)};
    error = swi_check_per_channel(layer, BIAS, model, out->shape[channel_dim]);
    return error ? error : swi_layer_check_float(layer, layer->dtype);
}

static void list_keywords(swi_keywords *keywords, const swi_window_lists *lists, int64_t groups) {
    bool is_same = lists->padding.count == 1 && lists->padding.values &&
                   lists->padding.values[0] == SW_SAME_PADDING;
    swi_add_keyword(keywords, "stride", lists->stride, 1);
    swi_add_keyword(keywords, "padding", lists->padding, is_same ? SW_SAME_PADDING : 0);
    swi_add_flag(keywords, "padding=\"same\"", is_same);
    swi_add_keyword(keywords, "output_padding", lists->output_padding, 0);
    swi_add_keyword(keywords, "dilation", lists->dilation, 1);
    swi_add_keyword(keywords, "groups", sw_dims_of(&groups, 1), 1);
}

static sw_tensor *convolve(const sw_site *site, const char *form, swi_spatial spatial,
                           const sw_tensor *const operands[3], swi_window_lists lists) {
    swi_keywords keywords = {0};
    list_keywords(&keywords, &lists, spatial.groups);
    swi_layer layer;
    sw_error *error =
        swi_layer_begin(&layer, site, swi_spatial_call(form, "convolve", &keywords),
                        (swi_layer_operand[]){{.tensor = operands[INPUT], .name = "the input"},
                                              {.tensor = operands[WEIGHT], .name = "its weight"},
                                              {operands[BIAS], "its bias", SWI_OPTIONAL},
                                              {0}});
    if (error)
        return swi_layer_end(&layer, NULL, error);
    sw_layout weight, out;
    swi_step_layout(layer.steps[WEIGHT], &weight);
    spatial.weight = &weight;
    error = plan(&layer, &spatial, lists, &out);
    return swi_layer_end(&layer, error ? NULL : compute(&layer, &spatial, &out), error);
}

sw_tensor *sw_conv1d_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                        const sw_tensor *bias, sw_dims stride, sw_dims padding, sw_dims dilation,
                        int64_t groups) {
    return convolve(site, "conv1d(input, weight%k)",
                    (swi_spatial){.rule = swi_layout_convolve, .dims = 1, .groups = groups},
                    (const sw_tensor *[]){input, weight, bias},
                    (swi_window_lists){.stride = stride, .padding = padding, .dilation = dilation});
}

sw_tensor *sw_conv2d_at(const sw_site *site, const sw_tensor *input, const sw_tensor *weight,
                        const sw_tensor *bias, sw_dims stride, sw_dims padding, sw_dims dilation,
                        int64_t groups) {
    return convolve(site, "conv2d(input, weight%k)",
                    (swi_spatial){.rule = swi_layout_convolve, .dims = 2, .groups = groups},
                    (const sw_tensor *[]){input, weight, bias},
                    (swi_window_lists){.stride = stride, .padding = padding, .dilation = dilation});
}

sw_tensor *sw_conv_transpose1d_at(const sw_site *site, const sw_tensor *input,
                                  const sw_tensor *weight, const sw_tensor *bias, sw_dims stride,
                                  sw_dims padding, sw_dims output_padding, int64_t groups,
                                  sw_dims dilation) {
    return convolve(
        site, "conv_transpose1d(input, weight%k)",
        (swi_spatial){.rule = swi_layout_convolve_transposed, .dims = 1, .groups = groups},
        (const sw_tensor *[]){input, weight, bias},
        (swi_window_lists){.stride = stride,
                           .padding = padding,
                           .dilation = dilation,
                           .output_padding = output_padding});
}

sw_tensor *sw_conv_transpose2d_at(const sw_site *site, const sw_tensor *input,
                                  const sw_tensor *weight, const sw_tensor *bias, sw_dims stride,
                                  sw_dims padding, sw_dims output_padding, int64_t groups,
                                  sw_dims dilation) {
    return convolve(
        site, "conv_transpose2d(input, weight%k)",
        (swi_spatial){.rule = swi_layout_convolve_transposed, .dims = 2, .groups = groups},
        (const sw_tensor *[]){input, weight, bias},
        (swi_window_lists){.stride = stride,
                           .padding = padding,
                           .dilation = dilation,
                           .output_padding = output_padding});
}
