/* The indices of the elements that are not zero. */
#include <stridewise/gather.h>

#include "ops/index/selection.h"

/* The rule fills these settings in, since it must count the elements to know the result's shape. */
typedef struct counted {
    swi_operand mask;
    sw_layout copy; /* A mask that had to be converted to bool is laid out so. */
    swi_mask_counts counts;
} counted;

/* As in PyTorch, the result is column-major, so that each dim's indices are adjacent. */
static bool plan(swi_job *job, swi_result_plan *out) {
    counted *found = job->settings;
    sw_dims shape = swi_shape_of(job, 0);
    if (!swi_has_values(job, 0))
        return swi_refuse_meta(
            job, "the shape of the result depends on the values, and a meta tensor has none");
    if (!swi_is_computable(out->dtype))
        return SWI_REFUSE_JOB(job, .reason = "its dtype is only for storage");
    job->work = job->steps[0]->numel;
    found->mask = swi_elements(job, 0);
    if (swi_dtypes[out->dtype].size > 1 && job->work > 0) {
        sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, &found->copy, NULL);
        swi_interruptible loop;
        swi_interruptible_begin(&loop, job->work);
        found->mask =
            (swi_operand){swi_rows(job, 0, SW_BOOL, &job->scratch), SW_BOOL, found->copy.strides};
        if (!swi_passes(job, swi_interruptible_end(&loop)))
            return false;
    }
    int64_t count = 0;
    if (!job->scratch.failed && !swi_count_mask(job, shape, found->mask, &found->counts, &count))
        return false;
    out->dtype = SW_INT64;
    swi_layout_push(&out->layout, count, 1);
    swi_layout_push(&out->layout, (int64_t)shape.count, count);
    return true;
}

static bool run(swi_job *job, const swi_operand *out) {
    const counted *found = job->settings;
    int64_t weights[SW_MAX_DIMS] = {0};
    for (int d = 0; d < swi_rank(job, 0); d++) {
        weights[d] = 1;
        swi_list_true(swi_shape_of(job, 0), found->mask, &found->counts, weights,
                      (int64_t *)out->data + d * out->strides[1]);
        weights[d] = 0;
    }
    return true;
}

sw_tensor *sw_nonzero_at(const sw_site *site, const sw_tensor *tensor) {
    static const swi_op op = {.form = "nonzero()",
                              .verb = "list the nonzero elements of",
                              .traits = SWI_RESTRIDES,
                              .plan = plan,
                              .run = run};
    counted found;
    return swi_make(site, &(swi_call){.op = &op}, SW_TENSORS(tensor), &found);
}
