#include "explain/broadcast.h"

#include <stdio.h>
#include <string.h>

#include "explain/claims.h"
#include "explain/failures.h"
#include "explain/fix.h"
#include "history/axes.h"
#include "layout/broadcast.h"

enum {
    NAME_BYTES = 32
};

/* The names of the parameters are PyTorch's, so other dialects go by the operands' order. */
static const char *name_of(const swi_attempt *attempt, const swi_broadcasting *operands, size_t k,
                           char buffer[NAME_BYTES]) {
    const swi_dialect *dialect = swi_dialect_at(attempt->site);
    if (operands->names && dialect->spellings && operands->count == 2)
        return k ? "right" : "left";
    if (operands->names)
        return operands->names[k];
    snprintf(buffer, NAME_BYTES, "%s[%zu]", dialect->entries, k);
    return buffer;
}

/* A frame is the call's code, cut in two where one operand ends. */
typedef struct frame {
    swi_text before, after;
} frame;

static frame frame_around(const swi_attempt *attempt, const swi_broadcasting *operands,
                          size_t which) {
    frame code = {0};
    char buffer[NAME_BYTES];
    if (!operands->names) {
        swi_text_add(&code.before, name_of(attempt, operands, which, buffer));
        return code;
    }
    swi_text *text = operands->is_method && which == 0 ? &code.after : &code.before;
    swi_text_add(text, text == &code.after ? "." : "");
    swi_call_write_name(text, NULL, attempt->call);
    size_t first_argument = operands->is_method ? 1 : 0;
    for (size_t k = first_argument; k < operands->count; k++) {
        swi_text_printf(text, "%s%s", k == first_argument ? "(" : ", ", operands->names[k]);
        text = k == which ? &code.after : text;
    }
    swi_text_add(text, ")");
    return code;
}

static void close_frame(frame *code, sw_finding *finding) {
    swi_text_free_scratch(&code->before, &finding->message);
    swi_text_free_scratch(&code->after, &finding->message);
}

/* Finds the shape that all the operands but one broadcast to, and returns whether they do. */
static bool shape_without(const swi_broadcasting *operands, size_t which, sw_layout *common) {
    swi_layout_begin(common, 0);
    for (size_t k = 0; k < operands->count; k++)
        if (k != which && operands->steps[k] &&
            !swi_broadcast_with(common, swi_step_shape(operands->steps[k]), NULL))
            return false;
    return true;
}

/* Says whether each step since `earlier` kept every dim in its place. After a layer or a transpose,
 * an earlier tensor of another shape would give another result, or none. */
static bool keeps_dims_since(const swi_step *step, const swi_step *earlier) {
    for (; step != earlier; step = step->parent)
        for (int d = 0; d < step->rank; d++) {
            swi_axis_origin axis = swi_step_axis(step, d);
            if (axis.change != SWI_AXIS_KEPT || axis.first != d)
                return false;
        }
    return true;
}

/* Offers keepdim=True, if a reduction left the operand with too few dims. The others' shape must
 * hold the result, or it would pair every element with every other. */
static bool try_keepdim(sw_finding *finding, const swi_broadcasting *operands, size_t which) {
    swi_blame rank = {.step = operands->steps[which], .fault = SW_FAULT_RANK, .dims = {0}};
    const swi_step *reduction = swi_blame_origin(rank).step;
    if (!reduction || !swi_call_has(&reduction->call, SWI_REDUCES) || !reduction->parent ||
        !keeps_dims_since(rank.step, reduction))
        return false;
    sw_layout kept, common, stretched;
    swi_step_layout(reduction->parent, &kept);
    for (int d = 0; d < kept.rank; d++)
        kept.shape[d] = reduction->call.dropped >> d & 1 ? 1 : kept.shape[d];
    if (!shape_without(operands, which, &common) ||
        !sw_layout_expand(&kept, swi_shape(&common), &stretched, NULL))
        return false;
    swi_text call = {0};
    frame code = {0};
    swi_call_write(&call, &reduction->site, &reduction->call);
    const char *written = swi_text_string(&call), *end = strrchr(written, ')');
    swi_text_add_bytes(&code.before, written, end ? (size_t)(end - written) : 0);
    swi_text_printf(&code.before, ", %s)", swi_dialect_at(&reduction->site)->keepdim);
    swi_text_add(&code.after, "in that earlier call, it gives shape ");
    swi_text_tuple(&code.after, swi_shape(&kept));
    swi_try_fix(swi_search_on(finding, reduction, swi_text_string(&code.before)),
                (swi_proposal){.remark = swi_text_string(&code.after)});
    swi_text_free_scratch(&call, &finding->message);
    close_frame(&code, finding);
    return true;
}

/* Tries the changes after which the operand fits the others' shape. */
static void try_realigning(sw_finding *finding, const swi_attempt *attempt,
                           const swi_broadcasting *operands, size_t which) {
    const swi_step *step = operands->steps[which];
    sw_layout common;
    if (!shape_without(operands, which, &common))
        return;
    frame code = frame_around(attempt, operands, which);
    swi_search search =
        swi_search_on(finding, step, code.before.length ? swi_text_string(&code.before) : NULL);
    search.after = swi_text_string(&code.after);
    char buffer[NAME_BYTES];
    search.name = name_of(attempt, operands, which, buffer);
    swi_call fits = swi_expand_call(swi_shape(&common));
    swi_try_realignments(swi_search_before(search, &fits), NULL);
    close_frame(&code, finding);
}

/* Writes the message and the reason, and returns how far from the right the sizes differ. */
static int draft_mismatch(sw_error *draft, const swi_attempt *attempt, const char *const *names,
                          const sw_dims *shapes) {
    sw_layout common = {0};
    sw_refusal why = {.reason = ""};
    swi_broadcast_with(&common, shapes[0], NULL);
    swi_broadcast_with(&common, shapes[1], &why);
    swi_error_begin(draft, attempt, SW_RUNTIME_ERROR, SW_BROADCAST_MISMATCH);
    sw_finding *finding = &draft->finding;
    swi_text_tuples(&finding->message, "cannot broadcast {} with {}", shapes);
    swi_text_fill(&finding->because, why.reason, why.facts);
    int column = (int)shapes[1].count - why.dims[0];
    swi_write_lined_up(&finding->because, names, shapes, 2, column);
    return column;
}

sw_error *swi_explain_shapes(const swi_attempt *attempt, sw_dims first, sw_dims second) {
    sw_error draft;
    draft_mismatch(&draft, attempt, (const char *[]){"so far", "next"}, (sw_dims[]){first, second});
    return swi_error_finish(&draft);
}

static bool disagree(const swi_step *a, const swi_step *b) {
    sw_layout common;
    swi_step_layout(a, &common);
    return !swi_broadcast_with(&common, swi_step_shape(b), NULL);
}

/* Says whether `a` has fewer dims than `b`, or as many and fewer that are longer than 1. */
static bool is_smaller(const swi_step *a, const swi_step *b) {
    int surplus = 0;
    for (int d = 0; a->rank == b->rank && d < a->rank; d++)
        surplus += (swi_step_size(a, d) != 1 ? 1 : 0) - (swi_step_size(b, d) != 1 ? 1 : 0);
    return a->rank < b->rank || surplus < 0;
}

/* `side` has the step and its name. */
static swi_claim claim_against(swi_claim side, swi_claim against, int column) {
    const swi_step *step = side.property.step, *other = against.property.step;
    return (swi_claim){
        .property = {.step = step, .fault = SW_FAULT_SIZE, .dims = {step->rank - column}},
        .name = side.name,
        .standing = is_smaller(step, other)   ? SWI_FOLLOWS
                    : is_smaller(other, step) ? SWI_MODEL
                                              : SWI_PEER};
}

static swi_claim claim_of_rank(const swi_step *step, const char *name) {
    return (swi_claim){.property = {.step = step, .fault = SW_FAULT_RANK}, .name = name};
}

/* The sizes differ in the dim that is `column` from the right, counting from 1. If nothing else
 * tells the two apart, the first is blamed. */
static void blame_sizes(sw_finding *finding, swi_claim suspect, swi_claim other, int column) {
    swi_claim claims[] = {claim_against(suspect, other, column),
                          claim_against(other, suspect, column)};
    swi_blame_claims(finding, claims, SWI_COUNT(claims), false);
}

static void blame_reduction(sw_finding *finding, swi_claim reduced, swi_claim other, int column) {
    swi_claim claims[] = {reduced, claim_against(other, reduced, column)};
    swi_blame_claims(finding, claims, SWI_COUNT(claims), true);
}

void swi_blame_unfit_source(sw_finding *finding, const swi_step *source,
                            const swi_step *destination, const sw_refusal *why) {
    swi_claim ranks[] = {claim_of_rank(source, "the source"),
                         claim_of_rank(destination, "the destination")};
    ranks[1].standing = SWI_MODEL;
    int column = source->rank - why->dims[0];
    if (why->fault == SW_FAULT_SIZE && column <= destination->rank)
        blame_sizes(finding, ranks[0], ranks[1], column);
    else
        swi_blame_claims(finding, ranks, SWI_COUNT(ranks), false);
}

sw_error *swi_explain_broadcast(const swi_attempt *attempt, const swi_broadcasting *operands,
                                size_t culprit) {
    const swi_step *const *steps = operands->steps;
    sw_dims culprits_shape = swi_step_shape(steps[culprit]);
    size_t first = 0;
    while (!steps[first] || !disagree(steps[first], steps[culprit]))
        first++;
    char buffers[2][NAME_BYTES];
    const char *names[] = {name_of(attempt, operands, first, buffers[0]),
                           name_of(attempt, operands, culprit, buffers[1])};
    sw_dims shapes[] = {swi_step_shape(steps[first]), culprits_shape};
    sw_error draft;
    sw_finding *finding = &draft.finding;
    int column = draft_mismatch(&draft, attempt, names, shapes);
    /* The operand with fewer dims is the likelier to be lined up wrongly. */
    size_t suspect = shapes[0].count < shapes[1].count ? first : culprit;
    size_t other = first + culprit - suspect;
    swi_claim suspected = claim_of_rank(steps[suspect], names[suspect == culprit]);
    swi_claim against = claim_of_rank(steps[other], names[other == culprit]);
    if (try_keepdim(finding, operands, suspect))
        blame_reduction(finding, suspected, against, column);
    else if (try_keepdim(finding, operands, other))
        blame_reduction(finding, against, suspected, column);
    else
        blame_sizes(finding, suspected, against, column);
    try_realigning(finding, attempt, operands, suspect);
    if (finding->fix_count == 0)
        try_realigning(finding, attempt, operands, other);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_growing_in_place(const swi_attempt *attempt, const swi_broadcasting *operands,
                                       size_t culprit) {
    frame code = frame_around(attempt, operands, culprit);
    sw_error *error =
        code.before.failed || code.after.failed
            ? &swi_out_of_memory_error
            : swi_explain_unfit_source(attempt, operands->steps[culprit],
                                       swi_text_string(&code.before), swi_text_string(&code.after));
    swi_text_free(&code.before);
    swi_text_free(&code.after);
    return error;
}
