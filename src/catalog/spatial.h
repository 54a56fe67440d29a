/* The adapters of spatial.def. */
#ifndef SWI_CATALOG_SPATIAL_H
#define SWI_CATALOG_SPATIAL_H

#include "catalog/adapters.h"

typedef sw_tensor *convolution_function(const sw_site *site, const sw_tensor *input,
                                        const sw_tensor *weight, const sw_tensor *bias,
                                        sw_dims stride, sw_dims padding, sw_dims dilation,
                                        int64_t groups);

/* A convolution whose padding is given by name. */
static inline sw_tensor *convolve(const swi_context *context, const char *op,
                                  convolution_function *function, const sw_tensor *input,
                                  const sw_tensor *weight, const sw_tensor *bias, sw_dims stride,
                                  const char *padding, sw_dims dilation, int64_t groups) {
    static const int64_t amounts[] = {0, SW_SAME_PADDING};
    swi_choices paddings = {
        .op = op, .parameter = "padding", .category = SW_RUNTIME_ERROR, .names = {"valid", "same"}};
    int choice;
    sw_error *error = swi_choose(context, &paddings, padding, &choice);
    return error ? swi_unless_error(error, NULL)
                 : function(&context->site, input, weight, bias, stride, SW_DIMS(amounts[choice]),
                            dilation, groups);
}

static inline sw_tensor *adaptive_avg_pool2d(const swi_context *context, const sw_tensor *input,
                                             const swi_value *size) {
    bool is_pair = swi_is_sequence(size) && size->count == 2;
    int64_t sizes[] = {SW_OMITTED, SW_OMITTED};
    for (int i = 0; i < 2; i++) {
        const swi_value *item = is_pair ? &size->items[i] : size;
        if (!swi_value_integer(item, &sizes[i]) && !(is_pair && item->type == SWI_VALUE_NONE))
            return SWI_REFUSED(context, swi_is_sequence(item) ? SW_RUNTIME_ERROR : SW_TYPE_ERROR,
                               "adaptive_avg_pool2d",
                               "output_size must be an integer, or a pair of integers or None");
    }
    return sw_adaptive_avg_pool2d_at(&context->site, input, sw_dims_of(sizes, 2));
}

static inline sw_tensor *batch_norm(const swi_context *context, const sw_tensor *input,
                                    const sw_tensor *mean, const sw_tensor *variance,
                                    const sw_tensor *weight, const sw_tensor *bias,
                                    bool is_training, double eps) {
    if (!is_training && (!mean || !variance))
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "batch_norm",
                           "batch_norm() needs running_mean and running_var");
    if (!is_training)
        return sw_batch_norm_at(&context->site, input, mean, variance, weight, bias, eps);
    int64_t channels = sw_dim(input) > 1 ? sw_shape(input).values[1] : 0;
    if (channels && sw_numel(input) == channels)
        return SWI_REFUSED(context, SW_VALUE_ERROR, "batch_norm",
                           "batch_norm() needs more than one value for each channel in "
                           "training: use a larger batch, or call eval() on the model");
    if (sw_tensor_device(input) != SW_META)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "batch_norm",
                           "batch_norm() with training=True is not supported on real data: "
                           "call eval() on the model, so that it uses running statistics");
    /* A meta tensor has no statistics to gather, so any vector of the right size stands in. */
    SW_AUTO sw_tensor *blank = sw_empty_at(&context->site, SW_DIMS(channels),
                                           sw_tensor_dtype(input), SW_META, SW_CONTIGUOUS_FORMAT);
    const sw_tensor *stand_in = weight ? weight : blank;
    return sw_batch_norm_at(&context->site, input, mean ? mean : stand_in,
                            variance ? variance : stand_in, weight, bias, eps);
}

static inline sw_tensor *pad_in_mode(const swi_context *context, const sw_tensor *input,
                                     sw_dims amounts, const char *mode_name, sw_scalar value) {
    static const swi_choices modes = {.op = "pad",
                                      .parameter = "mode",
                                      .category = SW_RUNTIME_ERROR,
                                      .names = {"constant", "reflect", "replicate", "circular"}};
    int mode;
    sw_error *error = swi_choose(context, &modes, mode_name, &mode);
    return error ? swi_unless_error(error, NULL)
                 : sw_pad_at(&context->site, input, amounts, (sw_pad_mode)mode, value);
}

/* The arguments of interpolate(). Those that were left out are NULL. */
typedef struct resampling {
    const sw_dims *size;
    const swi_reals *scale_factor;
    const char *mode;
    const bool *align_corners;
    bool recomputes, antialias;
} resampling;

enum {
    AREA_MODE = SW_INTERPOLATE_BICUBIC + 1
};

/* Says which arguments contradict each other, or returns NULL. */
static inline const char *find_contradiction(const resampling *how, int mode) {
    if (!how->size == !how->scale_factor)
        return "interpolate() takes either size or scale_factor";
    if (how->size && how->recomputes)
        return "recompute_scale_factor means nothing with a size";
    if (how->align_corners && (mode <= SW_INTERPOLATE_NEAREST_EXACT || mode == AREA_MODE))
        return "align_corners is only for the linear, bilinear and bicubic modes";
    return NULL;
}

/* Resamples to `size`, or by the scale factors if that is NULL. */
static inline sw_tensor *resample(const sw_site *site, const sw_tensor *input, const sw_dims *size,
                                  const resampling *how, int mode) {
    bool aligns = how->align_corners && *how->align_corners;
    if (size)
        return sw_interpolate_at(site, input, *size, (sw_interpolation)mode, aligns,
                                 how->antialias);
    return sw_interpolate_by_at(site, input, how->scale_factor->values, how->scale_factor->count,
                                (sw_interpolation)mode, aligns, how->antialias);
}

static inline sw_tensor *interpolate(const swi_context *context, const sw_tensor *input,
                                     const resampling *how) {
    static const swi_choices modes = {
        .op = "interpolate",
        .parameter = "mode",
        .category = SW_RUNTIME_ERROR,
        .names = {"nearest", "nearest-exact", "linear", "bilinear", "bicubic", "area"}};
    const sw_site *site = &context->site;
    int mode;
    sw_error *error = swi_choose(context, &modes, how->mode, &mode);
    if (error)
        return swi_unless_error(error, NULL);
    const char *contradiction = find_contradiction(how, mode);
    if (contradiction)
        return SWI_REFUSED(context, SW_VALUE_ERROR, "interpolate", "%s", contradiction);
    if (mode != AREA_MODE && !how->recomputes)
        return resample(site, input, how->size, how, mode);
    /* Averaging by area, and recomputing the factors, both start from the size of the result. A dry
     * run finds that size. */
    SW_AUTO sw_tensor *meta = sw_to_copy_at(site, input, SW_FLOAT32, SW_META, SW_PRESERVE_FORMAT);
    SW_AUTO sw_tensor *dry =
        resample(site, meta, how->size, how, mode == AREA_MODE ? SW_INTERPOLATE_NEAREST : mode);
    if (sw_failed(dry))
        return sw_retain(dry);
    sw_dims size = sw_dims_of(sw_shape(dry).values + 2, sw_shape(dry).count - 2);
    if (mode != AREA_MODE)
        return resample(site, input, &size, how, mode);
    return size.count == 1 ? sw_adaptive_avg_pool1d_at(site, input, size)
                           : sw_adaptive_avg_pool2d_at(site, input, size);
}

#endif
