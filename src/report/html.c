/* A report as one self-contained page. */
#include "report/html.h"

#include "base/escape.h"
#include "base/memory.h"

enum {
    MOST_OPEN_FINDINGS = 4 /* The rest, and the notes, are closed into a list to skim. */
};

/* The policy keeps the page from loading anything, whatever text is in it. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n";

/* Writes "1 error, 2 notes". */
static void write_headline(swi_text *page, const sw_report *report) {
    static const char *const counts[] = {[SW_SEVERITY_ERROR] = "{0 error}",
                                         [SW_SEVERITY_WARNING] = "{0 warning}",
                                         [SW_SEVERITY_NOTE] = "{0 note}"};
    const char *separator = "";
    for (size_t severity = 0; severity < SWI_COUNT(counts); severity++) {
        if (report->findings[severity].count == 0)
            continue;
        swi_text_add(page, separator);
        swi_text_fill(page, counts[severity], SWI_FACTS((int64_t)report->findings[severity].count));
        separator = ", ";
    }
    swi_text_add(page, *separator ? "" : "No findings");
}

static void write_header(swi_text *page, const sw_report *report) {
    swi_text summary = {0};
    swi_text_add(page, "<header><p class=\"brand\">Stridewise report</p><h1>");
    write_headline(page, report);
    swi_text_add(page, "</h1>");
    swi_report_summary(&summary, report);
    swi_html_text_element(page, "p", "class=\"lead\"", &summary);
    swi_text_add(page, "</header>\n");
}

static void write_findings(swi_text *page, const sw_report *report) {
    swi_listed *listing = swi_report_listing(report);
    page->failed |= !listing;
    for (const swi_listed *entry = listing; entry && entry->finding; entry++) {
        swi_html_element(page, "h2", "class=\"test\"", entry->heading);
        bool is_note = entry->finding->severity == SW_SEVERITY_NOTE;
        swi_html_finding(page, entry->finding, !is_note && entry - listing < MOST_OPEN_FINDINGS);
    }
    swi_free(listing);
}

static void write_section(swi_text *page, const sw_report *report,
                          void (*write)(swi_text *, const sw_report *)) {
    swi_text_add(page, "<section>");
    write(page, report);
    swi_text_add(page, "</section>\n");
}

char *sw_report_html(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text page = {0};
    swi_text_printf(&page, "%s<title>", head);
    write_headline(&page, report);
    swi_text_add(&page, " - Stridewise report</title>\n");
    swi_html_style(&page);
    swi_text_add(&page, "</head><body>\n");
    write_header(&page, report);
    swi_text_add(&page, "<main>\n");
    write_findings(&page, report);
    if (report->ledger.count)
        write_section(&page, report, swi_ledger_html);
    if (report->memory.curve_count)
        write_section(&page, report, swi_memory_html);
    swi_text_add(&page, "</main>\n");
    swi_html_script(&page);
    swi_text_add(&page, "</body></html>\n");
    return swi_text_finish(&page);
}
