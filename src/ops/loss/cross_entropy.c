/* cross_entropy and nll_loss. A position is an index into all dims but that of the classes. */
#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/struct_size.h"
#include "explain/shape_rules.h"
#include "ops/loss/loop.h"
#include "ops/loss/loss.h"

enum {
    INPUT,
    TARGET,
    WEIGHT
};

typedef struct class_loss {
    sw_class_loss_options options;
    bool is_normalized;     /* The scores are logarithms of probabilities, as for nll_loss. */
    bool has_probabilities; /* The rule sets the rest. The target is not of class numbers. */
    int class_dim;
    int64_t classes;
    sw_layout positions;
} class_loss;

/* ---- The rule ---- */

/* PyTorch raises a ValueError for the batch, and looks at that first. */
static bool check_batch(swi_job *job) {
    if (swi_rank(job, TARGET) == 0 ||
        (swi_rank(job, INPUT) > 1
             ? swi_match(job, (swi_side){INPUT, 0}, (swi_side){TARGET, 0},
                         "expects scores for a batch of {0}, as the target has, and gets {1}")
             : swi_expect(job, (swi_side){TARGET, 0}, SWI_NO_SIDE, 1,
                          "expects {0 target} for one row of scores and gets {1}")))
        return true;
    job->refusal.why.category = SW_VALUE_ERROR;
    return false;
}

static bool refuse_positions(swi_job *job) {
    swi_shape_rules rules = {
        .operands = {{.step = job->steps[TARGET], .name = "the target", .axes = "batch ..."},
                     {.step = job->steps[INPUT],
                      .name = "the input",
                      .axes = "batch class ...",
                      .kind = SW_SIZE_MISMATCH}}};
    return swi_refuse_misfit(job, &rules);
}

static bool check_class_numbers(swi_job *job, int rank) {
    if (!check_batch(job))
        return false;
    if (rank == 1 && swi_rank(job, TARGET) == 1)
        return true;
    int target_rank = swi_rank(job, TARGET);
    if ((target_rank == 0 || target_rank >= rank) &&
        !swi_expect(job, (swi_side){TARGET, SWI_RANK}, (swi_side){INPUT, SWI_RANK}, rank - 1,
                    "expects a target of {0 dim}, with none for the classes, and gets {1}"))
        return false;
    bool fits = target_rank == rank - 1;
    for (int d = 2; fits && d < rank; d++)
        fits = swi_size_of(job, INPUT, d) == swi_size_of(job, TARGET, d - 1);
    return fits || refuse_positions(job);
}

/* A target of floats that has the scores' rank was meant to have their shape. */
static bool check_probabilities(swi_job *job, int rank) {
    bool fits = rank == 1 || check_batch(job);
    for (int d = 0; fits && d < rank; d++)
        fits = swi_matches_target(job, d, d);
    return fits;
}

static bool check_arguments(swi_job *job, const class_loss *loss) {
    sw_dtype dtype = job->steps[TARGET]->dtype;
    const char *reason = NULL;
    if (!loss->has_probabilities && dtype != SW_INT64 && dtype != SW_UINT8)
        return swi_refuse_dtype(job, TARGET,
                                "a target of classes must be of int64 or uint8, not {0:dtype}");
    if (loss->has_probabilities && loss->options.ignore_index >= 0)
        reason = "a target of probabilities has no class to ignore";
    else if (!(loss->options.label_smoothing >= 0 && loss->options.label_smoothing <= 1))
        reason = "label_smoothing must be from 0 to 1";
    if (reason)
        return SWI_REFUSE_JOB(job, .reason = reason);
    return swi_is_float(job, job->steps[INPUT]->dtype) &&
           (!loss->has_probabilities || swi_is_float(job, dtype)) &&
           swi_is_reduction(job, loss->options.reduction);
}

/* A target with one entry in the place of several classes was meant to hold their numbers. */
static bool is_column_of_labels(const swi_job *job) {
    return swi_rank(job, INPUT) > 1 && swi_size_of(job, TARGET, 1) == 1 &&
           swi_size_of(job, INPUT, 1) > 1;
}

static bool plan(swi_job *job, swi_result_plan *out) {
    class_loss *loss = job->settings;
    const swi_step *target = job->steps[TARGET];
    int rank = swi_rank(job, INPUT);
    loss->has_probabilities = !loss->is_normalized &&
                              sw_dtype_kind(target->dtype) == SW_NUMBER_FLOAT &&
                              target->rank == rank && !is_column_of_labels(job);
    loss->class_dim = rank > 1 ? 1 : 0;
    if (!swi_has_dims(job, INPUT, 1) ||
        !(loss->has_probabilities ? check_probabilities : check_class_numbers)(job, rank))
        return false;
    if (job->steps[WEIGHT] &&
        !(swi_has_rank(job, WEIGHT, 1, "expects a weight of {0 dim} and gets {1}") &&
          swi_match(job, (swi_side){INPUT, loss->class_dim}, (swi_side){WEIGHT, 0},
                    "expects as many classes as weights, {0}, and gets {1}")))
        return false;
    int64_t shape[SW_MAX_DIMS];
    for (int d = 0; d < rank - 1; d++)
        shape[d] = swi_size_of(job, INPUT, d < loss->class_dim ? d : d + 1);
    if (!sw_layout_dense(sw_dims_of(shape, (size_t)rank - 1), SW_CONTIGUOUS_FORMAT,
                         &loss->positions, &job->refusal.why) ||
        !check_arguments(job, loss))
        return false;
    assert(loss->class_dim >= 0);
    loss->classes = swi_size_of(job, INPUT, loss->class_dim);
    bool keeps_positions = loss->options.reduction == SW_LOSS_NONE;
    if (keeps_positions)
        swi_layout_copy(&out->layout, &loss->positions);
    out->dropped = keeps_positions ? swi_bit(loss->class_dim) : swi_first_bits(rank);
    if (loss->has_probabilities)
        sw_promote_types(out->dtype, target->dtype, &out->dtype);
    job->work = job->steps[INPUT]->numel;
    return true;
}

/* ---- The loop ---- */

/* Returns the operand without its dim of classes, and fills in `strides`. */
static swi_operand without_classes(const swi_job *job, int operand, int64_t *strides,
                                   int64_t *class_stride) {
    const class_loss *loss = job->settings;
    swi_operand whole = swi_elements(job, operand);
    for (int d = 0; d < loss->positions.rank; d++)
        strides[d] = whole.strides[d < loss->class_dim ? d : d + 1];
    *class_stride = whole.strides[loss->class_dim];
    return (swi_operand){whole.data, whole.dtype, strides};
}

/* Copies the target's classes to the task's list, as -1 where they are ignored, and checks them. It
 * gives their total weight, which is the divisor of a mean. */
static bool list_classes(swi_job *job, const swi_cross_entropy *task, int64_t count,
                         double *divisor) {
    const class_loss *loss = job->settings;
    int64_t *list = (int64_t *)task->target.data;
    swi_copy(loss->positions.rank, loss->positions.shape, task->target, swi_elements(job, TARGET));
    *divisor = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i % SWI_STRETCH == 0 && swi_is_abandoned())
            return false;
        if (list[i] == loss->options.ignore_index)
            list[i] = -1;
        else if (list[i] >= 0 && list[i] < loss->classes)
            *divisor += task->weights ? task->weights[list[i]] : 1;
        else
            return SWI_REFUSE_JOB(job, .category = SW_INDEX_ERROR, .kind = SW_INDEX_OUT_OF_RANGE,
                                  .reason = "a class is out of range");
    }
    return true;
}

/* Finds the loss at each of `count` positions, of which there is at least one. */
static bool find_losses(swi_job *job, double *losses, int64_t count, double *divisor) {
    const class_loss *loss = job->settings;
    int64_t strides[2][SW_MAX_DIMS];
    char *list =
        loss->has_probabilities ? NULL : swi_scratch_take(&job->scratch, count, 1, SW_INT64);
    swi_cross_entropy task = {.shape = swi_shape(&loss->positions),
                              .classes = loss->classes,
                              .losses = {(char *)losses, SW_FLOAT64, loss->positions.strides},
                              .target = {list, SW_INT64, loss->positions.strides},
                              .weights =
                                  (const double *)swi_rows(job, WEIGHT, SW_FLOAT64, &job->scratch),
                              .smoothing = loss->options.label_smoothing,
                              .is_normalized = loss->is_normalized};
    if (job->scratch.failed)
        return false;
    task.scores = without_classes(job, INPUT, strides[0], &task.score_stride);
    *divisor = loss->classes ? (double)count : 0;
    if (!list)
        task.target = without_classes(job, TARGET, strides[1], &task.target_stride);
    else if (!list_classes(job, &task, count, divisor))
        return false;
    if (loss->classes == 0)
        memset(losses, 0, (size_t)count * sizeof *losses);
    return loss->classes == 0 || swi_compute_cross_entropy(&task);
}

static bool run(swi_job *job, const swi_operand *out) {
    const class_loss *loss = job->settings;
    int64_t count = sw_layout_numel(&loss->positions);
    double *losses = (double *)swi_scratch_take(&job->scratch, count, 1, SW_FLOAT64), total = 0,
           divisor = 0;
    if (count > 0 && !(losses && find_losses(job, losses, count, &divisor)))
        return false;
    if (loss->options.reduction == SW_LOSS_NONE) {
        swi_convert(out->data, out->dtype, losses, SW_FLOAT64, count);
        return true;
    }
    SWI_EACH_STRETCH (first, stop, count) {
        for (int64_t i = first; i < stop; i++)
            total += losses[i];
    }
    if (loss->options.reduction == SW_LOSS_MEAN)
        total = divisor == 0 ? NAN : total / divisor;
    swi_convert(out->data, out->dtype, &total, SW_FLOAT64, 1);
    return true;
}

static bool word(sw_finding *finding, const swi_job *job) {
    const class_loss *loss = job->settings;
    if (job->refusal.why.kind != SW_INDEX_OUT_OF_RANGE)
        return false;
    swi_word_indices(finding, job, INPUT, TARGET,
                     (swi_lookup){.kind = SW_LOOKUP_CLASSES,
                                  .dim = loss->class_dim,
                                  .size = loss->classes,
                                  .ignored = &loss->options.ignore_index});
    return true;
}

/* ---- Entry points ---- */

#define CLASS_LOSS(name)                                                                           \
    {                                                                                              \
        .form = name "(...)", .verb = "find the loss of",                                          \
        .axes = "batch class ..., batch ... -> batch ...", .traits = SWI_LOSS,                     \
        .operands = {{"the input"},                                                                \
                     {"the target", SWI_OWN_DTYPE},                                                \
                     {"its weight", SWI_PARAMETER | SWI_OPTIONAL}},                                \
        .settings_size = sizeof(class_loss), .plan = plan, .run = run, .word = word                \
    }

static const swi_op cross_entropy_op = CLASS_LOSS("cross_entropy"),
                    nll_loss_op = CLASS_LOSS("nll_loss");

static sw_tensor *find_loss(const sw_site *site, const swi_op *op, const sw_tensor *input,
                            const sw_tensor *target, const sw_class_loss_options *options) {
    swi_call call = {.op = op};
    swi_attempt attempt = swi_attempt_on(site, &call, input);
    class_loss loss = {.options = SW_CLASS_LOSS_DEFAULTS, .is_normalized = op == &nll_loss_op};
    if (!SWI_COPY_STRUCT(&loss.options, options))
        return swi_tensor_failing(swi_explain_struct_size(&attempt, "SW_CLASS_LOSS_DEFAULTS"));
    return swi_make(site, &call, SW_TENSORS(input, target, loss.options.weight), &loss);
}

sw_tensor *sw_cross_entropy_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                               const sw_class_loss_options *options) {
    return find_loss(site, &cross_entropy_op, input, target, options);
}

sw_tensor *sw_nll_loss_at(const sw_site *site, const sw_tensor *input, const sw_tensor *target,
                          const sw_class_loss_options *options) {
    return find_loss(site, &nll_loss_op, input, target, options);
}
