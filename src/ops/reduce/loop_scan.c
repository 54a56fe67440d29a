#include "ops/reduce/loop_scan.h"

#include "base/checked.h"
#include "base/pool.h"
#include "kernels/reductions.h"

enum {
    GRAIN = 16384,
    LEAST_WIDTH = 256
};

typedef struct {
    swi_scan scan;
    int64_t width, strips; /* Each outer entry is cut into strips of columns. */
} job;

static void scan_strips(void *context, int64_t begin, int64_t end) {
    const job *work = context;
    const swi_scan *scan = &work->scan;
    int64_t at_once = work->strips == 1 ? end - begin : 1;
    for (; begin < end; begin += at_once) {
        int64_t outer = begin / work->strips, column = begin % work->strips * work->width;
        int64_t offset =
            (outer * scan->depth * scan->inner + column) * swi_dtypes[scan->dtype].size;
        swi_scan_block block = {.to = scan->to + offset,
                                .from = scan->from + offset,
                                .count = at_once,
                                .width = swi_min(work->width, scan->inner - column),
                                .depth = scan->depth,
                                .step = scan->inner};
        swi_scan_lines(&block, scan->dtype);
    }
}

void swi_run_scan(swi_scan scan) {
    scan.inner *= swi_dtypes[scan.dtype].kind == SW_NUMBER_COMPLEX ? 2 : 1;
    scan.dtype = swi_real_dtype(scan.dtype);
    bool has_few_strips = scan.outer * scan.inner < 4 * SWI_MAX_SCAN_WIDTH;
    int64_t width = swi_min(scan.inner, has_few_strips ? LEAST_WIDTH : SWI_MAX_SCAN_WIDTH);
    job work = {.scan = scan, .width = width, .strips = swi_divide_up(scan.inner, width)};
    swi_parallel_for(scan.outer * work.strips, swi_divide_up(GRAIN, width * scan.depth),
                     scan_strips, &work);
}
