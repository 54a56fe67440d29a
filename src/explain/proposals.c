/* What the author of a refused call probably meant. A guess may be wild, because fix.c drops those
 * that do not work. */
#include <string.h>

#include "explain/fix.h"
#include "layout/part.h"

typedef struct {
    sw_finding *finding;
    const swi_step *input;
    swi_call call;
    const sw_refusal *why;
} failure;

static bool try_instead(const failure *failed, swi_call call, const char *remark) {
    swi_proposal proposal = {.calls = {call}, .count = 1, .remark = remark};
    return swi_try_fix(failed->finding, failed->input, &proposal);
}

static bool try_first(const failure *failed, swi_call first, const char *remark, bool same_values) {
    swi_proposal proposal = {
        .calls = {first, failed->call}, .count = 2, .remark = remark, .same_values = same_values};
    return swi_try_fix(failed->finding, failed->input, &proposal);
}

/* The failed call with `values` for its first list. */
static swi_call with_list(const failure *failed, const int64_t *values, size_t count) {
    swi_call call = failed->call;
    call.lists[0] = sw_dims_of(values, count);
    return call;
}

static size_t copy_list(const failure *failed, int64_t *values) {
    sw_dims list = failed->call.lists[0];
    if (!list.values || list.count > SW_MAX_DIMS)
        return 0;
    memcpy(values, list.values, list.count * sizeof *values);
    return list.count;
}

static void propose_for_gap(const failure *failed) {
    swi_proposal reshape = {.calls = {{.rule = SWI_RULE_RESHAPE, .lists = {failed->call.lists[0]}}},
                            .count = 1,
                            .same_values = true};
    swi_try_fix(failed->finding, failed->input, &reshape);
    sw_layout layout;
    int order[SW_MAX_DIMS];
    int64_t dims[SW_MAX_DIMS];
    swi_step_layout(failed->input, &layout);
    sw_layout_order(&layout, order);
    for (int d = 0; d < layout.rank; d++)
        dims[d] = order[layout.rank - 1 - d];
    swi_call permute = {.rule = SWI_RULE_PERMUTE, .lists = {sw_dims_of(dims, (size_t)layout.rank)}};
    try_first(failed, permute, "the elements come in another order", false);
}

static bool try_shape(const failure *failed, const int64_t *sizes, size_t count) {
    swi_call call = with_list(failed, sizes, count);
    if (try_instead(failed, call, NULL))
        return true;
    swi_call reshape = {.rule = SWI_RULE_RESHAPE, .lists = {call.lists[0]}};
    return call.rule == SWI_RULE_VIEW && try_instead(failed, reshape, NULL);
}

/* Lets one size be inferred, the last first: the first is usually a batch, which -1 would swallow.
 * Another -1 takes the size that the input has in its place. */
static void propose_inferred_size(const failure *failed) {
    int64_t sizes[SW_MAX_DIMS];
    size_t count = copy_list(failed, sizes);
    for (size_t inferred = count; inferred-- > 0 && failed->finding->fix_count < 2;) {
        copy_list(failed, sizes);
        bool had_another = false;
        for (size_t d = 0; d < count; d++)
            if (sizes[d] == -1 && d != inferred && (int)d < failed->input->rank &&
                failed->call.rule != SWI_RULE_UNFLATTEN) {
                sizes[d] = swi_step_size(failed->input, (int)d);
                had_another = true;
            }
        sizes[inferred] = -1;
        if (try_shape(failed, sizes, count) && had_another)
            return;
    }
}

static int64_t clamp_index(int64_t index, int64_t size) {
    return swi_min(swi_max(index, -size), size - 1);
}

static bool changes_layout(const failure *failed, const swi_call *call) {
    sw_layout in, out;
    bool copies;
    swi_step_layout(failed->input, &in);
    return swi_call_apply(call, &in, &out, &copies, NULL) &&
           !(swi_dims_equal(swi_shape(&in), swi_shape(&out)) &&
             swi_dims_equal(swi_strides(&in), swi_strides(&out)));
}

/* Lowers each positive dim by `shift`, and moves any that is still out of range to the nearest that
 * exists. A call that then does nothing, such as transpose(1, 1), is not what was meant. */
static bool try_other_dims(const failure *failed, int shift) {
    swi_call call = failed->call;
    int64_t rank = failed->input->rank + (call.rule == SWI_RULE_UNSQUEEZE), dims[SW_MAX_DIMS];
    int64_t *number = call.numbers;
    for (const char *form = swi_call_form(&call); (form = strchr(form, '%')); form++) {
        if (form[1] == 'a')
            *number = clamp_index(*number - (*number > 0 ? shift : 0), rank);
        number += strchr("aidm", form[1]) != NULL;
    }
    if (call.rule == SWI_RULE_SQUEEZE_DIMS || call.rule == SWI_RULE_REDUCE) {
        call.lists[0] = sw_dims_of(dims, copy_list(failed, dims));
        for (size_t i = 0; i < call.lists[0].count; i++)
            dims[i] = clamp_index(dims[i], rank);
    }
    return changes_layout(failed, &call) && try_instead(failed, call, NULL);
}

static void propose_nearest_entries(const failure *failed) {
    sw_subscripts given = swi_call_subscripts(&failed->call);
    sw_subscript items[SWI_MAX_SUBSCRIPTS];
    int dim = 0, unnamed = swi_unnamed_dims(failed->input->rank, given);
    for (size_t i = 0; i < given.count; i++) {
        items[i] = given.values[i];
        if (items[i].kind == SW_SUBSCRIPT_INTEGER)
            items[i].start = clamp_index(items[i].start, swi_step_size(failed->input, dim));
        dim += swi_subscript_width(items[i].kind, &unnamed);
    }
    try_instead(failed, swi_index_call((sw_subscripts){items, given.count}),
                "takes the nearest entry that exists");
}

/* Shrinks the argument that went past the end of a dim. */
static void propose_for_size(const failure *failed) {
    swi_call call = failed->call;
    int64_t size = swi_step_size(failed->input, failed->why->dims[0]), sizes[SW_MAX_DIMS];
    int64_t *n = call.numbers;
    size_t count = copy_list(failed, sizes);
    if (call.rule == SWI_RULE_INDEX) {
        propose_nearest_entries(failed);
    } else if (call.rule == SWI_RULE_SELECT) {
        n[1] = clamp_index(n[1], size);
        try_instead(failed, call, "takes the nearest entry that exists");
    } else if (call.rule == SWI_RULE_NARROW && n[1] >= -size && n[1] <= size) {
        n[2] = n[1] < 0 ? -n[1] : size - n[1];
        try_instead(failed, call, NULL);
    } else if (call.rule == SWI_RULE_UNFOLD) {
        n[1] = size;
        try_instead(failed, call, NULL);
    } else if (failed->why->kind == SW_SIZE_MISMATCH && count) {
        sizes[count - 1] = size - (failed->why->facts[0] - sizes[count - 1]);
        try_instead(failed, with_list(failed, sizes, count), "the last piece takes what is left");
    }
}

static void propose_order(const failure *failed) {
    int64_t given[SW_MAX_DIMS], dims[SW_MAX_DIMS];
    int count = (int)copy_list(failed, given), rank = failed->input->rank;
    if (count == rank + 1)
        try_first(failed, (swi_call){.rule = SWI_RULE_UNSQUEEZE, .numbers = {0}}, NULL, false);
    if (count < rank && count > 0) {
        int leading = rank - count;
        for (int d = 0; d < rank; d++) {
            int64_t named = d < leading ? -1 : given[d - leading];
            dims[d] = d < leading ? d : named >= 0 && named < count ? named + leading : named;
        }
        try_instead(failed, with_list(failed, dims, (size_t)rank), NULL);
    }
    /* The dims that were named, in their order, and then the rest. */
    uint64_t used = 0;
    size_t placed = 0;
    for (int i = 0; i < count + rank && count <= rank; i++) {
        int d = i - count;
        if ((i >= count || swi_wrap_real_dim(given[i], rank, &d, NULL)) && !(used >> d & 1)) {
            used |= (uint64_t)1 << d;
            dims[placed++] = d;
        }
    }
    try_instead(failed, with_list(failed, dims, placed), NULL);
}

static void propose_for_bytes(const failure *failed) {
    swi_call contiguous = {.rule = SWI_RULE_CONTIGUOUS, .numbers = {SW_CONTIGUOUS_FORMAT}};
    swi_call clone = {.rule = SWI_RULE_CLONE, .numbers = {SW_PRESERVE_FORMAT}};
    swi_call dense_clone = {.rule = SWI_RULE_CLONE, .numbers = {SW_CONTIGUOUS_FORMAT}};
    swi_call flat = {.rule = SWI_RULE_RESHAPE, .lists = {SW_DIMS(-1)}};
    if (!try_first(failed, contiguous, NULL, true) && !try_first(failed, clone, NULL, true) &&
        !try_first(failed, dense_clone, NULL, true) && failed->call.rule == SWI_RULE_VIEW_DTYPE)
        try_first(failed, flat, NULL, false);
    if (failed->call.rule == SWI_RULE_VIEW_DTYPE)
        try_instead(failed, (swi_call){.rule = SWI_RULE_TO, .numbers = {failed->call.numbers[0]}},
                    "converts the values instead of rereading their bytes");
}

void swi_propose_realignments(sw_finding *finding, const swi_step *input, swi_proposal frame) {
    frame.calls[1] = frame.calls[0];
    frame.count++;
    for (int d = input->rank; d > 0; d--) {
        frame.calls[0] = (swi_call){.rule = SWI_RULE_UNSQUEEZE, .numbers = {d}};
        swi_try_fix(finding, input, &frame);
    }
    frame.calls[0] = (swi_call){.rule = input->rank == 2 ? SWI_RULE_T : SWI_RULE_MT};
    swi_try_fix(finding, input, &frame);
    for (int64_t d = 0; d < input->rank; d++) {
        frame.calls[0] = (swi_call){.rule = SWI_RULE_SQUEEZE_DIMS, .lists = {sw_dims_of(&d, 1)}};
        swi_try_fix(finding, input, &frame);
    }
}

static void propose_for_rank(const failure *failed) {
    swi_rule rule = failed->call.rule;
    swi_call unsqueeze = {.rule = SWI_RULE_UNSQUEEZE, .numbers = {rule == SWI_RULE_MT}};
    swi_call swap = {.rule = SWI_RULE_TRANSPOSE,
                     .form = failed->call.form ? "transpose_(%a, %a)" : NULL,
                     .numbers = {-2, -1}};
    if (rule == SWI_RULE_T_MATRIX)
        try_instead(failed, swap, NULL);
    else if (rule == SWI_RULE_MT)
        try_instead(failed, unsqueeze, NULL);
    else if (failed->why->category == SW_INDEX_ERROR && !try_other_dims(failed, 0))
        try_other_dims(failed, 1);
    if (failed->finding->fix_count == 0)
        try_first(failed, unsqueeze, NULL, false);
}

void swi_propose_fixes(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why) {
    failure failed = {
        .finding = finding, .input = attempt->input, .call = *attempt->call, .why = why};
    swi_rule rule = failed.call.rule;
    const int64_t *n = failed.call.numbers;
    if (why->fault == SW_FAULT_GAP)
        propose_for_gap(&failed);
    else if (rule == SWI_RULE_VIEW || rule == SWI_RULE_RESHAPE ||
             (rule == SWI_RULE_UNFLATTEN && why->fault != SW_FAULT_RANK))
        propose_inferred_size(&failed);
    else if (rule == SWI_RULE_PERMUTE)
        propose_order(&failed);
    else if (rule == SWI_RULE_EXPAND)
        swi_propose_realignments(finding, failed.input,
                                 (swi_proposal){.calls = {failed.call}, .count = 1});
    else if (rule == SWI_RULE_VIEW_DTYPE || rule == SWI_RULE_VIEW_AS_COMPLEX)
        propose_for_bytes(&failed);
    else if (why->fault == SW_FAULT_SIZE)
        propose_for_size(&failed);
    else if (why->fault == SW_FAULT_RANK)
        propose_for_rank(&failed);
    else if (rule == SWI_RULE_FLATTEN)
        try_instead(&failed, (swi_call){.rule = rule, .numbers = {n[1], n[0]}}, NULL);
}
