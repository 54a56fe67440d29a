#include "layout/reduce.h"
#include "ops/reduce/reduction.h"
#include "ops/sort/loop.h"

typedef struct {
    int dim;
    bool descending, has_values;
    sw_layout out;
} ordering;

static bool compute(const sw_tensor *tensor, const ordering *order, sw_pair pair) {
    const sw_layout *out = &order->out;
    swi_access from;
    swi_access_open(&from, tensor);
    swi_sorting sorting = {
        .rank = out->rank,
        .dim = order->dim,
        .shape = from.layout.shape,
        .wanted = out->rank ? out->shape[order->dim] : 1,
        .descending = order->descending,
        .input = swi_access_operand(&from),
        .values = {pair.values ? pair.values->storage->data : NULL, from.dtype, out->strides},
        .indices = {pair.indices->storage->data, SW_INT64, out->strides}};
    swi_loop loop = swi_loop_begin(tensor->step->numel);
    bool succeeded = swi_sort(&sorting);
    swi_loop_end(loop);
    swi_access_close(&from);
    return succeeded;
}

static sw_pair run(const swi_attempt *attempt, const sw_tensor *tensor, const ordering *order) {
    swi_request request = {
        .layout = &order->out, .dtype = tensor->step->dtype, .device = tensor->storage->device};
    sw_pair pair;
    sw_error *error = swi_allocate_pair(attempt, request, order->has_values, true, &pair);
    if (error)
        return swi_pair_failing(error);
    if (swi_is_meta(tensor) || pair.indices->step->numel == 0 || compute(tensor, order, pair))
        return pair;
    return swi_pair_failing(swi_abandon_pair(pair));
}

static sw_pair sort(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool descending,
                    bool has_values) {
    static const char *const forms[2][2] = {{"argsort(%a)", "argsort(%a, descending=True)"},
                                            {"sort(%a)", "sort(%a, descending=True)"}};
    swi_call call = {.rule = SWI_RULE_NONE,
                     .form = forms[has_values][descending],
                     .verb = "sort",
                     .numbers = {dim}};
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ORDERED);
    if (error)
        return swi_pair_failing(error);
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    ordering order;
    order.descending = descending;
    order.has_values = has_values;
    sw_layout in;
    sw_refusal why;
    swi_step_layout(tensor->step, &in);
    if (!swi_wrap_dim(dim, in.rank, &order.dim, &why) ||
        !sw_layout_like(&in, SW_PRESERVE_FORMAT, &order.out, &why))
        return swi_pair_failing(swi_explain_failure(&attempt, &why));
    return run(&attempt, tensor, &order);
}

sw_pair sw_sort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim, bool descending) {
    return sort(site, tensor, dim, descending, true);
}

sw_tensor *sw_argsort_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                         bool descending) {
    sw_pair pair = sort(site, tensor, dim, descending, false);
    sw_release(pair.values);
    return pair.indices;
}

sw_pair sw_topk_at(const sw_site *site, const sw_tensor *tensor, int64_t k, int64_t dim,
                   bool largest) {
    swi_call call = {.rule = SWI_RULE_COMPUTE,
                     .form = largest ? "topk(%i, %a)" : "topk(%i, %a, largest=False)",
                     .verb = "take the top k of",
                     .numbers = {k, dim}};
    sw_error *error = swi_check_reducible(site, &call, tensor, SWI_ORDERED_NUMBERS);
    if (error)
        return swi_pair_failing(error);
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    ordering order;
    order.descending = largest;
    order.has_values = true;
    sw_layout in;
    sw_refusal why;
    swi_step_layout(tensor->step, &in);
    if (!swi_wrap_dim(dim, in.rank, &order.dim, &why) ||
        !swi_layout_topk(&in, k, order.dim, &order.out, &why))
        return swi_pair_failing(swi_explain_failure(&attempt, &why));
    return run(&attempt, tensor, &order);
}
