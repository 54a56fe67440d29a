/* This strategy copies between packed pixels and planes: a transpose too thin for a tile. */
#include "base/checked.h"
#include "base/pool.h"
#include "base/workspace.h"
#include "loop/copy/writer.h"

enum {
    SHORTEST_PLANE = 64, /* A plane needs so many bytes if its rows can be packed together, */
    LONG_PLANE = 256,    /* and otherwise so many. */
    SHORT_ROW = 512,     /* Packed rows up to so many bytes go to the kernel together. */
    STAGED_PLANE = 1024,
    FEW_CHANNELS = 4, /* So few never go to tiles, whatever their size. */
    NARROWEST_TILE = 16
};

/* The walk visits pixels, or whole rows of them if rows are short. */
typedef struct channel_job {
    const swi_copy_plan *plan;
    swi_run_visitor *visit;
    swi_pixels unit; /* The walk visits one of these at a time. */
} channel_job;

typedef struct channel_task {
    swi_pixels unit;
    char *planes;  /* Unpacked channels wait here to be converted, */
    int64_t pitch; /* so many bytes apart. */
    swi_writer writer;
} channel_task;

/* Returns `count` units as one: so many rows, or one row of so many pixels. */
static swi_pixels several(swi_pixels unit, int64_t count) {
    if (unit.count == 1)
        unit.count = count;
    else
        unit.rows = count;
    return unit;
}

static void pack_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    channel_task *task = context;
    const swi_copy_plan *plan = task->writer.plan;
    const int64_t *strides = plan->walk.axes[0].strides;
    int64_t items = task->unit.count * task->unit.channels;
    for (int64_t done = 0, batch = task->writer.capacity / items; done < count; done += batch) {
        int64_t length = swi_min(batch, count - done);
        swi_pixels pixels = several(task->unit, length);
        char *to =
            swi_reserve(&task->writer, data[SWI_TO] + done * strides[SWI_TO], length * items);
        plan->kernels->interleave(to, data[SWI_FROM] + done * strides[SWI_FROM], &pixels);
    }
}

static void unpack_run(void *context, char *const data[SWI_MAX_OPERANDS], int64_t count) {
    channel_task *task = context;
    const swi_copy_plan *plan = task->writer.plan;
    const int64_t *strides = plan->walk.axes[0].strides;
    if (task->writer.direct) {
        swi_pixels pixels = several(task->unit, count);
        plan->kernels->deinterleave(data[SWI_TO], data[SWI_FROM], &pixels);
        return;
    }
    int64_t batch = task->pitch / plan->from_size;
    for (int64_t done = 0; done < count; done += batch) {
        swi_pixels pixels = several(task->unit, swi_min(batch, count - done));
        pixels.plane_stride = task->pitch;
        plan->kernels->deinterleave(task->planes, data[SWI_FROM] + done * strides[SWI_FROM],
                                    &pixels);
        char *to = data[SWI_TO] + done * strides[SWI_TO];
        for (int64_t channel = 0; channel < pixels.channels; channel++)
            swi_write(plan, to + channel * task->unit.plane_stride,
                      task->planes + channel * task->pitch, pixels.count);
    }
}

/* Unpacking leaves the writer's stage free. That holds a few planes, or shorter parts of many. */
static void copy_range(void *context, int64_t begin, int64_t end) {
    const channel_job *job = context;
    channel_task task;
    task.unit = job->unit;
    swi_open_writer(&task.writer, job->plan);
    int64_t channels = task.unit.channels, nbytes = channels * STAGED_PLANE;
    bool needs_room = job->visit == unpack_run && !task.writer.direct && nbytes > SWI_STAGE_BYTES;
    char *room = needs_room ? swi_workspace_take((size_t)nbytes) : NULL;
    task.planes = room ? room : task.writer.stage;
    task.pitch = needs_room && !room ? SWI_STAGE_BYTES / channels & -SWI_CACHE_LINE : STAGED_PLANE;
    swi_visit_runs(&job->plan->walk, begin, end, job->visit, &task);
    swi_close_writer(&task.writer);
    swi_workspace_release(room);
}

/* Says whether these two axes are packed pixels in one operand and planes in the other. */
static bool suits(const swi_copy_plan *plan, const swi_axis *channels, const swi_axis *pixels,
                  int packed) {
    int64_t size = plan->from_size;
    const swi_axis *adjacent_in_source = packed == SWI_FROM ? channels : pixels;
    return (channels->size <= FEW_CHANNELS || channels->size * size < NARROWEST_TILE) &&
           pixels->size * size >= SHORTEST_PLANE && adjacent_in_source->strides[SWI_FROM] == size &&
           pixels->strides[packed] == channels->size * channels->strides[packed];
}

/* Hands short rows to the kernel many at a time, if they follow each other where they are packed.
 */
static void take_short_rows(channel_job *job, swi_copy_plan *plan, int packed) {
    swi_walk *walk = &plan->walk;
    const swi_axis *pixels = &walk->axes[0], *rows = &walk->axes[1];
    if (walk->rank < 2 || pixels->size * job->unit.channels * plan->from_size > SHORT_ROW ||
        rows->strides[packed] != pixels->size * pixels->strides[packed])
        return;
    job->unit.row_stride = rows->strides[packed == SWI_TO ? SWI_FROM : SWI_TO];
    job->unit.count = swi_take_axis(walk, 0).size;
}

bool swi_copy_by_channels(swi_copy_plan *plan) {
    swi_walk *walk = &plan->walk;
    int64_t size = plan->from_size;
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return false;
    int fastest = swi_fastest_axis(walk, SWI_FROM);
    bool packs = suits(plan, &walk->axes[0], &walk->axes[1], SWI_TO);
    if (!packs && !(fastest > 0 && suits(plan, &walk->axes[fastest], &walk->axes[0], SWI_FROM)))
        return false;
    const swi_axis *pixels = &walk->axes[packs ? 1 : 0];
    if (pixels->size * size < LONG_PLANE &&
        !(packs && walk->rank > 2 &&
          pixels[1].strides[SWI_TO] == pixels->size * pixels->strides[SWI_TO]))
        return false;
    swi_axis channels = swi_take_axis(walk, packs ? 0 : fastest);
    channel_job job = {.plan = plan,
                       .visit = packs ? pack_run : unpack_run,
                       .unit = {.rows = 1,
                                .count = 1,
                                .channels = channels.size,
                                .size = size,
                                .plane_stride = channels.strides[packs ? SWI_FROM : SWI_TO]}};
    if (packs || swi_writes_directly(plan))
        take_short_rows(&job, plan, packs ? SWI_TO : SWI_FROM);
    int64_t unit_bytes = job.unit.count * channels.size * swi_max(plan->to_size, size);
    swi_parallel_for(walk->count, SWI_BYTES_PER_THREAD / unit_bytes, copy_range, &job);
    return true;
}
