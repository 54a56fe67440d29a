/* The ledger of copies as text, JSON and HTML. */
#include "base/escape.h"
#include "report/report.h"

enum {
    TOP_COPIES = 10,
    WHERE_COLUMN = 31
};

static void write_ledger_line(swi_text *text, const sw_copy_record *line, sw_style style) {
    swi_text size = {0};
    swi_text_size(&size, (double)line->nbytes);
    swi_text_printf(text, "  %10s  %7lld  ", swi_text_string(&size), (long long)line->calls);
    swi_text_free_scratch(&size, text);
    swi_paint(text, style, line->is_hidden ? SWI_YELLOW : NULL,
              line->is_hidden ? "hidden" : "asked", 8);
    swi_render_position(text, &line->site);
    swi_text_add(text, "  ");
    swi_paint(text, style, SWI_BOLD, line->site.op, 0);
    swi_text_add(text, *line->site.module ? " in " : "");
    swi_text_plain(text, line->site.module);
    swi_text_add(text, line->is_hidden ? ": " : "");
    swi_text_plain(text, line->is_hidden ? line->reason : "");
    swi_text_add(text, "\n");
    if (*line->site.source) {
        swi_text_repeat(text, ' ', WHERE_COLUMN);
        swi_paint(text, style, SWI_FAINT, "| ", 0);
        swi_paint(text, style, SWI_FAINT, line->site.source, 0);
        swi_text_add(text, "\n");
    }
}

void swi_ledger_text(swi_text *text, const sw_report *report, sw_style style) {
    /* Beside an error, the totals say enough about copies. */
    bool has_error = report->findings[SW_SEVERITY_ERROR].count > 0;
    if (report->ledger.count && !has_error) {
        swi_paint(text, style, SWI_FAINT, "      copied    calls          where", 0);
        swi_text_add(text, "\n");
        for (size_t i = 0; i < report->ledger.count && i < TOP_COPIES; i++)
            write_ledger_line(text, sw_report_copies(report, i), style);
        if (report->ledger.count > TOP_COPIES)
            swi_text_fill(text, "  and {0 smaller line}, which the JSON and HTML reports list\n",
                          SWI_FACTS((int64_t)report->ledger.count - TOP_COPIES));
        swi_text_add(text, "\n");
    }
}

static void write_copies_json(swi_json *json, const sw_copy_record *line) {
    swi_json_open(json, NULL, '{');
    swi_render_place_json(json, "site", &line->site);
    swi_json_int(json, "calls", line->calls);
    swi_json_int(json, "bytes", line->nbytes);
    swi_json_string(json, "reason", line->reason);
    swi_json_bool(json, "hidden", line->is_hidden);
    if (line->has_other_modules)
        swi_json_bool(json, "other_modules", true);
    swi_json_close(json, '}');
}

void swi_ledger_json(swi_json *json, const sw_report *report) {
    swi_json_open_lines(json, "copies");
    for (size_t i = 0; i < report->ledger.count; i++)
        write_copies_json(json, sw_report_copies(report, i));
    swi_json_close(json, ']');
}

static void write_cell(swi_text *page, const char *string) {
    swi_text_add(page, "<td>");
    swi_text_markup(page, string);
    swi_text_add(page, "</td>");
}

void swi_ledger_html(swi_text *page, const sw_report *report) {
    static const char *const headings[] = {"Copied", "Calls", "Line",  "Operation",
                                           "Module", "Kind",  "Reason"};
    swi_text_add(page, "<h2>Copies</h2>\n<table><thead><tr>");
    for (size_t i = 0; i < SWI_COUNT(headings); i++)
        swi_text_printf(page, "<th%s><button>%s</button></th>",
                        i ? "" : " aria-sort=\"descending\"", headings[i]);
    swi_text_add(page, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < report->ledger.count; i++) {
        const sw_copy_record *line = sw_report_copies(report, i);
        swi_text_fill(
            page, "<tr><td data-value=\"{0}\">{0:bytes}</td><td data-value=\"{1}\">{1}</td><td>",
            SWI_FACTS(line->nbytes, line->calls));
        swi_text_markup(page, line->site.file);
        swi_text_fill(page, ":{0}<br><code>", &line->site.line);
        swi_text_markup(page, line->site.source);
        swi_text_add(page, "</code></td>");
        write_cell(page, line->site.op);
        write_cell(page, line->site.module);
        write_cell(page, line->is_hidden ? "hidden" : "asked for");
        write_cell(page, line->reason);
        swi_text_add(page, "</tr>\n");
    }
    swi_text_add(page, "</tbody></table>\n");
}
