/* Mean squared error and cross entropy. */
#include <math.h>
#include <string.h>

#include <stridewise/elementwise.h>
#include <stridewise/layers.h>
#include <stridewise/reduce.h>

#include "layout/dense.h"
#include "ops/layer.h"
#include "ops/loss/loop_cross_entropy.h"
#include "ops/loss/loop_squared_error.h"
#include "watch/rules.h"

enum {
    INPUT,
    TARGET,
    WEIGHT
};

static sw_error *check_reduction(const swi_layer *layer, sw_loss_reduction reduction) {
    if ((unsigned)reduction <= SW_LOSS_NONE)
        return NULL;
    return SWI_FAIL(&layer->attempt, .category = SW_VALUE_ERROR, .facts = {(int)reduction},
                    .reason = "{0} is not a reduction");
}

/* ---- Mean squared error ---- */

/* Whether the operands are row-major floats of one dtype and shape, which one pass can sum. */
static bool are_matching_runs(const swi_layer *layer) {
    const swi_step *input = layer->steps[INPUT], *target = layer->steps[TARGET];
    bool match = (input->dtype == SW_FLOAT32 || input->dtype == SW_FLOAT64) &&
                 input->dtype == target->dtype && input->rank == target->rank && input->rank > 0 &&
                 input->numel > 0;
    for (int d = 0; match && d < input->rank; d++)
        match = swi_step_size(input, d) == swi_step_size(target, d);
    return match && swi_is_row_major(layer->shapes[INPUT], swi_step_strides(input).values) &&
           swi_is_row_major(layer->shapes[TARGET], swi_step_strides(target).values);
}

static sw_tensor *squared_error_of_runs(swi_layer *layer, sw_loss_reduction reduction) {
    sw_layout number;
    swi_layout_begin(&number, 0);
    layer->call.rule = SWI_RULE_COMPUTE;
    layer->call.dropped = UINT64_MAX >> (SW_MAX_DIMS - layer->steps[INPUT]->rank);
    sw_tensor *result = swi_layer_allocate(layer, &number);
    if (!swi_has_values(result))
        return result;
    int64_t count = layer->steps[INPUT]->numel;
    swi_loop loop = swi_loop_begin(count);
    double total =
        swi_squared_distance(swi_elements(&layer->held[INPUT]).data,
                             swi_elements(&layer->held[TARGET]).data, layer->dtype, count);
    swi_loop_end(loop);
    total /= reduction == SW_LOSS_MEAN ? (double)count : 1;
    swi_convert(result->storage->data, layer->dtype, &total, SW_FLOAT64, 1);
    return result;
}

static sw_tensor *squared_error(swi_layer *layer, sw_loss_reduction reduction) {
    if (reduction != SW_LOSS_NONE && are_matching_runs(layer))
        return squared_error_of_runs(layer, reduction);
    const swi_attempt *attempt = &layer->attempt;
    sw_site site = attempt->site ? *attempt->site : (sw_site){0};
    site.spelling = site.spelling ? site.spelling : layer->call.form;
    site.is_indirect = true; /* the broadcast is judged here, as that of a loss */
    if (swi_is_watched(&layer->held[INPUT]))
        swi_judge_broadcast(attempt, layer->steps[INPUT], layer->steps[TARGET], true);
    SW_AUTO sw_tensor *errors =
        sw_binary_at(&site, SW_SUB, &layer->held[INPUT], &layer->held[TARGET]);
    sw_error *error = swi_failed(errors) ? sw_error_retain(errors->error)
                                         : swi_layer_check_float(layer, errors->step->dtype);
    if (error || (error = sw_apply__at(&site, SW_SQUARE, SW_OPERANDS(SW_TENSOR(errors)))))
        return swi_tensor_failing(error);
    if (reduction == SW_LOSS_NONE)
        return sw_retain(errors);
    return (reduction == SW_LOSS_SUM ? sw_sum_at : sw_mean_at)(&site, errors, SW_NO_DIMS, false);
}

sw_tensor *sw_mse_loss_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                          sw_loss_reduction reduction) {
    swi_layer layer;
    sw_error *error = swi_layer_begin(
        &layer, site,
        (swi_call){.rule = SWI_RULE_NONE, .form = "mse_loss(...)", .verb = "find the loss of"},
        (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                              {.tensor = target, .name = "the target", .freedoms = SWI_OWN_DTYPE},
                              {0}});
    if (!error && !(error = check_reduction(&layer, reduction)))
        error = swi_layer_shape(&layer, swi_layout_paired_loss, NULL, NULL);
    return swi_layer_end(&layer, error ? NULL : squared_error(&layer, reduction), error);
}

/* ---- Cross entropy ---- */

typedef struct class_loss {
    swi_layer layer;
    const sw_class_loss_options *options;
    bool is_normalized, has_probabilities;
    int class_dim;
    int64_t classes;
    sw_layout positions;
    double divisor; /* of a mean */
    bool has_stray;
    int64_t stray; /* the first target that is not a class */
} class_loss;

static sw_error *check_class_loss(class_loss *job) {
    swi_layer *layer = &job->layer;
    sw_dtype dtype = layer->steps[TARGET]->dtype;
    job->has_probabilities = !job->is_normalized && sw_dtype_kind(dtype) == SW_NUMBER_FLOAT &&
                             layer->steps[TARGET]->rank == layer->steps[INPUT]->rank;
    sw_error *error =
        swi_layer_shape(layer, swi_layout_class_loss, &job->has_probabilities, &job->positions);
    if (error)
        return error;
    job->class_dim = layer->steps[INPUT]->rank > 1;
    job->classes = swi_step_size(layer->steps[INPUT], job->class_dim);
    const char *reason = NULL;
    if (!job->has_probabilities && dtype != SW_INT64 && dtype != SW_UINT8)
        reason =
            "a target of classes must be of int64 or uint8, not {0:dtype}: convert with long()";
    else if (job->has_probabilities && job->options->ignore_index >= 0)
        reason = "a target of probabilities has no class to ignore";
    else if (!(job->options->label_smoothing >= 0 && job->options->label_smoothing <= 1))
        reason = "label_smoothing must be from 0 to 1";
    if (reason)
        return SWI_FAIL(&layer->attempt, .reason = reason, .facts = {dtype});
    error = swi_layer_check_float(layer, layer->dtype);
    if (error || (job->has_probabilities && (error = swi_layer_check_float(layer, dtype))))
        return error;
    return check_reduction(layer, job->options->reduction);
}

/* The operand over the positions, with `strides` to hold its strides. */
static swi_operand without_classes(const class_loss *job, int operand, int64_t *strides,
                                   int64_t *class_stride) {
    swi_operand whole = swi_elements(&job->layer.held[operand]);
    for (int d = 0; d < job->positions.rank; d++)
        strides[d] = whole.strides[d + (d >= job->class_dim)];
    *class_stride = whole.strides[job->class_dim];
    return (swi_operand){whole.data, whole.dtype, strides};
}

/* Copies the target's classes to `list`, as -1 where they are ignored, and checks them. */
static void list_classes(class_loss *job, int64_t *list, int64_t count, const double *weights) {
    const sw_layout *positions = &job->positions;
    swi_copy(positions->rank, positions->shape,
             (swi_operand){(char *)list, SW_INT64, positions->strides},
             swi_elements(&job->layer.held[TARGET]));
    job->divisor = 0;
    for (int64_t i = 0; i < count && !job->has_stray; i++) {
        if (list[i] == job->options->ignore_index) {
            list[i] = -1;
        } else if (list[i] >= 0 && list[i] < job->classes) {
            job->divisor += weights ? weights[list[i]] : 1;
        } else {
            job->has_stray = true;
            job->stray = list[i];
        }
    }
}

/* Returns the loss at each of `count` positions, unless the scratch fails or a target strays. */
static double *find_losses(class_loss *job, int64_t count, swi_scratch *scratch) {
    int64_t strides[2][SW_MAX_DIMS];
    char *losses = swi_scratch_take(scratch, count, 1, SW_FLOAT64);
    char *list = swi_scratch_take(scratch, count, !job->has_probabilities, SW_INT64);
    swi_entropy task = {
        .shape = swi_shape(&job->positions),
        .classes = job->classes,
        .losses = {losses, SW_FLOAT64, job->positions.strides},
        .target = {list, SW_INT64, job->positions.strides},
        .weights = (const double *)swi_layer_rows(&job->layer, WEIGHT, SW_FLOAT64, scratch),
        .smoothing = job->options->label_smoothing,
        .is_normalized = job->is_normalized};
    if (scratch->failed || !losses)
        return NULL;
    task.scores = without_classes(job, INPUT, strides[0], &task.score_stride);
    job->divisor = job->classes ? (double)count : 0;
    if (list)
        list_classes(job, (int64_t *)list, count, task.weights);
    else
        task.target = without_classes(job, TARGET, strides[1], &task.target_stride);
    if (job->classes == 0)
        memset(losses, 0, (size_t)count * sizeof(double));
    else if (!job->has_stray)
        scratch->failed = !swi_find_entropies(&task);
    return scratch->failed || job->has_stray ? NULL : (double *)losses;
}

static bool fill(class_loss *job, const sw_tensor *result) {
    swi_scratch scratch = {0};
    int64_t count = sw_layout_numel(&job->positions);
    const double *losses = find_losses(job, count, &scratch);
    sw_loss_reduction reduction = job->options->reduction;
    double total = 0;
    for (int64_t i = 0; losses && reduction != SW_LOSS_NONE && i < count; i++)
        total += losses[i];
    if (reduction == SW_LOSS_MEAN)
        total = job->divisor == 0 ? NAN : total / job->divisor;
    if (losses || reduction != SW_LOSS_NONE)
        swi_convert(result->storage->data, result->step->dtype,
                    reduction == SW_LOSS_NONE ? losses : &total, SW_FLOAT64, result->step->numel);
    return swi_scratch_free(&scratch);
}

static sw_tensor *compute_class_loss(class_loss *job) {
    swi_layer *layer = &job->layer;
    bool keeps_positions = job->options->reduction == SW_LOSS_NONE;
    sw_layout number;
    swi_layout_begin(&number, 0);
    layer->call.dropped = keeps_positions ? (uint64_t)1 << job->class_dim
                                          : UINT64_MAX >> (SW_MAX_DIMS - layer->steps[INPUT]->rank);
    if (job->has_probabilities)
        sw_promote_types(layer->dtype, layer->steps[TARGET]->dtype, &layer->dtype);
    sw_tensor *result = swi_layer_allocate(layer, keeps_positions ? &job->positions : &number);
    if (!swi_has_values(result))
        return result;
    swi_loop loop = swi_loop_begin(layer->steps[INPUT]->numel);
    bool is_done = fill(job, result);
    swi_loop_end(loop);
    if (!job->has_stray)
        return swi_unless_out_of_memory(result, is_done);
    sw_release(result);
    return swi_tensor_failing(
        SWI_FAIL(&layer->attempt, SW_INDEX_ERROR, SW_SIZE_MISMATCH, SW_FAULT_SIZE, {job->class_dim},
                 "the target names class {0}, but dim {1} has scores for only {2}, counted from 0",
                 {job->stray, job->class_dim, job->classes}));
}

static sw_tensor *find_class_loss(const sw_site *site, bool is_normalized, const sw_tensor *input,
                                  const sw_tensor *target, const sw_class_loss_options *options) {
    static const sw_class_loss_options defaults = SW_CLASS_LOSS_DEFAULTS;
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = is_normalized ? "nll_loss(...)" : "cross_entropy(...)",
                     .verb = "find the loss of"};
    swi_attempt attempt = swi_attempt_on(site, &call, input);
    class_loss job = {.options = options ? options : &defaults, .is_normalized = is_normalized};
    sw_error *error = swi_check_struct_size(&attempt, job.options->struct_size, sizeof *options,
                                            "SW_CLASS_LOSS_DEFAULTS");
    if (error)
        return swi_tensor_failing(error);
    error = swi_layer_begin(&job.layer, site, call,
                            (swi_layer_operand[]){{.tensor = input, .name = "the input"},
                                                  {target, "the target", SWI_OWN_DTYPE},
                                                  {job.options->weight, "its weight", SWI_OPTIONAL},
                                                  {0}});
    if (!error)
        error = check_class_loss(&job);
    return swi_layer_end(&job.layer, error ? NULL : compute_class_loss(&job), error);
}

sw_tensor *sw_cross_entropy_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                               const sw_class_loss_options *options) {
    return find_class_loss(site, false, input, target, options);
}

sw_tensor *sw_nll_loss_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                          const sw_class_loss_options *options) {
    return find_class_loss(site, true, input, target, options);
}
