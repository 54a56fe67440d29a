/* Batch norm with given statistics: a scale and a shift for each channel. */
#include <math.h>
#include <stdalign.h>

#include "base/memory.h"
#include "base/pool.h"
#include "loop/staging.h"
#include "loop/walk.h"
#include "ops/spatial/spatial.h"

enum {
    INPUT,
    MEAN,
    VARIANCE,
    WEIGHT,
    BIAS
};

/* The operands of the walk. */
enum {
    TO,
    FROM,
    SCALE,
    SHIFT
};

enum {
    BATCH = 512,
    ELEMENTS_PER_THREAD = 32768
};

typedef struct rescaling {
    swi_walk walk;
    sw_dtype dtype, working_dtype;
    swi_rescaling *kernel;
} rescaling;

static void rescale_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const rescaling *job = context;
    const int64_t *steps = job->walk.axes[0].strides;
    bool vary = steps[SCALE] != 0;
    if (job->dtype == job->working_dtype && steps[FROM] == steps[TO]) {
        job->kernel(data[TO], data[FROM], data[SCALE], data[SHIFT], count, vary);
        return;
    }
    alignas(64) double batch[BATCH];
    for (int64_t done = 0; done < count; done += BATCH) {
        int64_t part = swi_min(BATCH, count - done), along = done * steps[SCALE];
        swi_load_run(batch, job->working_dtype, job->working_dtype,
                     (swi_strided_run){.data = data[FROM] + done * steps[FROM],
                                       .dtype = job->dtype,
                                       .step = steps[FROM],
                                       .count = part});
        job->kernel(batch, batch, data[SCALE] + along, data[SHIFT] + along, part, vary);
        swi_store_run((swi_strided_run){.data = data[TO] + done * steps[TO],
                                        .dtype = job->dtype,
                                        .step = steps[TO],
                                        .count = part},
                      batch, job->working_dtype);
    }
}

static void rescale_range(void *context, int64_t begin, int64_t end) {
    swi_visit_runs(&((rescaling *)context)->walk, begin, end, rescale_run, context);
}

/* Reads a vector into `values`, which get `absent` if there is none. */
static void load(const swi_layer *layer, int operand, double absent, double *values,
                 int64_t count) {
    int64_t unit = 1, none = 0;
    swi_copy(1, &count, (swi_operand){(char *)values, SW_FLOAT64, &unit},
             layer->steps[operand] ? swi_elements(&layer->held[operand])
                                   : (swi_operand){(char *)&absent, SW_FLOAT64, &none});
}

/* `room` holds four vectors of doubles. It is left with the scales and then the shifts, in `dtype`.
 */
static void fold_statistics(const swi_layer *layer, double eps, sw_dtype dtype, double *room,
                            int64_t channels) {
    double *mean = room, *variance = room + channels;
    double *scale = room + 2 * channels, *shift = room + 3 * channels;
    load(layer, MEAN, 0, mean, channels);
    load(layer, VARIANCE, 1, variance, channels);
    load(layer, WEIGHT, 1, scale, channels);
    load(layer, BIAS, 0, shift, channels);
    for (int64_t c = 0; c < channels; c++) {
        scale[c] /= sqrt(variance[c] + eps);
        shift[c] -= mean[c] * scale[c];
    }
    swi_convert(room, dtype, scale, SW_FLOAT64, 2 * channels);
}

static sw_tensor *compute(const swi_layer *layer, double eps, const sw_layout *out) {
    sw_tensor *result = swi_layer_allocate(layer, out);
    if (!swi_has_values(result))
        return result;
    int64_t channels = out->shape[1], strides[SW_MAX_DIMS] = {0, 1};
    char *room = swi_allocate_zeroed((size_t)channels, 4 * sizeof(double));
    if (!room)
        return swi_unless_out_of_memory(result, false);
    sw_dtype dtype = swi_compute_dtype(layer->dtype);
    rescaling job = {.dtype = layer->dtype,
                     .working_dtype = dtype,
                     .kernel = swi_spatial_kernels_for(dtype)->rescale};
    fold_statistics(layer, eps, dtype, (double *)room, channels);
    swi_operand operands[] = {swi_elements(result),
                              swi_elements(&layer->held[INPUT]),
                              {room, dtype, strides},
                              {room + channels * swi_dtypes[dtype].size, dtype, strides}};
    swi_plan_walk(&job.walk, out->rank, out->shape, 4, operands, TO);
    swi_loop loop = swi_loop_begin(job.walk.count);
    swi_parallel_for(job.walk.count, ELEMENTS_PER_THREAD, rescale_range, &job);
    swi_loop_end(loop);
    swi_free(room);
    return result;
}

static sw_error *check_dtypes(const swi_layer *layer) {
    sw_dtype dtype = layer->steps[MEAN]->dtype;
    if (dtype != swi_compute_dtype(layer->dtype))
        dtype = layer->dtype;
    for (int k = MEAN; k <= BIAS; k++)
        if (layer->steps[k] && layer->steps[k]->dtype != dtype)
            return SWI_FAIL(&layer->attempt, .facts = {dtype, layer->steps[k]->dtype},
                            .reason = "its statistics, weight and bias must all be of {0:dtype}, "
                                      "and one is of {1:dtype}: convert it with to()");
    return NULL;
}

static sw_error *plan(swi_layer *layer, double eps, sw_layout *out) {
    if (!(eps >= 0))
        return SWI_FAIL(&layer->attempt, .category = SW_VALUE_ERROR,
                        .reason = "eps must be at least 0");
    swi_spatial spatial = {
        .rule = swi_layout_batch_norm, .dims = 2, .channels = layer->steps[MEAN]->numel};
    sw_error *error = NULL;
    for (int k = MEAN; k <= BIAS && !error; k++)
        error = swi_check_per_channel(layer, k, (swi_side){MEAN, 0}, spatial.channels);
    error = error ? error : swi_spatial_plan(layer, &spatial, out);
    error = error ? error : swi_layer_check_float(layer, layer->dtype);
    return error ? error : check_dtypes(layer);
}

sw_tensor *sw_batch_norm_at(const sw_site *site, const sw_tensor *input, const sw_tensor *mean,
                            const sw_tensor *variance, const sw_tensor *weight,
                            const sw_tensor *bias, double eps) {
    swi_layer layer;
    sw_layout out;
    sw_error *error = swi_layer_begin(
        &layer, site,
        (swi_call){.rule = SWI_RULE_COMPUTE, .form = "batch_norm(input, ...)", .verb = "normalise"},
        (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                              {mean, "its mean", SWI_OWN_DTYPE},
                              {variance, "its variance", SWI_OWN_DTYPE},
                              {weight, "its weight", SWI_OWN_DTYPE | SWI_OPTIONAL},
                              {bias, "its bias", SWI_OWN_DTYPE | SWI_OPTIONAL},
                              {0}});
    error = error ? error : plan(&layer, eps, &out);
    return swi_layer_end(&layer, error ? NULL : compute(&layer, eps, &out), error);
}
