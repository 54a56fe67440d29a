#include "catalog/spatial.h"

#include "catalog/bind.h"

bool swi_name_padding(const swi_context *context, const char *op, const swi_argument *name,
                      int64_t *padding, swi_result *out) {
    int is_same;
    if (!swi_choose(context,
                    &(swi_choices){.op = op,
                                   .parameter = "padding",
                                   .category = SW_RUNTIME_ERROR,
                                   .choices = {"valid", "same"}},
                    name, &is_same, out))
        return false;
    *padding = is_same ? SW_SAME_PADDING : 0;
    return true;
}

void swi_adaptive_avg_pool2d(const swi_context *context, const sw_tensor *input,
                             const swi_value *size, swi_result *out) {
    bool is_pair = swi_is_sequence(size) && size->count == 2;
    int64_t sizes[] = {SW_OMITTED, SW_OMITTED};
    for (int i = 0; i < 2; i++) {
        const swi_value *item = is_pair ? &size->items[i] : size;
        if (!swi_value_integer(item, &sizes[i]) && !(is_pair && item->type == SWI_VALUE_NONE)) {
            out->error =
                swi_complain(context, swi_is_sequence(item) ? SW_RUNTIME_ERROR : SW_TYPE_ERROR,
                             "adaptive_avg_pool2d",
                             "output_size must be an integer, or a pair of integers or None");
            return;
        }
    }
    out->tensor = sw_adaptive_avg_pool2d_at(&context->site, input, sw_dims_of(sizes, 2));
}

/* A meta tensor has no statistics to gather, so any vector of the right size stands in for them. */
static void train_batch_norm(const swi_context *context, const swi_argument *a, swi_result *out) {
    const sw_tensor *input = a[0].tensor;
    int64_t channels = sw_dim(input) > 1 ? sw_shape(input).values[1] : 0;
    if (channels && sw_numel(input) == channels) {
        out->error = swi_complain(context, SW_VALUE_ERROR, "batch_norm",
                                  "batch_norm() needs more than one value for each channel in "
                                  "training: use a larger batch, or call eval() on the model");
    } else if (sw_tensor_device(input) != SW_META) {
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "batch_norm",
                                  "batch_norm() with training=True is not supported on real data: "
                                  "call eval() on the model, so that it uses running statistics");
    } else {
        SW_AUTO sw_tensor *blank =
            sw_empty_at(&context->site, sw_dims_of(&channels, 1), sw_tensor_dtype(input), SW_META,
                        SW_CONTIGUOUS_FORMAT);
        const sw_tensor *stand_in = swi_tensor_or(&a[3], blank);
        out->tensor = sw_batch_norm_at(&context->site, input, swi_tensor_or(&a[1], stand_in),
                                       swi_tensor_or(&a[2], stand_in), swi_tensor_or(&a[3], NULL),
                                       swi_tensor_or(&a[4], NULL), a[7].real);
    }
}

void swi_batch_norm(const swi_context *context, const swi_argument *a, swi_result *out) {
    if (a[5].integer)
        train_batch_norm(context, a, out);
    else if (!a[1].given || !a[2].given)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "batch_norm",
                                  "batch_norm() needs running_mean and running_var");
    else
        out->tensor =
            sw_batch_norm_at(&context->site, a[0].tensor, a[1].tensor, a[2].tensor,
                             swi_tensor_or(&a[3], NULL), swi_tensor_or(&a[4], NULL), a[7].real);
}

void swi_pad(const swi_context *context, const swi_argument *a, swi_result *out) {
    static const swi_choices modes = {.op = "pad",
                                      .parameter = "mode",
                                      .category = SW_RUNTIME_ERROR,
                                      .choices = {"constant", "reflect", "replicate", "circular"}};
    int mode;
    if (swi_choose(context, &modes, &a[2], &mode, out))
        out->tensor = sw_pad_at(&context->site, a[0].tensor, a[1].list, (sw_pad_mode)mode,
                                a[3].given ? a[3].number : sw_scalar_int(0));
}

enum {
    AREA = SW_INTERPOLATE_BICUBIC + 1
};

static const char *misuse_of_interpolate(const swi_argument *a, int mode) {
    if (a[1].given == a[2].given)
        return "interpolate() takes either size or scale_factor";
    if (a[1].given && a[5].integer)
        return "recompute_scale_factor means nothing with a size";
    if (a[4].given && (mode <= SW_INTERPOLATE_NEAREST_EXACT || mode == AREA))
        return "align_corners is only for the linear, bilinear and bicubic modes";
    return NULL;
}

static sw_tensor *resize(const sw_site *site, const swi_argument *a, const sw_tensor *input,
                         int mode) {
    if (a[1].given)
        return sw_interpolate_at(site, input, a[1].list, (sw_interpolation)mode, a[4].integer,
                                 a[6].integer);
    return sw_interpolate_by_at(site, input, a[2].reals.values, a[2].reals.count,
                                (sw_interpolation)mode, a[4].integer, a[6].integer);
}

/* Averaging by area, and recomputing the factors, both start from the size of the result. A dry run
 * finds that. */
static sw_tensor *resize_by_size(const sw_site *site, const swi_argument *a, int mode) {
    const sw_tensor *input = a[0].tensor;
    SW_AUTO sw_tensor *meta = sw_to_copy_at(site, input, SW_FLOAT32, SW_META, SW_PRESERVE_FORMAT);
    SW_AUTO sw_tensor *dry = resize(site, a, meta, mode == AREA ? SW_INTERPOLATE_NEAREST : mode);
    if (sw_failed(dry))
        return sw_retain(dry);
    sw_dims size = sw_dims_of(sw_shape(dry).values + 2, sw_shape(dry).count - 2);
    if (mode != AREA)
        return sw_interpolate_at(site, input, size, (sw_interpolation)mode, a[4].integer,
                                 a[6].integer);
    return (size.count == 1 ? sw_adaptive_avg_pool1d_at : sw_adaptive_avg_pool2d_at)(site, input,
                                                                                     size);
}

void swi_interpolate(const swi_context *context, const swi_argument *a, swi_result *out) {
    static const swi_choices modes = {
        .op = "interpolate",
        .parameter = "mode",
        .category = SW_RUNTIME_ERROR,
        .choices = {"nearest", "nearest-exact", "linear", "bilinear", "bicubic", "area"}};
    int mode;
    if (!swi_choose(context, &modes, &a[3], &mode, out))
        return;
    const char *misuse = misuse_of_interpolate(a, mode);
    if (misuse)
        out->error = swi_complain(context, SW_VALUE_ERROR, "interpolate", "%s", misuse);
    else if (mode == AREA || a[5].integer)
        out->tensor = resize_by_size(&context->site, a, mode);
    else
        out->tensor = resize(&context->site, a, a[0].tensor, mode);
}
