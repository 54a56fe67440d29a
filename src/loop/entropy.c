/* Positions are taken a few at a time. Their scores are gathered as rows of scratch memory,
 * whatever their layout, so the logarithms of all the probabilities are never held at once. */
#include "loop/entropy.h"

#include <stdatomic.h>

#include "base/checked.h"
#include "base/pool.h"
#include "kernels/dense.h"
#include "loop/scratch.h"
#include "loop/walk.h"

enum {
    LOSSES,
    SCORES,
    TARGET
};

enum {
    SCORES_AT_ONCE = 8192
};

typedef struct plan {
    const swi_entropy *task;
    swi_walk walk;
    sw_dtype dtype; /* that is computed in */
    int64_t rows;   /* positions at once */
    atomic_bool lacks_memory;
} plan;

typedef struct worker {
    const plan *job;
    char *logs;
    double *chances; /* NULL unless the target is probabilities */
} worker;

/* The weighted logarithm of a class's probability. */
static inline double term(const plan *job, const char *logs, int64_t k) {
    double log = job->dtype == SW_FLOAT32 ? ((const float *)logs)[k] : ((const double *)logs)[k];
    return job->task->weights ? job->task->weights[k] * log : log;
}

static double loss_for_chances(const plan *job, const char *logs, const double *chances) {
    const swi_entropy *task = job->task;
    double sum = 0, floor = task->smoothing / (double)task->classes;
    for (int64_t k = 0; k < task->classes; k++)
        sum -= term(job, logs, k) * (chances[k] * (1 - task->smoothing) + floor);
    return sum;
}

static double loss_for_class(const plan *job, const char *logs, int64_t target) {
    const swi_entropy *task = job->task;
    if (target < 0 || task->smoothing == 0)
        return target < 0 ? 0 : -term(job, logs, target);
    double sum = 0;
    for (int64_t k = 0; k < task->classes; k++)
        sum -= term(job, logs, k);
    return task->smoothing / (double)task->classes * sum -
           (1 - task->smoothing) * term(job, logs, target);
}

static void gather(const plan *job, void *to, sw_dtype dtype, int operand, const char *from,
                   int64_t rows) {
    const swi_entropy *task = job->task;
    sw_dtype own = operand == SCORES ? task->scores.dtype : task->target.dtype;
    swi_copy(2, (int64_t[]){rows, task->classes}, SWI_MATRIX(to, dtype, task->classes, 1),
             SWI_MATRIX(from, own, job->walk.axes[0].strides[operand] / swi_dtypes[own].size,
                        operand == SCORES ? task->score_stride : task->target_stride));
}

static void visit_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const worker *self = context;
    const plan *job = self->job;
    const swi_dense_kernels *kernels = swi_dense_kernels_for(job->dtype);
    const int64_t *steps = job->walk.axes[0].strides, classes = job->task->classes;
    for (int64_t i = 0, row = 0; i < count; i++, row = row + 1 < job->rows ? row + 1 : 0) {
        const char *target = data[TARGET] + i * steps[TARGET];
        if (row == 0) {
            int64_t rows = swi_min(job->rows, count - i);
            gather(job, self->logs, job->dtype, SCORES, data[SCORES] + i * steps[SCORES], rows);
            if (self->chances)
                gather(job, self->chances, SW_FLOAT64, TARGET, target, rows);
        }
        char *logs = self->logs + row * classes * swi_dtypes[job->dtype].size;
        if (!job->task->is_normalized)
            kernels->softmax_row(logs, logs, classes, true);
        *(double *)(data[LOSSES] + i * steps[LOSSES]) =
            self->chances ? loss_for_chances(job, logs, self->chances + row * classes)
                          : loss_for_class(job, logs, *(const int64_t *)target);
    }
}

static void visit_range(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    swi_scratch scratch = {0};
    worker self = {job, swi_scratch_take(&scratch, job->rows, job->task->classes, job->dtype)};
    if (job->task->target.dtype != SW_INT64)
        self.chances =
            (double *)swi_scratch_take(&scratch, job->rows, job->task->classes, SW_FLOAT64);
    if (!scratch.failed)
        swi_visit_runs(&job->walk, begin, end, visit_run, &self);
    if (!swi_scratch_free(&scratch))
        job->lacks_memory = true;
}

bool swi_find_entropies(const swi_entropy *entropy) {
    plan job = {entropy, .dtype = swi_computing_dtype(entropy->scores.dtype)};
    swi_plan_walk(&job.walk, (int)entropy->shape.count, entropy->shape.values, 3,
                  (swi_operand[]){entropy->losses, entropy->scores, entropy->target}, SCORES);
    job.rows = swi_min(job.walk.count, swi_divide_up(SCORES_AT_ONCE, entropy->classes));
    swi_parallel_for(job.walk.count, job.rows, visit_range, &job);
    return !job.lacks_memory;
}
