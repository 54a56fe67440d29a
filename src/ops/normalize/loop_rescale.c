#include "ops/normalize/loop.h"

#include <stdalign.h>

#include "base/pool.h"
#include "loop/copy/copy.h"
#include "loop/walk.h"
#include "ops/spatial/loop.h"

/* These are the operands of the walk. */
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
    sw_dtype to_dtype, from_dtype, working_dtype;
    swi_rescaling *kernel;
} rescaling;

static void rescale_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    const rescaling *job = context;
    const int64_t *steps = job->walk.axes[0].strides;
    bool vary = steps[SCALE] != 0;
    if (job->to_dtype == job->working_dtype && job->from_dtype == job->working_dtype &&
        steps[FROM] == steps[TO]) {
        job->kernel(data[TO], data[FROM], data[SCALE], data[SHIFT], count, vary);
        return;
    }
    alignas(SWI_CACHE_LINE) double batch[BATCH];
    for (int64_t done = 0; done < count; done += BATCH) {
        int64_t part = swi_min(BATCH, count - done), along = done * steps[SCALE];
        swi_strided_run from = {.data = data[FROM] + done * steps[FROM],
                                .dtype = job->from_dtype,
                                .step = steps[FROM],
                                .count = part},
                        to = from;
        to.data = data[TO] + done * steps[TO];
        to.dtype = job->to_dtype;
        to.step = steps[TO];
        swi_load_run(batch, job->working_dtype, job->working_dtype, from);
        job->kernel(batch, batch, data[SCALE] + along, data[SHIFT] + along, part, vary);
        swi_store_run(to, batch, job->working_dtype);
    }
}

static void rescale_range(void *context, int64_t begin, int64_t end) {
    swi_visit_runs(&((rescaling *)context)->walk, begin, end, rescale_run, context);
}

void swi_rescale(sw_dims shape, swi_operand to, swi_operand from, swi_operand scale,
                 swi_operand shift) {
    rescaling job = {.to_dtype = to.dtype,
                     .from_dtype = from.dtype,
                     .working_dtype = scale.dtype,
                     .kernel = swi_spatial_kernels_for(scale.dtype)->rescale};
    swi_operand operands[] = {to, from, scale, shift};
    swi_plan_walk(&job.walk, (int)shape.count, shape.values, SWI_COUNT(operands), operands, TO);
    swi_parallel_for(job.walk.count, ELEMENTS_PER_THREAD, rescale_range, &job);
}
