/* The errors that refuse a call's arguments. */
#include "base/escape.h"
#include "catalog/adapters.h"
#include "catalog/bind.h"

static void write_unknown_keyword(swi_text *text, const swi_argument_refusal *refusal) {
    swi_suggestion suggestion = {.misspelt = refusal->keyword};
    for (const swi_parameter *known = refusal->operation->parameters; known->name; known++)
        swi_suggest(&suggestion, known->name);
    swi_text_add(text, "has no argument called ");
    swi_text_quoted(text, refusal->keyword);
    if (suggestion.best)
        swi_text_printf(text, "; did you mean \"%s\"?", suggestion.best);
}

static void write_unsupported(swi_text *text, const swi_argument_refusal *refusal) {
    if (refusal->parameter->type == SWI_TAKES_GRAD) {
        swi_text_add(text, "cannot track gradients: Stridewise has no autograd");
    } else if (refusal->parameter->type == SWI_TAKES_LAYOUT) {
        swi_text_add(text, "makes only strided tensors");
    } else {
        swi_text_add(text, "cannot use the device ");
        if (refusal->value->type == SWI_VALUE_STRING)
            swi_text_quoted(text, refusal->value->string);
        else
            swi_text_scalar(text, refusal->value->number);
        swi_text_add(text, ": Stridewise has no GPU support, only \"cpu\" and \"meta\"");
    }
}

static void write_wrong_type(swi_text *text, const swi_argument_refusal *refusal) {
    const char *type = swi_value_type_name(refusal->value);
    swi_text_printf(text, "takes %s for \"%s\", but got ",
                    swi_parameter_expectation(refusal->parameter), refusal->parameter->name);
    if (strcmp(type, "type") == 0)
        swi_text_add(text, "a class");
    else
        swi_text_printf(text, "%s of type %s", refusal->is_item ? "an item" : "a value", type);
}

static void write_refusal(swi_text *text, const swi_argument_refusal *refusal) {
    const swi_parameter *parameter = refusal->parameter;
    swi_text_printf(text, "%s() ", refusal->operation->name);
    switch (refusal->kind) {
    case SWI_TOO_MANY:
        swi_text_add(text, "got too many positional arguments");
        break;
    case SWI_MISSING:
        swi_text_printf(text, "is missing the argument \"%s\"", parameter->name);
        break;
    case SWI_UNKNOWN_KEYWORD:
        write_unknown_keyword(text, refusal);
        break;
    case SWI_GIVEN_TWICE:
        swi_text_printf(text, "got the argument \"%s\" twice", parameter->name);
        break;
    case SWI_WRONG_TYPE:
        write_wrong_type(text, refusal);
        break;
    case SWI_TOO_LARGE:
        swi_text_printf(text, "got an integer for \"%s\" that overflows 64 bits", parameter->name);
        break;
    case SWI_UNSUPPORTED:
        write_unsupported(text, refusal);
        break;
    case SWI_NO_MEMORY:
        swi_text_add(text, "ran out of memory");
        break;
    }
}

/* The classes are those that PyTorch raises. */
static sw_category category_of(const swi_argument_refusal *refusal) {
    if (refusal->kind == SWI_TOO_LARGE && refusal->parameter->type == SWI_TAKES_INTEGER)
        return SW_VALUE_ERROR;
    return refusal->kind == SWI_NO_MEMORY     ? SW_MEMORY_ERROR
           : refusal->kind == SWI_UNSUPPORTED ? SW_RUNTIME_ERROR
                                              : SW_TYPE_ERROR;
}

static sw_error *error_from(const swi_context *context, sw_category category, const char *op,
                            swi_text *message, swi_text *because) {
    sw_error *error =
        message->failed || because->failed
            ? sw_error_new_at(&context->site, SW_MEMORY_ERROR, op, "out of memory", "")
            : sw_error_new_at(&context->site, category, op, swi_text_string(message),
                              swi_text_string(because));
    swi_text_free(message);
    swi_text_free(because);
    return error;
}

/* Signatures that differ only in their types read the same, and are listed once. */
static void list_signature(swi_text *list, const swi_operation *operation, unsigned access) {
    swi_text signature = {0};
    swi_write_signature(&signature, operation, access);
    if (!strstr(swi_text_string(list), swi_text_string(&signature))) {
        swi_text_add(list, list->length ? "\nor as " : "it is called as ");
        swi_text_add(list, swi_text_string(&signature));
    }
    swi_text_free_scratch(&signature, list);
}

sw_error *swi_explain_arguments(const swi_context *context, const swi_operation *first,
                                unsigned access, const swi_argument_refusal *refusal) {
    swi_text message = {0}, because = {0};
    write_refusal(&message, refusal);
    for (const swi_operation *operation = first;
         swi_is_misuse(refusal) && (operation == first || operation->is_overload); operation++)
        if (operation->access & access)
            list_signature(&because, operation, access);
    return error_from(context, category_of(refusal), first->name, &message, &because);
}

sw_error *swi_refuse_call(const swi_context *context, sw_category category, const char *op,
                          const char *format, ...) {
    swi_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    swi_text_vprintf(&message, format, arguments);
    va_end(arguments);
    return error_from(context, category, op, &message, &(swi_text){0});
}

sw_error *swi_choose(const swi_context *context, const swi_choices *choices, const char *name,
                     int *choice) {
    const char *const *names = choices->names;
    for (*choice = 0; names[*choice]; ++*choice)
        if (strcmp(names[*choice], name) == 0)
            return NULL;
    swi_text message = {0};
    swi_text_printf(&message, "%s() takes ", choices->op);
    for (int i = 0; names[i]; i++)
        swi_text_printf(&message, "%s\"%s\"", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    swi_text_printf(&message, " for \"%s\", but got ", choices->parameter);
    swi_text_quoted(&message, name);
    return error_from(context, choices->category, choices->op, &message, &(swi_text){0});
}
