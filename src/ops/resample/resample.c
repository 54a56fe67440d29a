/* Pooling and interpolation of tensors. */
#include <math.h>

#include "loop/reduce/reduce.h"
#include "ops/resample/loop.h"
#include "ops/spatial/spatial.h"

typedef struct resampling resampling;

struct resampling {
    swi_spatial spatial;
    swi_filter (*filter)(const resampling *how, int axis, int64_t in_size, int64_t out_size);
    bool only_picks; /* so uint8 passes through float32 unharmed */
    bool counts_padding;
    int64_t divisor;
    swi_interpolation interpolation;
};

/* A reduction stays accurate however long the sum, which a filter does not. */
static bool average_planes(const swi_images *out, const swi_images *in) {
    sw_dtype working = swi_compute_dtype(in->dtype);
    double count = (double)(in->shape[SWI_ROW] * in->shape[SWI_COLUMN]);
    return swi_reduce(&(swi_reduction){.rank = 4,
                                       .shape = in->shape,
                                       .reduced = 1 << SWI_ROW | 1 << SWI_COLUMN,
                                       .input = {in->data, in->dtype, in->strides},
                                       .values = out->data,
                                       .dtype = out->dtype},
                      &(swi_recipe){.via = working,
                                    .working = working,
                                    .fold = SWI_FOLD_SUM,
                                    .scales = true,
                                    .divisor = count,
                                    .exponent = 1});
}

static sw_tensor *compute(const swi_layer *layer, const resampling *how, const sw_layout *layout) {
    sw_tensor *result = swi_layer_allocate(layer, layout);
    if (!swi_has_values(result))
        return result;
    swi_images in = swi_images_of(&layer->held[0], how->spatial.dims);
    swi_images out = swi_images_of(result, how->spatial.dims);
    swi_filter filters[] = {how->filter(how, 0, in.shape[SWI_ROW], out.shape[SWI_ROW]),
                            how->filter(how, 1, in.shape[SWI_COLUMN], out.shape[SWI_COLUMN])};
    swi_loop loop = swi_loop_begin(swi_max(result->step->numel, layer->steps[0]->numel));
    bool is_global = how->spatial.rule == swi_layout_adaptive_pool &&
                     out.shape[SWI_ROW] * out.shape[SWI_COLUMN] == 1;
    bool is_done = is_global ? average_planes(&out, &in) : swi_filter_images(&out, &in, filters);
    swi_loop_end(loop);
    return swi_unless_out_of_memory(result, is_done);
}

/* Where a scale factor keeps or doubles a size after rounding, PyTorch's nearest mode takes it for
 * exactly 1 or 2, but only in its kernel for small images and for those of many adjacent channels.
 */
static void round_factors(const swi_step *input, const sw_layout *out, resampling *how) {
    if (how->interpolation.mode != SW_INTERPOLATE_NEAREST || how->spatial.factors[0] == 0)
        return;
    sw_layout in;
    swi_step_layout(input, &in);
    bool is_small = out->shape[SWI_ROW] <= 128 - out->shape[SWI_COLUMN];
    if (!is_small &&
        !(swi_step_size(input, SWI_CHANNEL) > 3 && sw_layout_is_contiguous(&in, SW_CHANNELS_LAST)))
        return;
    for (int i = 0; i < 2; i++) {
        int64_t size = swi_step_size(input, SWI_ROW + i), growth = out->shape[SWI_ROW + i] - size;
        if (growth == 0 || growth == size)
            how->spatial.factors[i] = growth ? 2 : 1;
    }
}

/* Ends a layer whose arguments gave `error`, which may be NULL. */
static sw_tensor *finish(swi_layer *layer, resampling *how, sw_error *error) {
    sw_layout out;
    error = error ? error : swi_spatial_plan(layer, &how->spatial, &out);
    if (!error && !(how->only_picks && layer->dtype == SW_UINT8))
        error = swi_layer_check_float(layer, layer->dtype);
    if (!error)
        round_factors(layer->steps[0], &out, how);
    return swi_layer_end(layer, error ? NULL : compute(layer, how, &out), error);
}

/* ---- Pooling ---- */

static swi_filter maximum(const resampling *how, int axis, int64_t in_size, int64_t out_size) {
    return swi_maximum_filter(in_size, out_size, how->spatial.windows[axis]);
}

/* A given divisor is used once, in the pass along the columns. */
static swi_filter mean(const resampling *how, int axis, int64_t in_size, int64_t out_size) {
    return swi_mean_filter(in_size, out_size, how->spatial.windows[axis], how->counts_padding,
                           axis == 1 || how->divisor == SW_OMITTED ? how->divisor : 1);
}

static sw_tensor *pool(const sw_site *site, const char *form, const sw_tensor *input,
                       resampling how, swi_window_lists lists) {
    swi_keywords keywords = {0};
    swi_add_keyword(&keywords, "kernel_size", lists.size, SW_OMITTED);
    swi_add_keyword(&keywords, "stride", lists.stride, SW_OMITTED);
    swi_add_keyword(&keywords, "padding", lists.padding, 0);
    swi_add_keyword(&keywords, "dilation", lists.dilation, 1);
    swi_add_flag(&keywords, "ceil_mode=True", how.spatial.ceil_mode);
    swi_layer layer;
    sw_error *error =
        swi_layer_begin_on(&layer, site, swi_spatial_call(form, "pool", &keywords), input);
    if (!error && !swi_set_pooling_windows(&how.spatial, lists, &layer.clash))
        error = swi_layer_refuse(&layer);
    if (!error && how.filter == mean && how.divisor == 0)
        error = SWI_FAIL(&layer.attempt, .reason = "the divisor must not be 0");
    return finish(&layer, &how, error);
}

sw_tensor *sw_max_pool1d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                            sw_dims stride, sw_dims padding, sw_dims dilation, bool ceil_mode) {
    resampling how = {.spatial = {.rule = swi_layout_pool,
                                  .dims = 1,
                                  .ceil_mode = ceil_mode,
                                  .is_row_major = true},
                      .filter = maximum,
                      .only_picks = true};
    return pool(
        site, "max_pool1d(input%k)", input, how,
        (swi_window_lists){
            .size = kernel_size, .stride = stride, .padding = padding, .dilation = dilation});
}

sw_tensor *sw_max_pool2d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                            sw_dims stride, sw_dims padding, sw_dims dilation, bool ceil_mode) {
    resampling how = {.spatial = {.rule = swi_layout_pool, .dims = 2, .ceil_mode = ceil_mode},
                      .filter = maximum,
                      .only_picks = true};
    return pool(
        site, "max_pool2d(input%k)", input, how,
        (swi_window_lists){
            .size = kernel_size, .stride = stride, .padding = padding, .dilation = dilation});
}

sw_tensor *sw_avg_pool1d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                            sw_dims stride, sw_dims padding, bool ceil_mode,
                            bool count_include_pad) {
    resampling how = {.spatial = {.rule = swi_layout_pool, .dims = 1, .ceil_mode = ceil_mode},
                      .filter = mean,
                      .counts_padding = count_include_pad,
                      .divisor = SW_OMITTED};
    return pool(site, "avg_pool1d(input%k)", input, how,
                (swi_window_lists){.size = kernel_size, .stride = stride, .padding = padding});
}

sw_tensor *sw_avg_pool2d_at(const sw_site *site, const sw_tensor *input, sw_dims kernel_size,
                            sw_dims stride, sw_dims padding, bool ceil_mode, bool count_include_pad,
                            int64_t divisor_override) {
    resampling how = {.spatial = {.rule = swi_layout_pool, .dims = 2, .ceil_mode = ceil_mode},
                      .filter = mean,
                      .counts_padding = count_include_pad,
                      .divisor = divisor_override};
    return pool(site, "avg_pool2d(input%k)", input, how,
                (swi_window_lists){.size = kernel_size, .stride = stride, .padding = padding});
}

static swi_filter adaptive(const resampling *how, int axis, int64_t in_size, int64_t out_size) {
    (void)how, (void)axis;
    return swi_adaptive_filter(in_size, out_size);
}

static sw_error *read_sizes(swi_layer *layer, swi_spatial *spatial, sw_dims sizes) {
    spatial->sizes[0] = spatial->sizes[1] = 1;
    if (sizes.count == 0)
        return SWI_FAIL(&layer->attempt, .reason = "the list of sizes is empty");
    return swi_read_pair(sizes, spatial->dims, spatial->sizes, &layer->clash)
               ? NULL
               : swi_layer_refuse(layer);
}

static sw_tensor *adaptive_pool(const sw_site *site, const char *form, int dims,
                                const sw_tensor *input, sw_dims output_size) {
    swi_keywords keywords = {0};
    swi_add_keyword(&keywords, "output_size", output_size, SW_OMITTED);
    resampling how = {.spatial = {.rule = swi_layout_adaptive_pool, .dims = dims},
                      .filter = adaptive};
    swi_layer layer;
    sw_error *error =
        swi_layer_begin_on(&layer, site, swi_spatial_call(form, "pool", &keywords), input);
    return finish(&layer, &how, error ? error : read_sizes(&layer, &how.spatial, output_size));
}

sw_tensor *sw_adaptive_avg_pool1d_at(const sw_site *site, const sw_tensor *input,
                                     sw_dims output_size) {
    return adaptive_pool(site, "adaptive_avg_pool1d(input%k)", 1, input, output_size);
}

sw_tensor *sw_adaptive_avg_pool2d_at(const sw_site *site, const sw_tensor *input,
                                     sw_dims output_size) {
    return adaptive_pool(site, "adaptive_avg_pool2d(input%k)", 2, input, output_size);
}

/* ---- Interpolation ---- */

static swi_filter interpolating(const resampling *how, int axis, int64_t in_size,
                                int64_t out_size) {
    return swi_interpolating_filter(in_size, out_size, how->spatial.factors[axis],
                                    &how->interpolation);
}

/* The nearest modes take their number of spatial dims from `count` sizes or factors, if there are
 * two, and else from the input. */
static resampling plan_interpolation(const sw_tensor *input, size_t count, swi_interpolation how) {
    bool only_picks = (unsigned)how.mode <= SW_INTERPOLATE_NEAREST_EXACT;
    bool is_signal =
        only_picks ? count < 2 && sw_dim(input) < 4 : how.mode == SW_INTERPOLATE_LINEAR;
    how.dtype = sw_tensor_dtype(input);
    return (resampling){.spatial = {.rule = swi_layout_interpolate,
                                    .dims = is_signal ? 1 : 2,
                                    .sizes = {1, 1},
                                    .category = count > 1 ? SW_VALUE_ERROR : SW_RUNTIME_ERROR,
                                    .is_row_major = is_signal},
                        .filter = interpolating,
                        .only_picks = only_picks,
                        .interpolation = how};
}

static sw_error *check_interpolation(const swi_layer *layer, const resampling *how) {
    const swi_interpolation *given = &how->interpolation;
    const char *reason = NULL;
    if ((unsigned)given->mode > SW_INTERPOLATE_BICUBIC)
        reason = "{0} is not a mode of interpolation";
    else if (given->align_corners && how->only_picks)
        reason = "align_corners is only for the linear, bilinear and bicubic modes";
    else if (given->antialias && given->mode < SW_INTERPOLATE_BILINEAR)
        reason = "antialias is only for the bilinear and bicubic modes";
    return reason ? SWI_FAIL(&layer->attempt, .category = SW_VALUE_ERROR, .reason = reason,
                             .facts = {(int)given->mode})
                  : NULL;
}

sw_tensor *sw_interpolate_at(const sw_site *site, const sw_tensor *input, sw_dims size,
                             sw_interpolation mode, bool align_corners, bool antialias) {
    swi_keywords keywords = {0};
    swi_add_keyword(&keywords, "size", size, SW_OMITTED);
    swi_add_flag(&keywords, "...", mode != SW_INTERPOLATE_NEAREST);
    resampling how = plan_interpolation(
        input, size.count,
        (swi_interpolation){.mode = mode, .align_corners = align_corners, .antialias = antialias});
    swi_layer layer;
    sw_error *error = swi_layer_begin_on(
        &layer, site, swi_spatial_call("interpolate(input%k)", "resize", &keywords), input);
    error = error ? error : check_interpolation(&layer, &how);
    return finish(&layer, &how, error ? error : read_sizes(&layer, &how.spatial, size));
}

static sw_error *read_factors(const swi_layer *layer, swi_spatial *spatial, const double *factors,
                              size_t count) {
    if (!factors)
        return swi_explain_null(&layer->attempt, "list of factors");
    if (count != 1 && count != (size_t)spatial->dims)
        return SWI_FAIL(&layer->attempt, .category = SW_VALUE_ERROR,
                        .facts = {(int64_t)count, spatial->dims},
                        .reason = "there are {0} scale factors for {1 spatial dim}");
    for (int i = 0; i < spatial->dims; i++) {
        double factor = spatial->factors[2 - spatial->dims + i] = factors[count > 1 ? i : 0];
        if (!(factor > 0) || isinf(factor))
            return SWI_FAIL(&layer->attempt, .reason = "a scale factor must be finite and above 0");
    }
    return NULL;
}

sw_tensor *sw_interpolate_by_at(const sw_site *site, const sw_tensor *input, const double *factors,
                                size_t count, sw_interpolation mode, bool align_corners,
                                bool antialias) {
    static const char *const forms[] = {"interpolate(input, ...)",
                                        "interpolate(input, scale_factor=%v, ...)",
                                        "interpolate(input, scale_factor=(%v, %v), ...)"};
    sw_scalar written[2];
    size_t shown = factors && count <= 2 ? count : 0;
    for (size_t i = 0; i < shown; i++)
        written[i] = sw_scalar_float(factors[i]);
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = forms[shown],
                     .verb = "resize",
                     .extra = written,
                     .extra_size = shown * sizeof *written};
    resampling how = plan_interpolation(
        input, count,
        (swi_interpolation){.mode = mode, .align_corners = align_corners, .antialias = antialias});
    swi_layer layer;
    sw_error *error = swi_layer_begin_on(&layer, site, call, input);
    error = error ? error : check_interpolation(&layer, &how);
    return finish(&layer, &how, error ? error : read_factors(&layer, &how.spatial, factors, count));
}
