#include "ops/dropout/loop.h"

#include "base/checked.h"
#include "base/draws.h"
#include "base/dtype.h"
#include "base/pool.h"
#include "loop/copy/copy.h"

enum {
    BATCH = 512,
    ELEMENTS_PER_THREAD = 32 * BATCH
};

typedef struct plan {
    swi_dropout dropout;
    uint64_t first;
    char *data;
    sw_dtype dtype;
} plan;

static void drop_range(void *context, int64_t begin, int64_t end) {
    const plan job = *(const plan *)context;
    double chance = job.dropout.chance, factors[] = {0, chance < 1 ? 1 / (1 - chance) : 0};
    uint64_t threshold = (uint64_t)(chance * 0x1p53);
    double values[BATCH];
    for (int64_t done = begin; done < end; done += BATCH) {
        int64_t count = swi_min(BATCH, end - done);
        char *data = job.data + done * swi_dtypes[job.dtype].size;
        swi_convert(values, SW_FLOAT64, data, job.dtype, count);
        for (int64_t i = 0; i < count; i++) {
            uint64_t bits = swi_draw(job.dropout.origin, job.first + (uint64_t)(done + i));
            /* Indexing avoids a branch that would be mispredicted. The top 53 bits are the draw. */
            values[i] *= factors[bits >> 11 >= threshold];
        }
        swi_convert(data, job.dtype, values, SW_FLOAT64, count);
    }
}

void swi_drop_out(swi_dropout dropout, uint64_t first, char *data, sw_dtype dtype, int64_t count) {
    swi_parallel_for(count, ELEMENTS_PER_THREAD, drop_range,
                     &(plan){.dropout = dropout, .first = first, .data = data, .dtype = dtype});
}
