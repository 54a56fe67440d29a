#include "ops/view/view.h"

#include <string.h>

#include "layout/part.h"

static const char nearest_entry[] = "takes the nearest entry that exists";

/* Tries `first`, and then the refused call as it was. */
static bool try_first(swi_search search, swi_call first, const char *remark, bool same_values) {
    return swi_try_fix(search, (swi_proposal){.calls = {first, *search.call},
                                              .remark = remark,
                                              .same_values = same_values});
}

/* Returns the refused call with `values` for its first list. */
static swi_call with_list(swi_search search, const int64_t *values, size_t count) {
    swi_call call = *search.call;
    call.lists[0] = sw_dims_of(values, count);
    return call;
}

/* Copies the refused call's first list and returns its length, or 0 if it cannot be read. */
static size_t copy_list(swi_search search, int64_t *values) {
    sw_dims list = search.call->lists[0];
    if (!list.values || list.count > SW_MAX_DIMS)
        return 0;
    memcpy(values, list.values, list.count * sizeof *values);
    return list.count;
}

static int64_t clamp_index(int64_t index, int64_t size) {
    return swi_min(swi_max(index, -size), size - 1);
}

/* ---- Dims that do not exist ---- */

static bool changes_layout(const swi_step *input, const swi_call *call) {
    sw_layout in, out;
    bool copies;
    swi_step_layout(input, &in);
    return swi_call_apply(call, &in, &out, &copies, NULL) &&
           !(swi_dims_equal(swi_shape(&in), swi_shape(&out)) &&
             swi_dims_equal(swi_strides(&in), swi_strides(&out)));
}

/* Lowers each positive dim by `shift`, and moves any that is still out of range to the nearest that
 * exists. A call that then does nothing, such as transpose(1, 1), is not what was meant. */
static bool try_other_dims(swi_search search, int shift) {
    swi_call call = *search.call;
    int64_t rank = search.operand->rank, dims[SW_MAX_DIMS];
    if (call.op == &swi_op_unsqueeze)
        rank++;
    for (int i = 0; i < call.op->dim_count; i++) {
        int64_t *dim = &call.numbers[call.op->first_dim + i];
        *dim = clamp_index(*dim > 0 ? *dim - shift : *dim, rank);
    }
    if (call.op == &swi_op_squeeze_dims || swi_call_has(&call, SWI_REDUCES)) {
        call.lists[0] = sw_dims_of(dims, copy_list(search, dims));
        for (size_t i = 0; i < call.lists[0].count; i++)
            dims[i] = clamp_index(dims[i], rank);
    }
    return changes_layout(search.operand, &call) && swi_try_call(search, call, NULL);
}

void swi_guess_dims(swi_search search) {
    if (search.why->fault != SW_FAULT_RANK)
        return;
    bool is_out_of_range = search.why->category == SW_INDEX_ERROR;
    if (!(is_out_of_range && (try_other_dims(search, 0) || try_other_dims(search, 1))))
        try_first(search, swi_unsqueeze_call(0), NULL, false);
}

void swi_guess_matrix(swi_search search) {
    bool is_in_place = search.call->form != NULL;
    swi_call swap = {.op = &swi_op_transpose,
                     .form = is_in_place ? "transpose_(%a, %a)" : NULL,
                     .numbers = {-2, -1}};
    swi_try_call(search, search.call->op == &swi_op_t ? swap : swi_unsqueeze_call(1), NULL);
    if (search.finding->fix_count == 0)
        try_first(search, swi_unsqueeze_call(1), NULL, false);
}

void swi_guess_permute(swi_search search) {
    int64_t given[SW_MAX_DIMS], dims[SW_MAX_DIMS];
    int count = (int)copy_list(search, given), rank = search.operand->rank;
    if (count == rank + 1)
        try_first(search, swi_unsqueeze_call(0), NULL, false);
    if (count < rank && count > 0) {
        int leading = rank - count;
        for (int d = 0; d < rank; d++) {
            int64_t named = d < leading ? -1 : given[d - leading];
            dims[d] = d < leading ? d : named >= 0 && named < count ? named + leading : named;
        }
        swi_try_call(search, with_list(search, dims, (size_t)rank), NULL);
    }
    /* The dims that were named come first, in their order, and then the rest. */
    uint64_t used = 0;
    size_t placed = 0;
    for (int i = 0; i < count + rank && count <= rank; i++) {
        int d = i - count;
        if ((i >= count || swi_wrap_real_dim(given[i], rank, &d, NULL)) && !(used & swi_bit(d))) {
            used |= swi_bit(d);
            dims[placed++] = d;
        }
    }
    swi_try_call(search, with_list(search, dims, placed), NULL);
}

/* ---- New shapes ---- */

static void try_closing_gap(swi_search search) {
    swi_try_fix(search, (swi_proposal){.calls = {swi_reshape_call(search.call->lists[0])},
                                       .same_values = true});
    sw_layout layout;
    int order[SW_MAX_DIMS];
    int64_t dims[SW_MAX_DIMS];
    swi_step_layout(search.operand, &layout);
    sw_layout_order(&layout, order);
    for (int d = 0; d < layout.rank; d++)
        dims[d] = order[layout.rank - 1 - d];
    swi_call permute = {.op = &swi_op_permute, .lists = {sw_dims_of(dims, (size_t)layout.rank)}};
    try_first(search, permute, "the elements come in another order", false);
}

static bool try_shape(swi_search search, const int64_t *sizes, size_t count) {
    swi_call call = with_list(search, sizes, count);
    return swi_try_call(search, call, NULL) ||
           (call.op == &swi_op_view && swi_try_call(search, swi_reshape_call(call.lists[0]), NULL));
}

/* Lets one size be inferred, the last first: the first is usually a batch, which -1 would swallow.
 * If the list is a whole shape, another -1 takes the size that the input has in its place. */
static void try_inferring(swi_search search, bool is_whole_shape) {
    int64_t sizes[SW_MAX_DIMS];
    size_t count = copy_list(search, sizes);
    for (size_t inferred = count; inferred-- > 0 && search.finding->fix_count < 2;) {
        copy_list(search, sizes);
        bool had_another = false;
        for (size_t d = 0; d < count && is_whole_shape; d++)
            if (sizes[d] == -1 && d != inferred && (int)d < search.operand->rank) {
                sizes[d] = swi_step_size(search.operand, (int)d);
                had_another = true;
            }
        sizes[inferred] = -1;
        if (try_shape(search, sizes, count) && had_another)
            return;
    }
}

void swi_guess_shape(swi_search search) {
    if (search.why->fault == SW_FAULT_GAP)
        try_closing_gap(search);
    else
        try_inferring(search, true);
}

void swi_guess_unflatten(swi_search search) {
    if (search.why->fault == SW_FAULT_RANK)
        swi_guess_dims(search);
    else
        try_inferring(search, false);
}

void swi_guess_flatten(swi_search search) {
    const int64_t *dims = search.call->numbers;
    if (search.why->fault == SW_FAULT_RANK)
        swi_guess_dims(search);
    else
        swi_try_call(search, (swi_call){.op = &swi_op_flatten, .numbers = {dims[1], dims[0]}},
                     NULL);
}

void swi_guess_expand(swi_search search) {
    swi_try_realignments(search, search.call);
}

void swi_guess_bytes(swi_search search) {
    swi_call contiguous = {.op = &swi_op_contiguous, .numbers = {SW_CONTIGUOUS_FORMAT}};
    if (!try_first(search, contiguous, NULL, true) &&
        !try_first(search, swi_clone_call(SW_PRESERVE_FORMAT), NULL, true))
        try_first(search, swi_clone_call(SW_CONTIGUOUS_FORMAT), NULL, true);
}

/* ---- Arguments that go past the end of a dim ---- */

/* Returns whether a size stood in the way, and gives it. If not, it guesses at the dims instead. */
static bool went_past_end(swi_search search, int64_t *size) {
    if (search.why->fault != SW_FAULT_SIZE) {
        swi_guess_dims(search);
        return false;
    }
    *size = swi_step_size(search.operand, search.why->dims[0]);
    return true;
}

void swi_guess_index(swi_search search) {
    int64_t size;
    if (!went_past_end(search, &size))
        return;
    sw_subscripts given = swi_call_subscripts(search.call);
    sw_subscript items[SWI_MAX_SUBSCRIPTS];
    int dim = 0, unnamed = swi_unnamed_dims(search.operand->rank, given);
    for (size_t i = 0; i < given.count; i++) {
        items[i] = given.values[i];
        if (items[i].kind == SW_SUBSCRIPT_INTEGER)
            items[i].start = clamp_index(items[i].start, swi_step_size(search.operand, dim));
        dim += swi_subscript_width(items[i].kind, &unnamed);
    }
    swi_try_call(search, swi_index_call((sw_subscripts){items, given.count}), nearest_entry);
}

void swi_guess_select(swi_search search) {
    swi_call call = *search.call;
    int64_t size, *index = &call.numbers[1];
    if (went_past_end(search, &size)) {
        *index = clamp_index(*index, size);
        swi_try_call(search, call, nearest_entry);
    }
}

void swi_guess_narrow(swi_search search) {
    swi_call call = *search.call;
    int64_t size, start = call.numbers[1], *length = &call.numbers[2];
    if (went_past_end(search, &size) && start >= -size && start <= size) {
        *length = start < 0 ? -start : size - start;
        swi_try_call(search, call, NULL);
    }
}

void swi_guess_unfold(swi_search search) {
    swi_call call = *search.call;
    int64_t *window = &call.numbers[1];
    if (went_past_end(search, window))
        swi_try_call(search, call, NULL);
}

void swi_guess_sizes(swi_search search) {
    int64_t size, sizes[SW_MAX_DIMS];
    size_t count = copy_list(search, sizes);
    if (went_past_end(search, &size) && search.why->kind == SW_SIZE_MISMATCH && count) {
        int64_t total = search.why->facts[0];
        sizes[count - 1] = size - (total - sizes[count - 1]);
        swi_try_call(search, with_list(search, sizes, count), "the last piece takes what is left");
    }
}
