/* Positions are taken a few at a time, so the logarithms of all the probabilities are never held at
 * once. Their scores are gathered in scratch memory: a row for each position if that is how they
 * lie, and else a column. */
#include "ops/loss/loop.h"

#include <stdatomic.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "loop/scratch.h"
#include "loop/walk.h"

enum {
    LOSSES,
    SCORES,
    TARGET
};

enum {
    SCORES_AT_ONCE = 8192,
    MOST_ROWS_OF_COLUMNS = 512
};

typedef struct plan {
    const swi_cross_entropy *task;
    swi_walk walk;
    sw_dtype dtype; /* The arithmetic is done in this dtype. */
    int64_t most;   /* So many positions are taken at once. */
    bool uses_columns;
    int64_t position_stride, class_stride; /* These apply to scratch memory. */
    atomic_bool lacks_memory;
} plan;

typedef struct worker {
    const plan *job;
    char *logs;
    double *probabilities; /* It is NULL unless the target is probabilities. */
} worker;

/* Returns the weighted logarithm of the probability of class k, at a position that has been
 * gathered. */
static inline double term(const worker *self, int64_t position, int64_t k) {
    const plan *job = self->job;
    int64_t slot = position * job->position_stride + k * job->class_stride;
    double log = job->dtype == SW_FLOAT32 ? ((const float *)self->logs)[slot]
                                          : ((const double *)self->logs)[slot];
    return job->task->weights ? job->task->weights[k] * log : log;
}

static double loss_for_probabilities(const worker *self, int64_t position) {
    const plan *job = self->job;
    const double *probabilities = self->probabilities + position * job->position_stride;
    double sum = 0, smoothing = job->task->smoothing,
           least = smoothing / (double)job->task->classes;
    SWI_EACH_STRETCH (first, stop, job->task->classes)
        for (int64_t k = first; k < stop; k++)
            sum -= term(self, position, k) *
                   (probabilities[k * job->class_stride] * (1 - smoothing) + least);
    return sum;
}

static double loss_for_class(const worker *self, int64_t position, int64_t target) {
    const swi_cross_entropy *task = self->job->task;
    if (target < 0 || task->smoothing == 0)
        return target < 0 ? 0 : -term(self, position, target);
    double sum = 0;
    SWI_EACH_STRETCH (first, stop, task->classes)
        for (int64_t k = first; k < stop; k++)
            sum -= term(self, position, k);
    return task->smoothing / (double)task->classes * sum -
           (1 - task->smoothing) * term(self, position, target);
}

static void gather(const plan *job, void *to, sw_dtype dtype, int operand, const char *from,
                   int64_t count) {
    const swi_cross_entropy *task = job->task;
    sw_dtype own = operand == SCORES ? task->scores.dtype : task->target.dtype;
    swi_copy(2, (int64_t[]){count, task->classes},
             SWI_MATRIX(to, dtype, job->position_stride, job->class_stride),
             SWI_MATRIX(from, own, job->walk.axes[0].strides[operand] / swi_dtypes[own].size,
                        operand == SCORES ? task->score_stride : task->target_stride));
}

static void normalize(const plan *job, char *logs, int64_t count) {
    const swi_row_kernels *kernels = swi_row_kernels_for(job->dtype);
    int64_t classes = job->task->classes, row = classes * swi_dtypes[job->dtype].size;
    if (job->uses_columns)
        kernels->softmax_columns(logs, logs, classes, count, job->class_stride, true);
    for (int64_t i = 0; !job->uses_columns && i < count; i++)
        kernels->softmax_row(logs + i * row, logs + i * row, classes, true);
}

static void visit_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t length) {
    const worker *self = context;
    const plan *job = self->job;
    const int64_t *steps = job->walk.axes[0].strides;
    for (int64_t done = 0; done < length; done += job->most) {
        int64_t count = swi_min(job->most, length - done);
        const char *targets = data[TARGET] + done * steps[TARGET];
        gather(job, self->logs, job->dtype, SCORES, data[SCORES] + done * steps[SCORES], count);
        if (self->probabilities)
            gather(job, self->probabilities, SW_FLOAT64, TARGET, targets, count);
        if (!job->task->is_normalized)
            normalize(job, self->logs, count);
        for (int64_t i = 0; i < count; i++)
            *(double *)(data[LOSSES] + (done + i) * steps[LOSSES]) =
                self->probabilities
                    ? loss_for_probabilities(self, i)
                    : loss_for_class(self, i, *(const int64_t *)(targets + i * steps[TARGET]));
    }
}

static void visit_range(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    swi_scratch scratch = {0};
    worker self = {.job = job,
                   .logs = swi_scratch_take(&scratch, job->most, job->task->classes, job->dtype)};
    if (job->task->target.dtype != SW_INT64)
        self.probabilities =
            (double *)swi_scratch_take(&scratch, job->most, job->task->classes, SW_FLOAT64);
    if (!scratch.failed)
        swi_visit_runs(&job->walk, begin, end, visit_run, &self);
    if (!swi_scratch_free(&scratch))
        job->lacks_memory = true;
}

bool swi_compute_cross_entropy(const swi_cross_entropy *task) {
    plan job = {.task = task, .dtype = swi_compute_dtype(task->scores.dtype)};
    swi_plan_walk(&job.walk, (int)task->shape.count, task->shape.values, 3,
                  (swi_operand[]){task->losses, task->scores, task->target}, SCORES);
    job.uses_columns = task->classes <= MOST_ROWS_OF_COLUMNS &&
                       job.walk.axes[0].strides[SCORES] == swi_dtypes[task->scores.dtype].size;
    job.most =
        swi_min(job.walk.count, job.uses_columns ? SWI_SOFTMAX_COLUMNS
                                                 : swi_divide_up(SCORES_AT_ONCE, task->classes));
    job.position_stride = job.uses_columns ? 1 : task->classes;
    job.class_stride = job.uses_columns ? job.most : 1;
    swi_parallel_for(job.walk.count, job.most, visit_range, &job);
    return !job.lacks_memory;
}
