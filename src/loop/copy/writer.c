#include "loop/copy/writer.h"

#include "base/checked.h"

/* Returns how many items fit on a stage. If they are small enough, they fill whole lines. */
static int64_t stage_capacity(int64_t size) {
    int64_t count = SWI_STAGE_BYTES / size;
    return count > SWI_CACHE_LINE ? count & -SWI_CACHE_LINE : count;
}

bool swi_can_stream(const swi_copy_plan *plan) {
    const swi_walk *walk = &plan->walk;
    int64_t run = plan->to_size;
    for (int axis = 0; axis < walk->rank && walk->axes[axis].strides[SWI_TO] == run; axis++)
        run *= walk->axes[axis].size;
    return plan->kernels->stream && plan->to_step == plan->to_size && run >= SWI_SHORTEST_STREAM;
}

void swi_open_writer(swi_writer *writer, const swi_copy_plan *plan) {
    writer->plan = plan;
    writer->direct = swi_writes_directly(plan);
    writer->capacity = writer->direct ? INT64_MAX : stage_capacity(plan->from_size);
    writer->to = plan->walk.data[SWI_TO];
    writer->staged = 0;
}

static void write_converted(const swi_copy_plan *plan, char *to, const char *items, int64_t count) {
    if (plan->streams)
        plan->kernels->stream(to, items, count * plan->to_size);
    else
        plan->kernels->copy_run(to, plan->to_step, items, plan->to_size, count, plan->to_size);
}

static void convert_and_write(const swi_copy_plan *plan, char *to, const char *items,
                              int64_t count) {
    alignas(SWI_CACHE_LINE) char converted[SWI_STAGE_BYTES];
    for (int64_t done = 0, capacity = stage_capacity(plan->to_size); done < count;
         done += capacity) {
        int64_t length = swi_min(capacity, count - done);
        swi_convert(converted, plan->to_dtype, items + done * plan->from_size, plan->from_dtype,
                    length * plan->item_elements);
        write_converted(plan, to + done * plan->to_step, converted, length);
    }
}

void swi_write(const swi_copy_plan *plan, char *to, const char *items, int64_t count) {
    if (plan->to_dtype == plan->from_dtype)
        write_converted(plan, to, items, count);
    else if (plan->to_step == plan->to_size && !plan->streams)
        swi_convert(to, plan->to_dtype, items, plan->from_dtype, count * plan->item_elements);
    else
        convert_and_write(plan, to, items, count);
}

void swi_flush(swi_writer *writer) {
    if (writer->staged > 0)
        swi_write(writer->plan, writer->to, writer->stage, writer->staged);
    writer->staged = 0;
}

void swi_finish_writing(const swi_copy_plan *plan) {
    if (plan->streams)
        plan->kernels->end_streaming();
}

void swi_close_writer(swi_writer *writer) {
    swi_flush(writer);
    swi_finish_writing(writer->plan);
}
