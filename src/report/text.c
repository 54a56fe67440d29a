/* A report as text and as JSON. */
#include "base/escape.h"
#include "base/memory.h"
#include "report/report.h"

static void write_watch(swi_text *text, const sw_report *report, sw_style style) {
    swi_listed *listing = swi_report_listing(report);
    text->failed |= !listing;
    for (const swi_listed *entry = listing; entry && entry->finding; entry++) {
        if (entry->heading) {
            swi_paint(text, style, SWI_UNDERLINED, entry->heading, 0);
            swi_text_add(text, "\n");
        }
        swi_render_listed_finding(text, entry->finding, style);
        swi_text_add(text, "\n");
    }
    swi_free(listing);
    swi_ledger_text(text, report, style);
    swi_memory_text(text, report, style);
    swi_paint(text, style, SWI_BOLD, "stridewise: ", 0);
    swi_report_summary(text, report);
    swi_text_add(text, "\n");
}

char *sw_report_text(const sw_report *report, sw_style style) {
    if (!report || report->failed)
        return NULL;
    swi_text text = {0};
    swi_table_text(&text, report->rows, report->row_count, style);
    if (swi_report_is_of_watch(report)) {
        write_watch(&text, report, style);
        return swi_text_finish(&text);
    }
    for (size_t i = 0; sw_report_finding(report, i); i++) {
        swi_text_add(&text, text.length ? "\n" : "");
        swi_render_finding(&text, sw_report_finding(report, i), style);
    }
    return swi_text_finish(&text);
}

char *sw_report_json(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text text = {0};
    swi_json json = {.text = &text};
    swi_json_open(&json, NULL, '{');
    swi_json_int(&json, "version", 1);
    swi_json_open_lines(&json, "findings");
    for (size_t i = 0; sw_report_finding(report, i); i++)
        swi_render_finding_json(&json, sw_report_finding(report, i));
    swi_json_close(&json, ']');
    swi_ledger_json(&json, report);
    swi_json_open_lines(&json, "steps");
    for (size_t i = 0; i < report->row_count; i++)
        swi_row_json(&json, &report->rows[i]);
    swi_json_close(&json, ']');
    if (swi_report_is_of_watch(report)) {
        json.needs_newline = true;
        swi_memory_json(&json, report);
        swi_report_outcome_json(&json, report);
    }
    swi_json_close(&json, '}');
    swi_text_add(&text, "\n");
    return swi_text_finish(&text);
}
