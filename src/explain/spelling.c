#include "explain/spelling.h"

#include "history/axes.h"

/* An operand may come from another library than the call, and is changed in its own. But a Keras
 * layer takes and gives its backend's tensors, so there the call knows better. */
const swi_dialect *swi_dialect_for(const swi_search *search) {
    sw_dialect call = search->finding->dialect, own = swi_dialect_name(&search->operand->site);
    bool follows_call = (own == SW_DIALECT_KERAS && call != SW_DIALECT_NUMPY) ||
                        (own == SW_DIALECT_PYTORCH && call == SW_DIALECT_KERAS);
    return swi_dialect_called(follows_call ? call : own);
}

/* A call as a deed, with room for the arguments that the deed takes. */
typedef struct phrase {
    swi_call call;
    int64_t list[SW_MAX_DIMS];
    sw_subscript subscripts[SW_MAX_DIMS + 1];
} phrase;

/* A size that is not known can only be left to infer. Returns whether at most one is. */
static bool list_sizes(phrase *said, sw_dims sizes) {
    int inferred = 0;
    for (size_t d = 0; d < sizes.count; d++) {
        said->list[d] = swi_is_unknown_size(sizes.values[d]) ? -1 : sizes.values[d];
        inferred += said->list[d] == -1 ? 1 : 0;
    }
    said->call.lists[0] = sw_dims_of(said->list, sizes.count);
    return inferred <= 1;
}

static swi_deed as_reshape(phrase *said, const sw_layout *after) {
    bool has_shape = said->call.op == &swi_op_view || said->call.op == &swi_op_reshape;
    return (has_shape && list_sizes(said, said->call.lists[0])) ||
                   list_sizes(said, swi_shape(after))
               ? SWI_DEED_RESHAPE
               : SWI_DEEDS;
}

static swi_deed as_broadcast(phrase *said, const sw_layout *after) {
    list_sizes(said, swi_shape(after));
    for (int d = 0; d < after->rank; d++)
        if (said->list[d] == -1)
            return SWI_DEEDS;
    return SWI_DEED_BROADCAST;
}

/* The order shows in a layout whose strides are the numbers of its dims. */
static swi_deed as_permutation(phrase *said, int rank) {
    sw_layout numbered, moved;
    bool copies;
    swi_layout_begin(&numbered, 0);
    for (int d = 0; d < rank; d++)
        swi_layout_push(&numbered, 1, d);
    if (!swi_call_apply(&said->call, &numbered, &moved, &copies, NULL))
        return SWI_DEEDS;
    list_sizes(said, swi_strides(&moved));
    return rank == 2 && said->list[0] == 1 ? SWI_DEED_FLIP : SWI_DEED_PERMUTE;
}

static swi_deed as_new_axis(phrase *said, int rank) {
    int dim = swi_wrapped(said->call.numbers[0], rank + 1);
    size_t count = 0;
    if (dim == rank && rank > 1)
        said->subscripts[count++] = SW_ELLIPSIS;
    else
        while (count < (size_t)dim)
            said->subscripts[count++] = SW_SLICE(SW_OMITTED, SW_OMITTED, 1);
    said->subscripts[count++] = SW_NEW_AXIS;
    said->call = swi_index_call((sw_subscripts){said->subscripts, count});
    return SWI_DEED_INDEX;
}

/* Gives the phrase's call the arguments of its deed. Returns SWI_DEEDS if it is none of them. */
static swi_deed find_deed(phrase *said, const sw_layout *before, const sw_layout *after) {
    static const struct {
        const swi_op *op;
        swi_deed deed;
    } alike[] = {{&swi_op_squeeze_dims, SWI_DEED_SQUEEZE},
                 {&swi_op_index, SWI_DEED_INDEX},
                 {&swi_op_to, SWI_DEED_CONVERT},
                 {&swi_op_clone, SWI_DEED_COPY},
                 {&swi_op_contiguous, SWI_DEED_PACK}};
    const swi_op *op = said->call.op;
    for (size_t i = 0; i < SWI_COUNT(alike); i++)
        if (op == alike[i].op)
            return alike[i].deed;
    if (op == &swi_op_unsqueeze)
        return as_new_axis(said, before->rank);
    if (op == &swi_op_expand)
        return as_broadcast(said, after);
    if (op == &swi_op_transpose || op == &swi_op_t || op == &swi_op_T || op == &swi_op_mT ||
        op == &swi_op_permute || op == &swi_op_movedim)
        return as_permutation(said, before->rank);
    if (op->traits & SWI_REGROUPS)
        return as_reshape(said, after);
    return op->traits & SWI_INTERLEAVES ? SWI_DEED_REPEAT : SWI_DEEDS;
}

/* The code around a proposal is the refused call as PyTorch has it, so that is left out. */
static const char *name_of(const swi_search *search) {
    return search->name ? search->name : search->before && !search->after ? search->before : "x";
}

bool swi_spell(swi_fix *fix, const swi_dialect *dialect, const swi_search *search,
               const swi_proposal *proposal) {
    const char *openings[SWI_COUNT(proposal->calls)];
    size_t count = 0;
    swi_text rest = {0};
    sw_layout before, after = {0};
    swi_step_layout(search->operand, &before);
    for (size_t i = 0; i < SWI_COUNT(proposal->calls) && proposal->calls[i].op; i++) {
        phrase said = {.call = proposal->calls[i]};
        swi_call_apply(&said.call, &before, &after, &(bool){false}, NULL);
        if (count && swi_call_has(&said.call, SWI_REGROUPS) &&
            swi_dims_equal(swi_shape(&before), swi_shape(&after)))
            continue;
        swi_deed deed = find_deed(&said, &before, &after);
        if (deed == SWI_DEEDS || !dialect->spellings[deed].form) {
            swi_text_free_scratch(&rest, &search->finding->message);
            return false;
        }
        openings[count++] = dialect->spellings[deed].opening;
        said.call.form = dialect->spellings[deed].form;
        swi_call_write(&rest, NULL, &said.call);
        swi_layout_copy(&before, &after);
    }
    while (count)
        swi_text_add(&fix->code, openings[--count]);
    swi_text_add(&fix->code, name_of(search));
    if (!search->is_earlier)
        swi_fix_set_subject(fix, swi_text_string(&fix->code), search->operand);
    swi_text_add_text(&fix->code, &rest);
    swi_text_free(&rest);
    return true;
}
