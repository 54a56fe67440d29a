#include "ops/spatial/loop.h"

#include <stdatomic.h>
#include <string.h>

#include <stridewise/runtime.h>

#include "base/blocks.h"
#include "base/checked.h"
#include "base/interrupt.h"
#include "base/pool.h"

enum {
    WORK_PER_THREAD = 1 << 19
};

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
    for (int64_t unit; (unit = atomic_fetch_add(&waiting->next, 1)) < units->count;) {
        if (swi_is_abandoned())
            break;
        units->run(units->context, unit, scratch);
    }
    swi_block_free(scratch, nbytes);
}

bool swi_run_units(const swi_units *units) {
    queue waiting = {.units = units};
    swi_parallel_for(swi_min(units->threads, units->count), 1, serve, &waiting);
    return !atomic_load(&waiting.lacks_memory);
}
