#include "explain/failures.h"

#include <string.h>

#include "explain/broadcast.h"
#include "explain/claims.h"
#include "explain/fix.h"

/* Writes the shape that a view was asked for, with its -1 worked out. */
static void write_wanted_shape(swi_text *text, const swi_attempt *attempt) {
    sw_layout in, out;
    bool copies;
    swi_step_layout(attempt->input, &in);
    bool fits = attempt->call->op != &swi_op_expand &&
                sw_layout_reshape(&in, attempt->call->lists[0], &out, &copies, NULL);
    swi_text_tuple(text, fits ? swi_shape(&out) : attempt->call->lists[0]);
}

static void write_headline(swi_text *text, const swi_attempt *attempt, sw_kind kind) {
    const swi_op *op = attempt->call->op;
    swi_text_printf(text, "cannot %s", swi_call_verb(attempt->call));
    if (!attempt->input)
        return;
    bool names_shape = op == &swi_op_view || op == &swi_op_reshape || op == &swi_op_expand;
    if (names_shape)
        swi_text_add(text, " ");
    else
        swi_text_printf(text, " %s of %s with shape ", swi_dialect_at(attempt->site)->a_noun,
                        sw_dtype_name(attempt->input->dtype));
    swi_text_tuple(text, swi_step_shape(attempt->input));
    if (names_shape) {
        swi_text_add(text, op == &swi_op_view ? " as " : " to ");
        write_wanted_shape(text, attempt);
    }
    swi_text_add(text, kind == SW_VIEW_NEEDS_COPY ? " without copying" : "");
}

void swi_word_failure(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why) {
    write_headline(&finding->message, attempt, why->kind);
    swi_text_fill(&finding->because, why->reason, why->facts);
    swi_blame_refusal(finding, attempt, why);
}

void swi_draft_failure(sw_error *draft, const swi_attempt *attempt, const sw_refusal *why) {
    swi_error_begin(draft, attempt, why->category, why->kind);
    swi_word_failure(&draft->finding, attempt, why);
}

sw_error *swi_explain_failure(const swi_attempt *attempt, const sw_refusal *why) {
    sw_error draft;
    swi_draft_failure(&draft, attempt, why);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_meta(const swi_attempt *attempt, const swi_step *meta, const char *reason) {
    sw_error draft;
    swi_draft_failure(&draft, attempt, &(sw_refusal){.kind = SW_DEVICE_MISMATCH, .reason = reason});
    draft.finding.needs_values = true;
    if (meta && strcmp(meta->device, "meta") == 0)
        swi_finding_blame(&draft.finding, (swi_blame){.step = meta, .fault = SW_FAULT_DEVICE});
    return swi_error_finish(&draft);
}

sw_error *swi_explain_no_values(const swi_attempt *attempt, const char *reason) {
    return swi_explain_meta(attempt, attempt->input, reason);
}

sw_error *swi_explain_null(const swi_attempt *attempt, const char *name) {
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text_printf(&draft.finding.message, "the %s is NULL", name);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_struct_size(const swi_attempt *attempt, const char *start) {
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_VALUE_ERROR, SW_BAD_ARGUMENT);
    swi_text_printf(&draft.finding.message, "a struct_size is too small: start from %s", start);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_unfit_source(const swi_attempt *attempt, const swi_step *source,
                                   const char *before, const char *after) {
    sw_dims shapes[] = {swi_step_shape(attempt->input), swi_step_shape(source)};
    sw_layout in, out;
    sw_refusal why = {0};
    swi_step_layout(source, &in);
    sw_layout_expand(&in, shapes[0], &out, &why);
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, SW_BROADCAST_MISMATCH);
    sw_finding *finding = &draft.finding;
    swi_text_tuples(&finding->message, "cannot write a source of shape {} into shape {}",
                    SWI_TUPLES(shapes[1], shapes[0]));
    bool sizes_differ = why.fault == SW_FAULT_SIZE;
    swi_text_fill(&finding->because,
                  sizes_differ ? "lined up from the right, the source's size {1} meets size {2}, "
                                 "and only a size of 1 stretches"
                               : "the source has {0 dim}, and the destination only {1}",
                  why.facts);
    swi_write_lined_up(&finding->because, (const char *[]){"destination", "source"}, shapes, 2,
                       sizes_differ ? source->rank - why.dims[0] : source->rank);
    swi_blame_unfit_source(finding, source, attempt->input, &why);
    swi_call fits = swi_expand_call(shapes[0]);
    swi_search search = swi_search_before(swi_search_on(finding, source, before), &fits);
    search.after = after;
    search.name = "source";
    swi_try_realignments(search, NULL);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_with_clone(const swi_attempt *attempt, const sw_refusal *why,
                                 const char *remark) {
    sw_error draft;
    swi_draft_failure(&draft, attempt, why);
    swi_text rest = {0};
    const char *code = draft.finding.site.view.code;
    swi_text_printf(&rest, "%s%s", code[0] == '[' ? "" : ".", code);
    /* The input of an assignment is the part written to, but the clone is of the whole. */
    const swi_step *whole = attempt->call->is_on_part ? attempt->input->parent : attempt->input;
    swi_search search =
        swi_search_before(swi_search_on(&draft.finding, whole, NULL), attempt->call);
    search.after = swi_text_string(&rest);
    swi_try_fix(search, (swi_proposal){.calls = {swi_clone_call(SW_PRESERVE_FORMAT)},
                                       .remark = remark,
                                       .same_values = true});
    swi_text_free_scratch(&rest, &draft.finding.message);
    return swi_error_finish(&draft);
}

sw_error *swi_explain_aliased_write(const swi_attempt *attempt, bool is_certain) {
    const swi_step *target = attempt->input;
    sw_refusal why = {.kind = SW_ALIASED_WRITE, .fault = SW_FAULT_OVERLAP};
    why.reason = is_certain
                     ? "several of its elements share a slot, so one write would undo another"
                     : "its strides are so tangled that elements may share a slot";
    for (int d = target->rank - 1; d >= 0; d--)
        if (swi_step_size(target, d) > 1 && swi_step_stride(target, d) == 0) {
            why.reason = "dim {0} has stride 0, so its {1} entries are one and the same memory";
            why.facts[0] = d;
            why.facts[1] = swi_step_size(target, d);
        }
    return swi_explain_with_clone(attempt, &why, "each element gets a slot of its own");
}
