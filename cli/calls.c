/* Running an operation of the catalog, and making an object of its result. */
#include <string.h>

#include "evaluator.h"

swi_context swi_context_at(const swi_evaluator *e, const swi_node *node) {
    swi_context context = e->evaluation->context;
    if (e->layer_site)
        context.site = *e->layer_site;
    else if (context.site.file)
        context.site.line = node->line;
    return context;
}

void swi_announce(swi_evaluator *e, swi_evaluated_call step) {
    const swi_object *result = step.result;
    if (e->layer_site || !(swi_is_tensor(result) || result->pieces || result->is_pair))
        return;
    step.note = e->note;
    e->note = NULL;
    if (e->evaluation->on_step)
        e->evaluation->on_step(e->evaluation->listener, &step);
}

const char *swi_keep_text(swi_evaluator *e, swi_text *text) {
    char *kept =
        text->failed ? NULL : swi_arena_take(e->evaluation->context.arena, text->length + 1, 1);
    if (kept)
        memcpy(kept, swi_text_string(text), text->length + 1);
    else
        swi_fail_for_memory(e->failure);
    swi_text_free(text);
    return kept;
}

static bool adopt_list(swi_evaluator *e, swi_span span, const swi_result *result, swi_object *out) {
    if (!swi_new_tuple(e, span, (int64_t)result->list.count, &out->value))
        return false;
    for (size_t i = 0; i < result->list.count; i++)
        out->value.items[i] = swi_number_value(sw_scalar_int(result->list.values[i]));
    out->is_size = result->type == SWI_GIVES_SIZE;
    return true;
}

static bool adopt_tensors(swi_evaluator *e, swi_span span, const swi_result *result,
                          swi_object *out) {
    bool is_pair = result->type == SWI_GIVES_PAIR;
    size_t count = swi_tuple_count(result);
    bool ok = swi_new_tuple(e, span, (int64_t)count, &out->value);
    for (size_t i = 0; i < count; i++)
        if (ok)
            out->value.items[i] = (swi_value){.type = SWI_VALUE_TENSOR, .tensor = result->tuple[i]};
        else
            sw_release(result->tuple[i]);
    out->is_pair = ok && is_pair;
    return ok;
}

static swi_value value_of(const swi_result *result, const swi_arguments *arguments) {
    switch (result->type) {
    case SWI_GIVES_TENSOR:
        return (swi_value){.type = SWI_VALUE_TENSOR, .tensor = result->tensor};
    case SWI_GIVES_SELF:
        return (swi_value){.type = SWI_VALUE_TENSOR,
                           .tensor = sw_retain(arguments->values[0].tensor)};
    case SWI_GIVES_INTEGER:
        return swi_number_value(sw_scalar_int(result->integer));
    case SWI_GIVES_BOOL:
        return swi_number_value(sw_scalar_bool(result->truth));
    case SWI_GIVES_DTYPE:
        return (swi_value){.type = SWI_VALUE_DTYPE, .dtype = result->dtype};
    case SWI_GIVES_DEVICE:
        return (swi_value){.type = SWI_VALUE_STRING,
                           .string = result->integer == SW_META ? "meta" : "cpu"};
    default:
        return swi_number_value(result->number);
    }
}

static bool adopt_result(swi_evaluator *e, swi_span span, const swi_result *result,
                         const swi_arguments *arguments, swi_object *out) {
    if (result->error)
        return swi_fail_with(e->failure, span, result->error, result->is_misuse);
    if (result->type == SWI_GIVES_SIZE || result->type == SWI_GIVES_INTEGERS)
        return adopt_list(e, span, result, out);
    if (result->type == SWI_GIVES_PAIR || result->type == SWI_GIVES_TUPLE)
        return adopt_tensors(e, span, result, out);
    if (result->type == SWI_GIVES_PIECES)
        out->pieces = result->pieces;
    else
        out->value = value_of(result, arguments);
    return true;
}

bool swi_run_operation(swi_evaluator *e, const swi_node *node, const swi_operation *operation,
                       unsigned access, const swi_arguments *arguments, swi_object *out) {
    swi_adapted_call call = {.operation = operation, .access = access, .arguments = *arguments};
    if (!swi_adapt_call(e, node->span, &call))
        return false;
    swi_result result;
    swi_context context = swi_context_at(e, node);
    swi_run(&context, call.operation, call.access, &call.arguments, &result);
    if (adopt_result(e, node->span, &result, &call.arguments, out) &&
        swi_adapt_result(e, node, &call, out))
        return true;
    swi_object_release(out);
    return false;
}
