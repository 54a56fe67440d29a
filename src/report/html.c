/* A report as one self-contained page. */
#include "base/escape.h"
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

static void write_cell(swi_text *page, const char *string) {
    swi_text_add(page, "<td>");
    swi_text_markup(page, string);
    swi_text_add(page, "</td>");
}

static void write_ledger(swi_text *page, const sw_report *report) {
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

/* These place the chart of memory, in pixels. */
enum {
    LEFT = 90,
    TOP = 12,
    WIDTH = 800,
    HEIGHT = 200
};

static void write_curve(swi_text *page, const swi_memory_curve *curve, size_t number,
                        double seconds, double peak) {
    static const char *const colours[] = {"#28a", "#e70", "#3a5", "#b4c", "#d44", "#888"};
    const char *colour = colours[number % SWI_COUNT(colours)];
    swi_text_printf(page, "<polyline fill=\"none\" stroke-width=\"1.5\" stroke=\"%s\" points=\"",
                    colour);
    double step = WIDTH * curve->seconds_per_sample / seconds;
    for (size_t k = 0; k < curve->count; k++) {
        double x = LEFT + step * (double)k,
               y = TOP + HEIGHT * (1 - (double)curve->samples[k] / peak);
        swi_text_printf(page, "%.1f,%.1f %.1f,%.1f ", x, y, x + step, y);
    }
    swi_text_printf(page, "\"/><text x=\"%d\" y=\"%d\" fill=\"%s\">", LEFT + WIDTH + 10,
                    TOP + 5 + 16 * (int)number, colour);
    swi_text_markup(page, curve->process);
    swi_text_add(page, "</text>\n");
}

static void write_memory(swi_text *page, const sw_report *report) {
    int64_t peak = sw_report_peak_bytes(report);
    double seconds = 1e-3;
    for (size_t i = 0; i < report->curve_count; i++) {
        double length = report->curves[i].seconds_per_sample * (double)report->curves[i].count;
        seconds = length > seconds ? length : seconds;
    }
    swi_text_fill(page,
                  "<h2>Memory of tensors over time</h2>\n"
                  "<svg viewBox=\"0 0 1050 240\" role=\"img\" aria-label=\"Memory over time\" "
                  "font-size=\"13\" fill=\"currentColor\">\n"
                  "<path d=\"M{0} {1}v{2}h{3}\" fill=\"none\" stroke=\"#888\"/>\n"
                  "<g text-anchor=\"end\"><text x=\"82\" y=\"17\">{4:bytes}</text>"
                  "<text x=\"82\" y=\"216\">0</text>",
                  SWI_FACTS(LEFT, TOP, HEIGHT, WIDTH, peak));
    swi_text_printf(page, "<text x=\"%d\" y=\"232\">%.3g s</text></g>\n", LEFT + WIDTH, seconds);
    for (size_t i = 0; i < report->curve_count; i++)
        write_curve(page, &report->curves[i], i, seconds, (double)swi_max(peak, 1));
    swi_text_add(page, "</svg>\n");
}

char *sw_report_html(const sw_report *report) {
    if (!report || report->failed)
        return NULL;
    swi_text page = {0};
    swi_text_printf(&page, "%s<p>", head);
    swi_report_summary(&page, report);
    swi_text_add(&page, sw_report_finding(report, 0) ? "</p>\n<h2>Findings</h2>\n" : "</p>\n");
    for (size_t i = 0; sw_report_finding(report, i); i++)
        write_finding(&page, sw_report_finding(report, i));
    if (report->ledger.count)
        write_ledger(&page, report);
    if (report->curve_count)
        write_memory(&page, report);
    swi_text_add(&page, tail);
    return swi_text_finish(&page);
}
