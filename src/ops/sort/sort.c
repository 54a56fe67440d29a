/* sort, argsort and topk. */
#include "ops/reduce/reduction.h"
#include "ops/sort/loop.h"

typedef struct ordering {
    bool descending;
    int dim; /* The rule sets this, from one of the call's numbers. */
} ordering;

static bool plan_sort(swi_job *job, swi_result_plan *out) {
    ordering *order = job->settings;
    if (!swi_is_in_domain(job, SWI_ORDERED, NULL) ||
        !swi_wrap_dim(job->attempt.call->numbers[0], swi_rank(job, 0), &order->dim,
                      &job->refusal.why) ||
        !swi_like_input(job, out))
        return false;
    if (job->attempt.call->op->extra_results)
        swi_plan_indices(out);
    else
        out->dtype = SW_INT64;
    return true;
}

static bool plan_topk(swi_job *job, swi_result_plan *out) {
    ordering *order = job->settings;
    int64_t k = job->attempt.call->numbers[0];
    sw_layout cut;
    swi_step_layout(job->steps[0], &cut);
    if (!swi_is_in_domain(job, SWI_ORDERED_NUMBERS, NULL) ||
        !swi_wrap_dim(job->attempt.call->numbers[1], cut.rank, &order->dim, &job->refusal.why))
        return false;
    if (k < 0)
        return SWI_REFUSE_JOB(job, .reason = "k is {0}, which is negative", .facts = {k});
    if (cut.rank == 0 && k > 1)
        return SWI_REFUSE_JOB(job, .fault = SW_FAULT_RANK, .facts = {k},
                              .reason = "k is {0}, but the tensor is one number");
    if (cut.rank && k > cut.shape[order->dim])
        return SWI_REFUSE_JOB(job, .fault = SW_FAULT_SIZE, .dims = {order->dim},
                              .reason = "k is {0}, but dim {1} has size {2}",
                              .facts = {k, order->dim, cut.shape[order->dim]});
    cut.shape[order->dim] = k;
    job->work = job->steps[0]->numel;
    if (!swi_row_major(job, swi_shape(&cut), out))
        return false;
    swi_plan_indices(out);
    return true;
}

/* The last result is the indices. */
static bool run(swi_job *job, const swi_operand *out) {
    const ordering *order = job->settings;
    const sw_layout *layout = &job->results->layout;
    int last = job->attempt.call->op->extra_results;
    swi_operand input = swi_elements(job, 0);
    return swi_sort(&(swi_sorting){.rank = layout->rank,
                                   .dim = order->dim,
                                   .shape = swi_shape_of(job, 0).values,
                                   .wanted = layout->rank ? layout->shape[order->dim] : 1,
                                   .descending = order->descending,
                                   .input = input,
                                   .values = {last ? out->data : NULL, input.dtype, out->strides},
                                   .indices = out[last]});
}

sw_pair sw_sort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool descending) {
    static const swi_op op = {
        .form = "sort(%a)", .verb = "sort", .extra_results = 1, .plan = plan_sort, .run = run};
    swi_call call = {
        .op = &op, .form = descending ? "sort(%a, descending=True)" : NULL, .numbers = {dim}};
    return swi_make_pair(site, &call, SW_TENSORS(tensor), &(ordering){.descending = descending});
}

sw_tensor *sw_argsort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                         bool descending) {
    static const swi_op op = {.form = "argsort(%a)", .verb = "sort", .plan = plan_sort, .run = run};
    swi_call call = {
        .op = &op, .form = descending ? "argsort(%a, descending=True)" : NULL, .numbers = {dim}};
    return swi_make(site, &call, SW_TENSORS(tensor), &(ordering){.descending = descending});
}

sw_pair sw_topk_at(const sw_site *site, const sw_tensor *tensor, int64_t k, int64_t dim,
                   bool largest) {
    static const swi_op op = {.form = "topk(%i, %a)",
                              .verb = "take the top k of",
                              .extra_results = 1,
                              .plan = plan_topk,
                              .run = run};
    swi_call call = {
        .op = &op, .form = largest ? NULL : "topk(%i, %a, largest=False)", .numbers = {k, dim}};
    return swi_make_pair(site, &call, SW_TENSORS(tensor), &(ordering){.descending = largest});
}
