/* Binding arguments to parameters that are written as in Python, as those of layers are. */
#include <string.h>

#include "evaluator.h"

const swi_node *swi_parse_signature(swi_evaluator *e, const char *name, const char *parameters) {
    swi_text text = {0};
    swi_text_printf(&text, "%s(%s)", name, parameters);
    const char *code = swi_keep_text(e, &text);
    const swi_node *program =
        code ? swi_parse(code, e->evaluation->context.arena, e->failure) : NULL;
    return program ? program->first : NULL;
}

static bool bind_keyword(swi_evaluator *e, const swi_node *signature, const char *keyword,
                         const swi_value *value) {
    swi_suggestion suggestion = {.misspelt = keyword};
    const swi_node *parameter = signature->first;
    for (; parameter && strcmp(parameter->name, keyword) != 0; parameter = parameter->next)
        swi_suggest(&suggestion, parameter->name);
    if (!parameter)
        return swi_misspelt(e->failure, (swi_span){0}, "argument", &suggestion, "");
    if (swi_find_variable(e->scope, keyword))
        return swi_misuse(e->failure, (swi_span){0}, "\"%s\" is given twice", keyword);
    return swi_bind(e, parameter, &(swi_object){.value = *value});
}

static bool bind_default(swi_evaluator *e, const swi_node *parameter) {
    if (parameter->kind != SWI_NODE_KEYWORD)
        return swi_misuse(e->failure, (swi_span){0}, "\"%s\" is missing", parameter->name);
    swi_object value = {0};
    return swi_evaluate_node(e, parameter->first, &value) && swi_bind(e, parameter, &value);
}

bool swi_bind_arguments(swi_evaluator *e, const swi_node *signature,
                        const swi_arguments *arguments) {
    if (arguments->positional_count > signature->child_count)
        return swi_misuse(e->failure, (swi_span){0}, "there are too many arguments");
    const swi_node *parameter = signature->first;
    const swi_value *value = arguments->values;
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->positional_count; i++, parameter = parameter->next)
        ok = swi_bind(e, parameter, &(swi_object){.value = *value++});
    for (size_t k = 0; ok && k < arguments->keyword_count; k++)
        ok = bind_keyword(e, signature, arguments->keywords[k], value++);
    for (; ok && parameter; parameter = parameter->next)
        ok = swi_find_variable(e->scope, parameter->name) || bind_default(e, parameter);
    return ok;
}

void swi_blame_arguments(swi_evaluator *e, const char *subject, const char *name,
                         const char *parameters) {
    swi_failure inner = *e->failure;
    if (!inner.is_misuse)
        return;
    *e->failure = (swi_failure){0};
    swi_misuse(e->failure, inner.span, "%s cannot take these arguments: %s\nit is called as %s(%s)",
               subject, sw_finding_message(sw_error_finding(inner.error)), name, parameters);
    sw_error_release(inner.error);
}
