/* Interpolation, to given sizes or by scale factors. */
#include <math.h>

#include "ops/resample/resample.h"

typedef struct resizing {
    swi_interpolation method;
    bool has_factors;
    const int64_t *given_sizes; /* One of these two lists holds `count` numbers. */
    const double *given_factors;
    size_t count;
    int dims;
    double factors[2]; /* The rule sets these. They are 0 if sizes are given. */
} resizing;

static bool only_picks(sw_interpolation mode) {
    return (unsigned)mode <= SW_INTERPOLATE_NEAREST_EXACT;
}

static bool check_method(swi_job *job, const swi_interpolation *method) {
    const char *reason = NULL;
    if ((unsigned)method->mode > SW_INTERPOLATE_BICUBIC)
        reason = "{0} is not a mode of interpolation";
    else if (method->align_corners && only_picks(method->mode))
        reason = "align_corners is only for the linear, bilinear and bicubic modes";
    else if (method->antialias && method->mode < SW_INTERPOLATE_BILINEAR)
        reason = "antialias is only for the bilinear and bicubic modes";
    return !reason || SWI_REFUSE_JOB(job, .category = SW_VALUE_ERROR, .reason = reason,
                                     .facts = {(int)method->mode});
}

static bool read_factors(swi_job *job, resizing *how) {
    if (!how->given_factors)
        return swi_passes(job, swi_explain_null(&job->attempt, "list of factors"));
    if (how->count != 1 && how->count != (size_t)how->dims)
        return SWI_REFUSE_JOB(job, .category = SW_VALUE_ERROR,
                              .facts = {(int64_t)how->count, how->dims},
                              .reason = "there are {0} scale factors for {1 spatial dim}");
    for (int i = 0; i < how->dims; i++) {
        double factor = how->factors[2 - how->dims + i] =
            how->given_factors[how->count > 1 ? i : 0];
        if (!(factor > 0) || isinf(factor))
            return SWI_REFUSE_JOB(job, .reason = "a scale factor must be finite and above 0");
    }
    return true;
}

static bool scale_size(swi_job *job, int dim, double factor, int64_t *scaled) {
    int64_t size = swi_size_of(job, 0, dim);
    double product = (double)size * factor;
    if (product >= 0x1p63)
        return swi_refuse_overflow(&job->refusal.why);
    *scaled = (int64_t)product;
    return *scaled > 0 || SWI_REFUSE_DIM(job, 0, dim, .facts = {dim, size},
                                         .reason = "expects a size in dim {0} that its scale "
                                                   "factor leaves something of, and gets {1}");
}

/* Where a scale factor keeps or doubles a size after rounding, PyTorch's nearest mode takes it for
 * exactly 1 or 2, but only in its kernel for small images and for those of many adjacent channels.
 */
static void round_factors(resizing *how, const sw_layout *images, const int64_t sizes[2]) {
    const int64_t small_sides = 128, few_channels = 3;
    bool has_wide_pixels = images->shape[SWI_CHANNEL] > few_channels &&
                           sw_layout_is_contiguous(images, SW_CHANNELS_LAST);
    if (how->method.mode != SW_INTERPOLATE_NEAREST || how->factors[0] == 0 ||
        (sizes[0] > small_sides - sizes[1] && !has_wide_pixels))
        return;
    for (int i = 0; i < 2; i++) {
        int64_t size = images->shape[SWI_ROW + i], growth = sizes[i] - size;
        if (growth == 0 || growth == size)
            how->factors[i] = growth ? 2 : 1;
    }
}

static bool plan(swi_job *job, swi_result_plan *out) {
    resizing *how = job->settings;
    int dims = how->dims, rank = swi_rank(job, 0);
    int64_t sizes[] = {1, 1};
    if (!check_method(job, &how->method) ||
        !(how->has_factors
              ? read_factors(job, how)
              : swi_read_sizes(job, sw_dims_of(how->given_sizes, how->count), dims, sizes)))
        return false;
    if (rank != dims + 2)
        return SWI_REFUSE_DIM(job, 0, SWI_RANK, .facts = {rank},
                              .category = how->count > 1 ? SW_VALUE_ERROR : SW_RUNTIME_ERROR,
                              .reason = dims == 1 ? "expects (N, C, L) and gets {0 dim}"
                                                  : "expects (N, C, H, W) and gets {0 dim}");
    sw_layout images;
    if (!swi_check_images(job, dims, &images))
        return false;
    for (int i = 2 - dims; i < 2; i++) {
        if (how->has_factors && !scale_size(job, rank - 2 + i, how->factors[i], &sizes[i]))
            return false;
        if (sizes[i] < 1)
            return SWI_REFUSE_JOB(job, .reason = "a size must be at least 1, not {0}",
                                  .facts = {sizes[i]});
    }
    round_factors(how, &images, sizes);
    return swi_lay_out_resampled(job, dims, &images, sizes, dims == 2, out) &&
           swi_can_resample(job, out->dtype, only_picks(how->method.mode));
}

static bool run(swi_job *job, const swi_operand *out) {
    const resizing *how = job->settings;
    swi_images from = swi_operand_images(job, 0, how->dims),
               to = swi_result_images(job, out, how->dims);
    swi_resampler axes[2];
    for (int i = 0; i < 2; i++)
        axes[i] = swi_interpolating_resampler(from.shape[SWI_ROW + i], to.shape[SWI_ROW + i],
                                              how->factors[i], &how->method);
    return swi_resample_images(&to, &from, axes);
}

static void guess(swi_search search) {
    swi_guess_images(&search, ((const resizing *)swi_job_of(search)->settings)->dims, &(int){0});
}

static const swi_op interpolate_op = {.form = "interpolate(input%k)",
                                      .verb = "resize",
                                      .settings_size = sizeof(resizing),
                                      .plan = plan,
                                      .run = run,
                                      .guess = guess};

/* The nearest modes take their number of spatial dims from `count` sizes or factors, if there are
 * two, and else from the input. */
static resizing resizing_of(const sw_tensor *input, size_t count, sw_interpolation mode,
                            bool align_corners, bool antialias) {
    bool is_signal =
        only_picks(mode) ? count < 2 && sw_dim(input) < 4 : mode == SW_INTERPOLATE_LINEAR;
    return (resizing){.method = {.mode = mode,
                                 .align_corners = align_corners,
                                 .antialias = antialias,
                                 .dtype = sw_tensor_dtype(input)},
                      .count = count,
                      .dims = is_signal ? 1 : 2};
}

sw_tensor *sw_interpolate_at(const sw_site *site, const sw_tensor *input, sw_dims size,
                             sw_interpolation mode, bool align_corners, bool antialias) {
    swi_keywords keywords = {0};
    swi_add_keyword(&keywords, "size", size, SW_OMITTED);
    swi_add_flag(&keywords, "...", mode != SW_INTERPOLATE_NEAREST);
    swi_call call = swi_keyword_call(&interpolate_op, &keywords);
    resizing how = resizing_of(input, size.count, mode, align_corners, antialias);
    how.given_sizes = size.values;
    return swi_make(site, &call, SW_TENSORS(input), &how);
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
    swi_call call = {.op = &interpolate_op,
                     .form = forms[shown],
                     .extra = written,
                     .extra_size = shown * sizeof *written};
    resizing how = resizing_of(input, count, mode, align_corners, antialias);
    how.has_factors = true;
    how.given_factors = factors;
    return swi_make(site, &call, SW_TENSORS(input), &how);
}
