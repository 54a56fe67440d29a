/* Copying in the destination's order, one run at a time. */
#include "base/checked.h"
#include "base/pool.h"
#include "loop/copy/writer.h"

static void copy_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    swi_writer *writer = context;
    const swi_copy_plan *plan = writer->plan;
    int64_t size = plan->from_size, step = plan->walk.axes[0].strides[SWI_FROM];
    if (step == size) {
        swi_write(plan, data[SWI_TO], data[SWI_FROM], count);
    } else if (plan->to_dtype == plan->from_dtype && !plan->streams) {
        plan->kernels->copy_run(data[SWI_TO], plan->to_step, data[SWI_FROM], step, count, size);
    } else if (step == 0 && count > writer->capacity) {
        swi_flush(writer);
        plan->kernels->copy_run(writer->stage, size, data[SWI_FROM], 0, writer->capacity, size);
        for (int64_t done = 0; done < count; done += writer->capacity)
            swi_write(plan, data[SWI_TO] + done * plan->to_step, writer->stage,
                      swi_min(writer->capacity, count - done));
    } else {
        for (int64_t done = 0; done < count; done += writer->capacity) {
            int64_t length = swi_min(writer->capacity, count - done);
            char *items = swi_reserve(writer, data[SWI_TO] + done * plan->to_step, length);
            plan->kernels->copy_run(items, size, data[SWI_FROM] + done * step, step, length, size);
        }
    }
}

static void copy_range(void *context, int64_t begin, int64_t end) {
    const swi_copy_plan *plan = context;
    swi_writer writer;
    swi_open_writer(&writer, plan);
    swi_visit_runs(&plan->walk, begin, end, copy_run, &writer);
    swi_close_writer(&writer);
}

void swi_copy_by_runs(swi_copy_plan *plan) {
    int64_t grain = SWI_BYTES_PER_THREAD / swi_max(plan->to_size, plan->from_size);
    swi_parallel_for(plan->walk.count, grain, copy_range, plan);
}
