/* split, chunk and unbind, whose views are made on demand. */
#include <stridewise/views.h>

#include "base/memory.h"
#include "history/site.h"
#include "tensor/tensor.h"

struct sw_pieces {
    sw_tensor whole; /* counts on the storage and the step, so that later changes do not matter */
    sw_site site;
    swi_call call;
    int64_t count;
    int64_t ends[]; /* for split_with_sizes: where each piece ends */
};

static bool count_pieces(const swi_call *call, const sw_layout *in, int64_t *count,
                         sw_refusal *why) {
    const int64_t *n = call->numbers;
    if (call->rule == SWI_RULE_SPLIT)
        return sw_layout_split(in, n[0], n[1], 0, NULL, count, why);
    if (call->rule == SWI_RULE_CHUNK)
        return sw_layout_chunk(in, n[0], n[1], 0, NULL, count, why);
    if (call->rule == SWI_RULE_UNBIND)
        return sw_layout_unbind(in, n[0], 0, NULL, count, why);
    return sw_layout_split_with_sizes(in, call->lists[0], n[0], 0, NULL, count, why);
}

static sw_error *cut(const sw_site *site, const sw_tensor *tensor, swi_call call,
                     sw_pieces **result) {
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (!result)
        return swi_explain_null(&attempt, "place for the pieces");
    *result = NULL;
    if (swi_failed(tensor))
        return swi_error_of(&attempt, tensor);
    sw_layout layout;
    sw_refusal why;
    int64_t count;
    swi_step_layout(tensor->step, &layout);
    if (!count_pieces(&call, &layout, &count, &why))
        return swi_explain_refusal(&attempt, &why);
    sw_dims sizes = call.lists[0];
    sw_pieces *pieces = swi_allocate(sizeof *pieces + sizes.count * sizeof(int64_t));
    if (!pieces)
        return &swi_out_of_memory_error;
    pieces->whole = (sw_tensor){.count = 1,
                                .storage = sw_storage_retain(tensor->storage),
                                .step = swi_step_retain(tensor->step),
                                .error = NULL};
    pieces->site = swi_site_keep(site);
    pieces->call = (swi_call){.rule = call.rule, .numbers = {call.numbers[0], call.numbers[1]}};
    pieces->count = count;
    for (size_t i = 0; i < sizes.count; i++)
        pieces->ends[i] = (i ? pieces->ends[i - 1] : 0) + sizes.values[i];
    *result = pieces;
    return NULL;
}

sw_error *sw_split_at(const sw_site *site, const sw_tensor *tensor, int64_t size, int64_t dim,
                      sw_pieces **pieces) {
    swi_call call = {.rule = SWI_RULE_SPLIT, .form = "split(%i, %a)", .numbers = {size, dim}};
    return cut(site, tensor, call, pieces);
}

sw_error *sw_split_with_sizes_at(const sw_site *site, const sw_tensor *tensor, sw_dims sizes,
                                 int64_t dim, sw_pieces **pieces) {
    swi_call call = {.rule = SWI_RULE_SPLIT_WITH_SIZES, .numbers = {dim}, .lists = {sizes}};
    return cut(site, tensor, call, pieces);
}

sw_error *sw_chunk_at(const sw_site *site, const sw_tensor *tensor, int64_t chunks, int64_t dim,
                      sw_pieces **pieces) {
    swi_call call = {.rule = SWI_RULE_CHUNK, .form = "chunk(%i, %a)", .numbers = {chunks, dim}};
    return cut(site, tensor, call, pieces);
}

sw_error *sw_unbind_at(const sw_site *site, const sw_tensor *tensor, int64_t dim,
                       sw_pieces **pieces) {
    return cut(site, tensor,
               (swi_call){.rule = SWI_RULE_UNBIND, .form = "unbind(%a)", .numbers = {dim}}, pieces);
}

int64_t sw_pieces_count(const sw_pieces *pieces) {
    return pieces ? pieces->count : 0;
}

/* A piece of split_with_sizes runs as a narrow, so that it need not carry the whole list. */
static sw_tensor *sized_piece(const sw_pieces *pieces, int64_t index) {
    swi_call call = {.rule = SWI_RULE_NARROW,
                     .form = "split(..., %a)[...]",
                     .verb = "split",
                     .numbers = {pieces->call.numbers[0]}};
    if (index < -pieces->count || index >= pieces->count) {
        swi_attempt attempt = swi_attempt_on(&pieces->site, &call, &pieces->whole);
        return swi_tensor_failing(SWI_FAIL(&attempt, .category = SW_INDEX_ERROR,
                                           .reason = "there is no piece {0} among {1}",
                                           .facts = {index, pieces->count}));
    }
    index += index < 0 ? pieces->count : 0;
    call.numbers[1] = index ? pieces->ends[index - 1] : 0;
    call.numbers[2] = pieces->ends[index] - call.numbers[1];
    return swi_tensor_apply(&pieces->site, &pieces->whole, &call);
}

sw_tensor *sw_pieces_get(const sw_pieces *pieces, int64_t index) {
    if (!pieces)
        return swi_tensor_failing(swi_explain_null(
            &(swi_attempt){.site = NULL, .call = &(swi_call){0}, .input = NULL}, "list of pieces"));
    swi_call call = pieces->call;
    if (call.rule == SWI_RULE_SPLIT_WITH_SIZES)
        return sized_piece(pieces, index);
    call.numbers[call.rule == SWI_RULE_UNBIND ? 1 : 2] = index;
    return swi_tensor_apply(&pieces->site, &pieces->whole, &call);
}

void sw_pieces_release(sw_pieces *pieces) {
    if (!pieces)
        return;
    sw_storage_release(pieces->whole.storage);
    swi_step_release(pieces->whole.step);
    swi_site_drop(&pieces->site);
    swi_free(pieces);
}
