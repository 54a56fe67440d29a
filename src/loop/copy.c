#include "loop/copy.h"

#include "loop/walk.h"

typedef struct copy {
    swi_walk walk;
    sw_dtype to, from;
} copy;

static void copy_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const copy *job = context;
    const int64_t *strides = job->walk.axes[0].strides;
    for (int64_t i = 0; i < count; i++)
        swi_convert(data[0] + i * strides[0], job->to, data[1] + i * strides[1], job->from, 1);
}

void swi_copy(int rank, const int64_t *shape, swi_operand to, swi_operand from) {
    copy job;
    job.to = to.dtype;
    job.from = from.dtype;
    if (swi_plan_walk(&job.walk, rank, shape, 2, (swi_operand[]){to, from}, 0))
        swi_visit_runs(&job.walk, 0, job.walk.count, copy_run, &job);
}
