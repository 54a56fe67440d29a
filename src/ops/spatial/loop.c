#include "ops/spatial/loop.h"

#include <stdatomic.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/blocks.h"
#include "base/checked.h"
#include "base/pool.h"

enum {
    WORK_PER_THREAD = 1 << 19
};

/* Zeroes the pixels around `inside`, which starts at `corner`. */
static void clear_around(const swi_images *to, const int64_t corner[2], const int64_t inside[2]) {
    int64_t size = swi_dtypes[to->dtype].size, pixel = to->strides[SWI_COLUMN] * size;
    int64_t width = to->shape[SWI_COLUMN];
    for (int64_t n = 0; n < to->shape[SWI_BATCH]; n++)
        for (int64_t y = 0; y < to->shape[SWI_ROW]; y++) {
            char *row = to->data + (n * to->strides[SWI_BATCH] + y * to->strides[SWI_ROW]) * size;
            bool is_blank = y < corner[0] || y >= corner[0] + inside[0];
            int64_t before = is_blank ? width : corner[1];
            int64_t end = is_blank ? width : corner[1] + inside[1];
            if (before > 0)
                memset(row, 0, (size_t)(before * pixel));
            if (end < width)
                memset(row + end * pixel, 0, (size_t)((width - end) * pixel));
        }
}

void swi_stage_pixels(swi_images to, swi_images from, const int64_t first[2]) {
    int64_t corner[2], inside[2];
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++) {
        corner[i] = swi_min(swi_max(-first[i], 0), to.shape[dim]);
        inside[i] = swi_max(swi_min(from.shape[dim] - first[i], to.shape[dim]) - corner[i], 0);
    }
    clear_around(&to, corner, inside);
    if (inside[0] == 0 || inside[1] == 0)
        return;
    for (int i = 0, dim = SWI_ROW; i < 2; i++, dim++) {
        swi_images_slice(&from, dim, first[i] + corner[i], inside[i], 1);
        swi_images_slice(&to, dim, corner[i], inside[i], 1);
    }
    swi_images_copy(&to, &from);
}

int64_t swi_threads_for(int64_t work) {
    return work < 2 * WORK_PER_THREAD ? 1 : swi_min(work / WORK_PER_THREAD, sw_get_num_threads());
}

typedef struct queue {
    const swi_units *units;
    _Atomic(int64_t) next;
    atomic_bool lacks_memory;
} queue;

static void serve(void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    queue *waiting = context;
    const swi_units *units = waiting->units;
    size_t nbytes = (size_t)swi_max(units->scratch_bytes, 1);
    char *scratch = swi_block_allocate(nbytes, false);
    if (!scratch) {
        atomic_store(&waiting->lacks_memory, true);
        return;
    }
    memset(scratch, 0, (size_t)units->zeroed_bytes);
    for (int64_t unit; (unit = atomic_fetch_add(&waiting->next, 1)) < units->count;)
        units->run(units->context, unit, scratch);
    swi_block_free(scratch, nbytes);
}

bool swi_run_units(const swi_units *units) {
    queue waiting = {.units = units};
    swi_parallel_for(swi_min(units->threads, units->count), 1, serve, &waiting);
    return !atomic_load(&waiting.lacks_memory);
}
