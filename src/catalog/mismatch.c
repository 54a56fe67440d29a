/* Saying why arguments do not suit a signature. */
#include <string.h>

#include "base/escape.h"
#include "catalog/bind.h"

static void write_unknown_keyword(swi_text *text, const swi_mismatch *mismatch) {
    swi_suggestion suggestion = {.misspelt = mismatch->keyword};
    for (const swi_parameter *known = mismatch->operation->parameters; known->name; known++)
        swi_suggest(&suggestion, known->name);
    swi_text_add(text, "has no argument called ");
    swi_text_quoted(text, mismatch->keyword);
    if (suggestion.best)
        swi_text_printf(text, "; did you mean \"%s\"?", suggestion.best);
}

static void write_unsupported(swi_text *text, const swi_mismatch *mismatch) {
    if (mismatch->parameter->type == SWI_TAKES_GRAD) {
        swi_text_add(text, "cannot track gradients: Stridewise has no autograd");
    } else if (mismatch->parameter->type == SWI_TAKES_LAYOUT) {
        swi_text_add(text, "makes only strided tensors");
    } else {
        swi_text_add(text, "cannot use the device ");
        if (mismatch->value->type == SWI_VALUE_STRING)
            swi_text_quoted(text, mismatch->value->string);
        else
            swi_text_scalar(text, mismatch->value->number);
        swi_text_add(text, ": Stridewise has no GPU support, only \"cpu\" and \"meta\"");
    }
}

static void write_wrong_type(swi_text *text, const swi_mismatch *mismatch) {
    const char *type = swi_value_type_name(mismatch->value);
    swi_text_printf(text, "takes %s for \"%s\", but got ",
                    swi_parameter_expectation(mismatch->parameter), mismatch->parameter->name);
    if (strcmp(type, "type") == 0)
        swi_text_add(text, "a class");
    else
        swi_text_printf(text, "%s of type %s", mismatch->is_item ? "an item" : "a value", type);
}

static void write_mismatch(swi_text *text, const swi_mismatch *mismatch) {
    const swi_parameter *parameter = mismatch->parameter;
    swi_text_printf(text, "%s() ", mismatch->operation->name);
    switch (mismatch->kind) {
    case SWI_TOO_MANY:
        swi_text_add(text, "got too many positional arguments");
        break;
    case SWI_MISSING:
        swi_text_printf(text, "is missing the argument \"%s\"", parameter->name);
        break;
    case SWI_UNKNOWN_KEYWORD:
        write_unknown_keyword(text, mismatch);
        break;
    case SWI_GIVEN_TWICE:
        swi_text_printf(text, "got the argument \"%s\" twice", parameter->name);
        break;
    case SWI_WRONG_TYPE:
        write_wrong_type(text, mismatch);
        break;
    case SWI_TOO_LARGE:
        swi_text_printf(text, "got an integer for \"%s\" that overflows 64 bits", parameter->name);
        break;
    case SWI_UNSUPPORTED:
        write_unsupported(text, mismatch);
        break;
    case SWI_NO_MEMORY:
        swi_text_add(text, "ran out of memory");
        break;
    }
}

/* The classes are those that PyTorch raises. */
static sw_category category_of(const swi_mismatch *mismatch) {
    if (mismatch->kind == SWI_TOO_LARGE && mismatch->parameter->type == SWI_TAKES_INTEGER)
        return SW_VALUE_ERROR;
    return mismatch->kind == SWI_NO_MEMORY     ? SW_MEMORY_ERROR
           : mismatch->kind == SWI_UNSUPPORTED ? SW_RUNTIME_ERROR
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
    list->failed |= signature.failed;
    swi_text_free(&signature);
}

sw_error *swi_explain_mismatch(const swi_context *context, const swi_operation *first,
                               unsigned access, const swi_mismatch *mismatch) {
    swi_text message = {0}, because = {0};
    write_mismatch(&message, mismatch);
    for (const swi_operation *operation = first;
         mismatch->kind <= SWI_WRONG_TYPE && (operation == first || operation->is_overload);
         operation++)
        if (operation->access & access)
            list_signature(&because, operation, access);
    return error_from(context, category_of(mismatch), first->name, &message, &because);
}

sw_error *swi_complain(const swi_context *context, sw_category category, const char *op,
                       const char *format, ...) {
    swi_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    swi_text_vprintf(&message, format, arguments);
    va_end(arguments);
    return error_from(context, category, op, &message, &(swi_text){0});
}

bool swi_choose(const swi_context *context, const swi_choices *choices,
                const swi_argument *argument, int *choice, swi_result *out) {
    const char *const *names = choices->choices;
    for (*choice = 0; names[*choice]; ++*choice)
        if (!argument->given || strcmp(names[*choice], argument->value->string) == 0)
            return true;
    swi_text message = {0};
    swi_text_printf(&message, "%s() takes ", choices->op);
    for (int i = 0; names[i]; i++)
        swi_text_printf(&message, "%s\"%s\"", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    swi_text_printf(&message, " for \"%s\", but got ", choices->parameter);
    swi_text_quoted(&message, argument->value->string);
    out->error = error_from(context, choices->category, choices->op, &message, &(swi_text){0});
    return false;
}
