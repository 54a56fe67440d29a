/* A report as one self-contained page. */
#include "base/escape.h"
#include "base/memory.h"
#include "report/picture.h"
#include "report/report.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\"><title>Stridewise report</title>\n"
    "<style>\n"
    ":root{color-scheme:light dark}\n"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:1150px;margin:2em auto;padding:0 1em}\n"
    "pre,code{font:13px/1.45 ui-monospace,monospace}pre{overflow-x:auto;margin:.6em 0}\n"
    "article{border-left:4px solid #28a;background:#8881;padding:.3em 1em;margin:1em 0}\n"
    "article.error{border-color:#d33}article.warning{border-color:#e90}\n"
    "summary,th{cursor:pointer}svg{max-width:100%;height:auto}\n"
    "table{border-collapse:collapse;width:100%}\n"
    "td,th{border-bottom:1px solid #8884;padding:.35em .6em;text-align:left;vertical-align:top}\n"
    "td[data-value]{text-align:right;white-space:nowrap}td code{opacity:.75}\n"
    "th button{all:unset}th button:focus-visible{outline:auto}\n"
    "th[aria-sort=ascending]::after{content:' \\25b2'}\n"
    "th[aria-sort=descending]::after{content:' \\25bc'}\n"
    "</style></head><body>\n<h1>Stridewise report</h1>\n";

static const char tail[] =
    "<script>\n"
    "for (const heading of document.querySelectorAll('th')) heading.onclick = () => {\n"
    "  const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;\n"
    "  for (const other of heading.parentNode.cells) other.removeAttribute('aria-sort');\n"
    "  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');\n"
    "  const key = row => (cell => cell.dataset.value ?? cell.textContent)"
    "(row.cells[heading.cellIndex]);\n"
    "  const body = heading.closest('table').tBodies[0];\n"
    "  body.append(...[...body.rows].sort((a, b) =>\n"
    "    sign * key(a).localeCompare(key(b), 'en', {numeric: true})));\n"
    "};\n"
    "</script></body></html>\n";

/* Frees `lines`. */
static void write_preformatted(swi_text *page, swi_text *lines) {
    swi_text_add(page, "<pre>");
    swi_text line = {0};
    for (const char *rest = swi_text_string(lines); swi_text_next_line(&line, &rest);) {
        swi_text_markup(page, swi_text_string(&line));
        swi_text_add(page, "\n");
    }
    swi_text_add(page, "</pre>\n");
    swi_text_free_scratch(&line, page);
    swi_text_free_scratch(lines, page);
}

static void write_finding(swi_text *page, const sw_finding *finding) {
    swi_text lines = {0};
    swi_text_printf(page, "<article class=\"%s\">", sw_severity_name(finding->severity));
    swi_render_listed_finding(&lines, finding, SW_PLAIN);
    write_preformatted(page, &lines);
    if (finding->history.length) {
        swi_text_add(page, "<details open><summary>The tensor's history and picture</summary>");
        swi_text_add_text(&lines, &finding->history);
        write_preformatted(page, &lines);
        swi_picture *picture =
            swi_picture_new(&finding->layout, swi_layout_slots(&finding->layout));
        swi_picture_svg(page, picture);
        swi_picture_free(picture);
        swi_text_add(page, "</details>");
    }
    swi_text_add(page, "</article>\n");
}

char *sw_report_html(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text page = {0};
    swi_text_printf(&page, "%s<p>", head);
    swi_report_summary(&page, report);
    swi_text_add(&page, sw_report_finding(report, 0) ? "</p>\n<h2>Findings</h2>\n" : "</p>\n");
    swi_listed *listing = swi_report_listing(report);
    page.failed |= !listing;
    for (const swi_listed *entry = listing; entry && entry->finding; entry++) {
        if (entry->heading) {
            swi_text_add(&page, "<h3>");
            swi_text_markup(&page, entry->heading);
            swi_text_add(&page, "</h3>\n");
        }
        write_finding(&page, entry->finding);
    }
    swi_free(listing);
    if (report->ledger.count)
        swi_ledger_html(&page, report);
    if (report->memory.curve_count)
        swi_memory_html(&page, report);
    swi_text_add(&page, tail);
    return swi_text_finish(&page);
}
