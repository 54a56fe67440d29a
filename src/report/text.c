/* A report as text and as JSON. */
#include "base/escape.h"
#include "explain/render.h"
#include "report/report.h"

enum {
    TOP_COPIES = 10
};

void swi_report_summary(swi_text *text, const sw_report *report) {
    int64_t counts[3] = {0}, calls = 0;
    double nbytes = 0, hidden = 0;
    for (size_t i = 0; i < report->error_count; i++)
        counts[report->errors[i]->finding.severity]++;
    for (size_t i = 0; i < report->ledger_count; i++) {
        const sw_copy_record *line = &report->ledger[i].view;
        calls = swi_add(calls, line->calls, &calls) ? calls : INT64_MAX;
        nbytes += (double)line->nbytes;
        hidden += line->is_hidden ? (double)line->nbytes : 0;
    }
    swi_text_fill(text, report->error_count ? "{0 error}, {1 warning}, {2 note}" : "nothing wrong",
                  counts);
    swi_text_add(text, calls ? "; copied " : "; no copies");
    if (calls) {
        swi_text_size(text, nbytes);
        swi_text_fill(text, " in {0 call}, ", &calls);
        swi_text_size(text, hidden);
        swi_text_add(text, " of it hidden");
    }
    swi_text_fill(text, "; tensors peaked at {0:bytes}", SWI_FACTS(sw_report_peak_bytes(report)));
}

static void write_ledger_line(swi_text *text, const sw_copy_record *line, sw_style style) {
    swi_text size = {0};
    swi_text_size(&size, (double)line->nbytes);
    swi_text_printf(text, "  %10s  %7lld  ", swi_text_string(&size), (long long)line->calls);
    text->failed |= size.failed;
    swi_text_free(&size);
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
        swi_text_repeat(text, ' ', 31);
        swi_paint(text, style, SWI_FAINT, "| ", 0);
        swi_paint(text, style, SWI_FAINT, line->site.source, 0);
        swi_text_add(text, "\n");
    }
}

static void write_watch(swi_text *text, const sw_report *report, sw_style style) {
    for (size_t i = 0; i < report->error_count; i++) {
        swi_render_listed_finding(text, &report->errors[i]->finding, style);
        swi_text_add(text, "\n");
    }
    if (report->ledger_count) {
        swi_paint(text, style, SWI_FAINT, "      copied    calls          where", 0);
        swi_text_add(text, "\n");
        for (size_t i = 0; i < report->ledger_count && i < TOP_COPIES; i++)
            write_ledger_line(text, &report->ledger[i].view, style);
        if (report->ledger_count > TOP_COPIES)
            swi_text_fill(text, "  and {0 smaller line}, which the JSON and HTML reports list\n",
                          SWI_FACTS((int64_t)report->ledger_count - TOP_COPIES));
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
    for (size_t i = 0; i < report->error_count; i++) {
        swi_text_add(&text, text.length ? "\n" : "");
        swi_render_finding(&text, &report->errors[i]->finding, style);
    }
    return swi_text_finish(&text);
}

static void write_ledger_json(swi_text *text, const sw_report *report) {
    for (size_t i = 0; i < report->ledger_count; i++) {
        const sw_copy_record *line = &report->ledger[i].view;
        swi_text_add(text, i ? ",\n  {\"site\": " : "\n  {\"site\": ");
        swi_render_place_json(text, &line->site);
        swi_text_fill(text, ", \"calls\": {0}, \"bytes\": {1}, \"reason\": ",
                      SWI_FACTS(line->calls, line->nbytes));
        swi_text_json(text, line->reason);
        swi_text_printf(text, ", \"hidden\": %s}", line->is_hidden ? "true" : "false");
    }
}

static void write_memory_json(swi_text *text, const sw_report *report) {
    swi_text_fill(text, ",\n \"peak_bytes\": {0},\n \"memory\": [",
                  SWI_FACTS(sw_report_peak_bytes(report)));
    for (size_t i = 0; i < report->curve_count; i++) {
        const swi_memory_curve *curve = &report->curves[i];
        swi_text_add(text, i ? ",\n  {\"process\": " : "\n  {\"process\": ");
        swi_text_json(text, curve->process);
        swi_text_printf(text, ", \"seconds_per_sample\": %g, \"samples\": [",
                        curve->seconds_per_sample);
        for (size_t k = 0; k < curve->count; k++)
            swi_text_fill(text, k ? ", {0}" : "{0}", &curve->samples[k]);
        swi_text_add(text, "]}");
    }
    swi_text_add(text, "]");
}

char *sw_report_json(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text text = {0};
    swi_text_add(&text, "{\"version\": 1,\n \"findings\": [");
    for (size_t i = 0; i < report->error_count; i++) {
        swi_text_add(&text, i ? ",\n  " : "\n  ");
        swi_render_finding_json(&text, &report->errors[i]->finding);
    }
    swi_text_add(&text, "],\n \"copies\": [");
    write_ledger_json(&text, report);
    swi_text_add(&text, "],\n \"steps\": ");
    swi_table_json(&text, report->rows, report->row_count);
    if (swi_report_is_of_watch(report))
        write_memory_json(&text, report);
    swi_text_add(&text, "}\n");
    return swi_text_finish(&text);
}
