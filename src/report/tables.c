#include "report/tables.h"

#include "base/escape.h"

void swi_html_table_open(swi_text *page, const char *const *headings, size_t count) {
    swi_text_add(page, "<div class=\"costs\"><table><thead><tr>");
    for (size_t i = 0; i < count; i++)
        swi_text_printf(page, "<th%s><button>%s</button></th>",
                        i ? "" : " aria-sort=\"descending\"", headings[i]);
    swi_text_add(page, "</tr></thead><tbody>\n");
}

void swi_html_table_close(swi_text *page) {
    swi_text_add(page, "</tbody></table></div>\n");
}

void swi_html_amount_cells(swi_text *page, int64_t nbytes, int64_t count) {
    swi_text_fill(page, "<td data-value=\"{0}\">{0:bytes}</td><td data-value=\"{1}\">{1}</td>",
                  SWI_FACTS(nbytes, count));
}

void swi_html_position(swi_text *page, const sw_place *place) {
    swi_text position = {0};
    swi_render_position(&position, place);
    swi_text_markup(page, swi_text_string(&position));
    swi_text_free_scratch(&position, page);
}

void swi_html_source(swi_text *page, const sw_place *place) {
    if (!*place->source)
        return;
    swi_text_add(page, "<br><code>");
    swi_text_markup(page, place->source);
    swi_text_add(page, "</code>");
}
