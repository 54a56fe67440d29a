/* Running sums. The call holds the dim and the dtype, and the settings are the dim once wrapped. */
#include "base/pool.h"
#include "kernels/reductions.h"
#include "ops/normalize/normalize.h"
#include "ops/reduce/reduction.h"

enum {
    GRAIN = 16384,
    LEAST_WIDTH = 256
};

typedef struct scanning {
    swi_lines lines;
    int64_t width, strips; /* Each outer entry is cut into strips of columns. */
} scanning;

static void scan_strips(void *context, int64_t begin, int64_t end) {
    const scanning *work = context;
    const swi_lines *lines = &work->lines;
    int64_t at_once = work->strips == 1 ? end - begin : 1;
    for (; begin < end; begin += at_once) {
        int64_t outer = begin / work->strips, column = begin % work->strips * work->width;
        int64_t offset =
            (outer * lines->length * lines->inner + column) * swi_dtypes[lines->dtype].size;
        swi_scan_block block = {.to = lines->out + offset,
                                .from = lines->in + offset,
                                .count = at_once,
                                .width = swi_min(work->width, lines->inner - column),
                                .depth = lines->length,
                                .step = lines->inner};
        swi_scan_lines(&block, lines->dtype);
    }
}

static void scan(swi_lines lines) {
    lines.inner *= swi_dtypes[lines.dtype].kind == SW_NUMBER_COMPLEX ? 2 : 1;
    lines.dtype = swi_real_dtype(lines.dtype);
    bool has_few_strips = lines.outer * lines.inner < 4 * SWI_MAX_SCAN_WIDTH;
    int64_t width = swi_min(lines.inner, has_few_strips ? LEAST_WIDTH : SWI_MAX_SCAN_WIDTH);
    scanning work = {.lines = lines, .width = width, .strips = swi_divide_up(lines.inner, width)};
    swi_parallel_for(lines.outer * work.strips, swi_divide_up(GRAIN, width * lines.length),
                     scan_strips, &work);
}

static bool plan(swi_job *job, swi_result_plan *out) {
    const int64_t *numbers = job->attempt.call->numbers;
    out->dtype = (sw_dtype)numbers[1];
    return swi_is_in_domain(job, SWI_ANY_NUMBERS, &out->dtype) &&
           swi_wrap_dim(numbers[0], swi_rank(job, 0), job->settings, &job->refusal.why) &&
           swi_row_major(job, swi_shape_of(job, 0), out) &&
           (out->dtype != SW_BOOL || SWI_REFUSE_JOB(job, .reason = "the sums cannot be bool"));
}

static bool run(swi_job *job, const swi_operand *out) {
    int dim = *(const int *)job->settings;
    scan(swi_lines_of(job, out, dim, dim + 1));
    return true;
}

static const swi_op cumsum_op = {
    .form = "cumsum(%a)", .verb = "take running sums of", .plan = plan, .run = run};

sw_tensor *sw_cumsum_at(const sw_site *site, const sw_tensor *tensor, int64_t dim) {
    swi_call call = {.op = &cumsum_op, .numbers = {dim, swi_sum_dtype(sw_tensor_dtype(tensor))}};
    return swi_make(site, &call, SW_TENSORS(tensor), &(int){0});
}

sw_tensor *sw_cumsum_as_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                           sw_dtype dtype) {
    swi_call call = {
        .op = &cumsum_op, .form = "cumsum(%a, dtype=%d)", .numbers = {dim, (int)dtype}};
    return swi_make(site, &call, SW_TENSORS(tensor), &(int){0});
}
