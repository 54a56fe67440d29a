/* A report as text and as JSON. */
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

static void write_watch(swi_text *text, const sw_report *report, sw_style style) {
    for (size_t i = 0; sw_report_finding(report, i); i++) {
        swi_render_listed_finding(text, sw_report_finding(report, i), style);
        swi_text_add(text, "\n");
    }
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

static void write_curve_json(swi_json *json, const swi_memory_curve *curve) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "process", curve->process);
    swi_json_real(json, "seconds_per_sample", curve->seconds_per_sample);
    swi_json_ints(json, "samples", sw_dims_of(curve->samples, curve->count));
    swi_json_close(json, '}');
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
    swi_json_open_lines(&json, "copies");
    for (size_t i = 0; i < report->ledger.count; i++)
        write_copies_json(&json, sw_report_copies(report, i));
    swi_json_close(&json, ']');
    swi_json_open_lines(&json, "steps");
    for (size_t i = 0; i < report->row_count; i++)
        swi_row_json(&json, &report->rows[i]);
    swi_json_close(&json, ']');
    if (swi_report_is_of_watch(report)) {
        json.needs_newline = true;
        swi_json_int(&json, "peak_bytes", sw_report_peak_bytes(report));
        swi_json_open_lines(&json, "memory");
        for (size_t i = 0; i < report->curve_count; i++)
            write_curve_json(&json, &report->curves[i]);
        swi_json_close(&json, ']');
        swi_report_outcome_json(&json, report);
    }
    swi_json_close(&json, '}');
    swi_text_add(&text, "\n");
    return swi_text_finish(&text);
}
