#include "failure.h"

#include <string.h>

#include "base/escape.h"

bool swi_fail_with(swi_failure *failure, swi_span span, sw_error *error, bool is_misuse) {
    if (failure->error)
        sw_error_release(error);
    else
        *failure =
            (swi_failure){.error = error,
                          .is_misuse = is_misuse && sw_error_category(error) != SW_MEMORY_ERROR,
                          .span = span};
    return false;
}

static sw_error *out_of_memory(void) {
    return sw_error_new_at(NULL, SW_MEMORY_ERROR, "", "out of memory", NULL);
}

bool swi_fail_for_memory(swi_failure *failure) {
    return swi_fail_with(failure, (swi_span){0}, out_of_memory(), false);
}

/* Frees `text`. */
static sw_error *error_from(sw_category category, swi_text *text) {
    char *advice = text->failed || !text->data ? NULL : strchr(text->data, '\n');
    if (advice)
        *advice++ = '\0';
    sw_error *error = text->failed
                          ? out_of_memory()
                          : sw_error_new_at(NULL, category, "", swi_text_string(text), advice);
    swi_text_free(text);
    return error;
}

bool swi_misuse(swi_failure *failure, swi_span span, const char *format, ...) {
    swi_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    swi_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return swi_fail_with(failure, span, error_from(SW_TYPE_ERROR, &text), true);
}

bool swi_fail(swi_failure *failure, swi_span span, sw_category category, const char *format, ...) {
    swi_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    swi_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return swi_fail_with(failure, span, error_from(category, &text), false);
}

bool swi_misspelt(swi_failure *failure, swi_span span, const char *what,
                  const swi_suggestion *suggestion, const char *advice) {
    swi_text text = {0};
    swi_text_printf(&text, "there is no %s called ", what);
    swi_text_quoted(&text, suggestion->misspelt);
    if (suggestion->best)
        swi_text_printf(&text, "; did you mean \"%s\"?", suggestion->best);
    else
        swi_text_printf(&text, "\n%s", advice);
    return swi_fail_with(failure, span, error_from(SW_TYPE_ERROR, &text), true);
}
