#include "ops/loss/loop.h"

#include "base/checked.h"
#include "base/pool.h"
#include "kernels/kernels.h"

enum {
    MOST_PARTS = 256,
    SHORTEST_PART = 32768
};

typedef struct plan {
    const char *a, *b;
    sw_dtype dtype;
    int64_t count, part;
    double sums[MOST_PARTS];
} plan;

static void sum_parts(void *context, int64_t begin, int64_t end) {
    plan *job = context;
    for (int64_t index = begin; index < end; index++) {
        int64_t first = index * job->part, offset = first * swi_dtypes[job->dtype].size;
        job->sums[index] = swi_row_kernels_for(job->dtype)
                               ->squared_error(job->a + offset, job->b + offset,
                                               swi_min(job->part, job->count - first));
    }
}

double swi_sum_squared_errors(const char *a, const char *b, sw_dtype dtype, int64_t count) {
    plan job = {.a = a,
                .b = b,
                .dtype = dtype,
                .count = count,
                .part = swi_divide_up(count, MOST_PARTS * SHORTEST_PART) * SHORTEST_PART};
    int64_t parts = count ? swi_divide_up(count, job.part) : 0;
    swi_parallel_for(parts, 1, sum_parts, &job);
    double total = 0;
    for (int64_t index = 0; index < parts; index++)
        total += job.sums[index];
    return total;
}
