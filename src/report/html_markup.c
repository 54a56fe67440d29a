/* Users' text as elements of the page. */
#include "base/escape.h"
#include "report/html.h"

static void open_tag(swi_text *page, const char *tag, const char *attributes) {
    swi_text_printf(page, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
}

void swi_html_element(swi_text *page, const char *tag, const char *attributes, const char *string) {
    if (!*swi_or_empty(string))
        return;
    open_tag(page, tag, attributes);
    swi_text_markup(page, string);
    swi_text_printf(page, "</%s>", tag);
}

void swi_html_text_element(swi_text *page, const char *tag, const char *attributes,
                           swi_text *lines) {
    if (lines->length) {
        open_tag(page, tag, attributes);
        swi_text line = {0};
        for (const char *rest = swi_text_string(lines); swi_text_next_line(&line, &rest);) {
            swi_text_markup(page, swi_text_string(&line));
            swi_text_add(page, *rest ? "\n" : "");
        }
        swi_text_printf(page, "</%s>", tag);
        swi_text_free_scratch(&line, page);
    }
    swi_text_free_scratch(lines, page);
    *lines = (swi_text){0};
}
