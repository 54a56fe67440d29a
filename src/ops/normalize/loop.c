/* The unit of work is a strip: some whole lines that lie side by side. The half types pass through
 * scratch memory a strip at a time. */
#include "ops/normalize/loop.h"

#include <stdatomic.h>

#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "loop/scratch.h"

enum {
    ELEMENTS_PER_THREAD = 8192,
    ELEMENTS_PER_STRIP = 1 << 19, /* So many stay in the cache between passes. */
    NARROWEST_STRIP = 64
};

typedef struct plan {
    swi_lines lines;
    bool is_softmax, is_log;
    const char *weight, *bias;
    double epsilon;
    const swi_row_kernels *kernels;
    int64_t width, strips_across;
    atomic_bool lacks_memory;
} plan;

static inline void compute(const plan *job, char *out, const char *in, int64_t width,
                           int64_t pitch) {
    int64_t length = job->lines.length;
    if (!job->is_softmax)
        job->kernels->normalize_row(out, in, job->weight, job->bias, length, job->epsilon);
    else if (pitch == 1)
        job->kernels->softmax_row(out, in, length, job->is_log);
    else
        job->kernels->softmax_columns(out, in, length, width, pitch, job->is_log);
}

/* The rows of one side of a conversion start `pitch` elements apart. */
typedef struct side {
    char *data;
    sw_dtype dtype;
    int64_t pitch;
} side;

static void convert_in_stretches(side to, side from, int64_t rows, int64_t run) {
    int64_t to_size = swi_dtypes[to.dtype].size, from_size = swi_dtypes[from.dtype].size;
    SWI_EACH_STRETCH (first_row, stop_row, rows)
        for (int64_t row = first_row; row < stop_row; row++)
            SWI_EACH_STRETCH (first, stop, run)
                swi_convert(to.data + (row * to.pitch + first) * to_size, to.dtype,
                            from.data + (row * from.pitch + first) * from_size, from.dtype,
                            stop - first);
}

static inline void convert_rows(side to, side from, int64_t rows, int64_t run) {
    if (rows == 1 && run <= SWI_STRETCH)
        swi_convert(to.data, to.dtype, from.data, from.dtype, run);
    else
        convert_in_stretches(to, from, rows, run);
}

static void compute_staged(const plan *job, char *out, const char *in, int64_t width,
                           char *staged) {
    const swi_lines *lines = &job->lines;
    int64_t rows = width == lines->inner ? 1 : lines->length, run = lines->length * width / rows;
    side stage = {.data = staged, .dtype = SW_FLOAT32, .pitch = run};
    convert_rows(stage, (side){.data = (char *)in, .dtype = lines->dtype, .pitch = lines->inner},
                 rows, run);
    compute(job, staged, staged, width, width);
    convert_rows((side){.data = out, .dtype = lines->dtype, .pitch = lines->inner}, stage, rows,
                 run);
}

static void compute_strips(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    const swi_lines lines = job->lines;
    swi_scratch scratch = {0};
    bool is_staged = swi_compute_dtype(lines.dtype) != lines.dtype;
    char *staged =
        is_staged ? swi_scratch_take(&scratch, lines.length, job->width, SW_FLOAT32) : NULL;
    int64_t slab = begin / job->strips_across, column = begin % job->strips_across * job->width;
    for (int64_t strip = begin; strip < end && !scratch.failed; strip++) {
        int64_t offset =
            (slab * lines.length * lines.inner + column) * swi_dtypes[lines.dtype].size;
        int64_t width = swi_min(job->width, lines.inner - column);
        if (staged)
            compute_staged(job, lines.out + offset, lines.in + offset, width, staged);
        else
            compute(job, lines.out + offset, lines.in + offset, width, lines.inner);
        if ((column += width) == lines.inner) {
            column = 0;
            slab++;
        }
    }
    if (!swi_scratch_free(&scratch))
        job->lacks_memory = true;
}

static bool run(plan *job) {
    const swi_lines *lines = &job->lines;
    int64_t width = SWI_SOFTMAX_COLUMNS;
    while (width > NARROWEST_STRIP && lines->length > ELEMENTS_PER_STRIP / width)
        width /= 2;
    job->kernels = swi_row_kernels_for(lines->dtype);
    job->width = swi_min(width, lines->inner);
    job->strips_across = swi_divide_up(lines->inner, job->width);
    swi_parallel_for(lines->outer * job->strips_across,
                     swi_divide_up(ELEMENTS_PER_THREAD, lines->length * job->width), compute_strips,
                     job);
    return !job->lacks_memory;
}

bool swi_softmax_lines(swi_lines lines, bool is_log) {
    return run(&(plan){.lines = lines, .is_softmax = true, .is_log = is_log});
}

bool swi_normalize_lines(swi_lines lines, const char *weight, const char *bias, double epsilon) {
    return run(&(plan){.lines = lines, .weight = weight, .bias = bias, .epsilon = epsilon});
}
