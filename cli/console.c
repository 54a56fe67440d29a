#include "console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "excerpt.h"

sw_style swi_style_of(FILE *stream) {
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool is_unwanted = (no_color && *no_color) || (terminal && strcmp(terminal, "dumb") == 0);
    return isatty(fileno(stream)) && !is_unwanted ? SW_COLOR : SW_PLAIN;
}

void swi_text_take(swi_text *text, char *string) {
    text->failed |= !string;
    swi_text_add(text, string ? string : "");
    sw_free(string);
}

static void write_to_stderr(swi_text *text) {
    fputs(text->failed ? "error: out of memory\n" : swi_text_string(text), stderr);
    swi_text_free(text);
}

swi_status swi_print(swi_text *text) {
    if (text->failed) {
        write_to_stderr(text);
        return SWI_FAILED;
    }
    int number = fputs(swi_text_string(text), stdout) == EOF || fflush(stdout) == EOF ? errno : 0;
    swi_text_free(text);
    /* A reader that has seen enough, as head has, needs no message. */
    if (number == EPIPE)
        return SWI_FAILED;
    return number ? swi_report_errno("write to standard output", NULL, number) : SWI_SUCCESS;
}

static void write_heading(swi_text *text, const char *message, sw_style style) {
    swi_text_add(text, style == SW_COLOR ? "\033[1;31merror\033[0m: \033[1m" : "error: ");
    swi_text_plain(text, message);
    swi_text_add(text, style == SW_COLOR ? "\033[0m\n" : "\n");
}

static void write_advice(swi_text *text, const char *lines) {
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        swi_text_add(text, "  ");
        swi_write_code(text, lines, length);
        swi_text_add(text, "\n");
        lines += lines[length] == '\n' ? length + 1 : length;
    }
}

/* Whether the finding shows the call that failed. If it has only a name, a caret does better. */
static bool shows_its_place(const sw_finding *finding) {
    const sw_place *site = sw_finding_site(finding);
    return strcmp(site->code, site->op) != 0 || *sw_finding_since(finding);
}

swi_status swi_report_failure(swi_failure *failure, const char *source) {
    const sw_finding *finding = sw_error_finding(failure->error);
    sw_style style = swi_style_of(stderr);
    swi_text text = {0};
    if (failure->is_misuse || !shows_its_place(finding)) {
        write_heading(&text, sw_finding_message(finding), style);
        if (source && failure->span.end > 0)
            swi_write_excerpt(&text, source, failure->span, style);
        write_advice(&text, sw_finding_because(finding));
    } else {
        swi_text_take(&text, sw_finding_text(finding, style));
    }
    write_to_stderr(&text);
    sw_error_release(failure->error);
    failure->error = NULL;
    return failure->is_misuse ? SWI_BAD_USAGE : SWI_FAILED;
}

swi_status swi_report_errno(const char *action, const char *path, int number) {
    swi_text message = {0}, text = {0};
    swi_text_printf(&message, "cannot %s%s", action, path ? " " : "");
    if (path)
        swi_text_quoted(&message, path);
    swi_text_printf(&message, ": %s", strerror(number));
    write_heading(&text, swi_text_string(&message), swi_style_of(stderr));
    text.failed |= message.failed;
    swi_text_free(&message);
    write_to_stderr(&text);
    return SWI_FAILED;
}
