#include "loop/product/product.h"

#include "base/checked.h"
#include "base/pool.h"
#include "kernels/kernels.h"

enum {
    COLUMNS_TOGETHER = 16, /* With so many, threads seldom write to one cache line. */
    WORK_PER_THREAD = 1 << 17
};

typedef struct plan {
    sw_dtype dtype;
    swi_dots dots;
} plan;

static void run_groups(void *context, int64_t begin, int64_t end) {
    const plan *job = context;
    swi_dots part = job->dots;
    int64_t first = begin * COLUMNS_TOGETHER, size = swi_dtypes[job->dtype].size;
    part.out += first * size;
    part.right += first * part.depth * size;
    part.columns = swi_min(end * COLUMNS_TOGETHER, part.columns) - first;
    swi_row_kernels_for(job->dtype)->dot_rows(&part);
}

void swi_run_dots(sw_dtype dtype, swi_dots dots) {
    /* Reading the weight costs about as much as three rows' arithmetic. */
    int64_t work = swi_multiply_saturating(COLUMNS_TOGETHER * (dots.rows + 3), dots.depth);
    swi_parallel_for(swi_divide_up(dots.columns, COLUMNS_TOGETHER),
                     swi_divide_up(WORK_PER_THREAD, work), run_groups, &(plan){dtype, dots});
}
