/* The page's chart of memory: the level over time, and under it the lines that held the peak.
 *
 * The chart has no viewBox. Its x coordinates are percentages and its y coordinates are pixels, so
 * it fills any width while its text keeps its size. */
#include <string.h>

#include "base/escape.h"
#include "report/report.h"
#include "report/tables.h"

/* These are in pixels. */
enum {
    PLOT_TOP = 24,
    PLOT_HEIGHT = 170,
    PLOT_BOTTOM = PLOT_TOP + PLOT_HEIGHT,
    BARS_TOP = PLOT_BOTTOM + 62,
    LINE_HEIGHT = 16,
    BAR_HEIGHT = 8,
    ROW_HEIGHT = 52,
    COLUMN_WIDTH = 12
};

enum {
    MOST_BARS = 8,
    LEAST_SHARE = 200 /* A row with under one part in so many of the peak gets no bar. */
};

/* These are the numbers of the style sheet's colours. */
static const int kind_series[SWI_MEMORY_KINDS] = {
    [SW_MEMORY_PARAMETERS] = 1, [SW_MEMORY_ACTIVATIONS] = 2, [SW_MEMORY_OPTIMIZER_STATE] = 3,
    [SW_MEMORY_GRADIENTS] = 4,  [SW_MEMORY_BUFFERS] = 5,     [SW_MEMORY_OTHER] = 6};
static const char *const curve_dashes[] = {"none", "6 3", "2 3", "8 3 2 3"};

/* The chart spans this much memory, and the time from `start` to `end`. */
typedef struct extent {
    double start, end, nbytes;
} extent;

/* Returns the number of the first sample that reaches `level`, or the count of samples. */
static size_t first_reaching(const sw_memory_record *process, int64_t level) {
    size_t k = 0;
    while (k < process->samples.count && process->samples.values[k] < level)
        k++;
    return k;
}

/* A program may spend long on its imports, so the chart starts just before its first tensor. */
static extent extent_of(const sw_report *report) {
    extent whole = {.start = SWI_MOST_SECONDS,
                    .nbytes = (double)swi_max(sw_report_peak_bytes(report), 1)};
    const sw_memory_record *process;
    for (size_t i = 0; (process = sw_report_memory(report, i)); i++) {
        size_t first = first_reaching(process, 1), count = process->samples.count;
        double start = process->seconds_per_sample * (double)(first ? first - 1 : 0),
               end = process->seconds_per_sample * (double)(count ? count : 1);
        whole.start = first < count && start < whole.start ? start : whole.start;
        whole.end = end > whole.end ? end : whole.end;
    }
    whole.start = whole.start < whole.end ? whole.start : 0;
    return whole;
}

/* Returns the place of a time, given in samples, as a percentage of the chart's width. */
static double position_of(const sw_memory_record *process, double samples, extent whole) {
    double share =
        (samples * process->seconds_per_sample - whole.start) / (whole.end - whole.start);
    return share < 0 ? 0 : share > 1 ? 100 : 100 * share;
}

static double share_of(int64_t nbytes, extent whole) {
    return (double)nbytes < whole.nbytes ? (double)nbytes / whole.nbytes : 1;
}

/* ---- The level over time ---- */

/* The curve's own coordinates run from 0 to 100 both ways. */
static void write_curve(swi_text *page, const sw_memory_record *process, extent whole,
                        const char *dashes, bool is_fullest) {
    swi_text_add(page, "<path d=\"M0 100");
    for (size_t k = 0; k < process->samples.count; k++)
        swi_text_printf(page, "V%.1fH%.2f", 100 * (1 - share_of(process->samples.values[k], whole)),
                        position_of(process, (double)k + 1, whole));
    swi_text_printf(page,
                    "V100\" fill-opacity=\"%s\" stroke=\"currentColor\" stroke-opacity=\".6\" "
                    "stroke-dasharray=\"%s\" vector-effect=\"non-scaling-stroke\"><title>",
                    is_fullest ? ".1" : "0", dashes);
    swi_text_markup(page, process->process);
    swi_text_add(page, "</title></path>\n");
}

/* A column at the peak stacks its kinds. It slides left as it nears the edge, to stay in view. */
static void write_peak(swi_text *page, const swi_process_memory *process, extent whole) {
    size_t sample = first_reaching(&process->view, process->peak);
    double x = position_of(&process->view, (double)sample + 0.5, whole), top = PLOT_BOTTOM;
    sw_memory_kind kinds[SWI_MEMORY_KINDS];
    size_t count = swi_memory_kinds_held(process, kinds);
    for (size_t i = 0; i < count; i++) {
        double height = PLOT_HEIGHT * share_of(process->by_kind[kinds[i]], whole);
        top -= height;
        swi_text_printf(page,
                        "<rect x=\"%.2f%%\" y=\"%.1f\" width=\"%d\" height=\"%.1f\" "
                        "style=\"fill:var(--series-%d)\" "
                        "transform=\"translate(%.1f)\"/>\n",
                        x, top, COLUMN_WIDTH, height, kind_series[kinds[i]],
                        -COLUMN_WIDTH * x / 100);
    }
    const char *anchor = x < 25 ? "start" : x > 75 ? "end" : "middle";
    swi_text_printf(page, "<text x=\"%.2f%%\" y=\"%d\" text-anchor=\"%s\" font-weight=\"600\">", x,
                    PLOT_TOP - 8, anchor);
    swi_text_fill(page, "peak {0:bytes}</text>\n", &process->peak);
}

static const char *dashes_of(const sw_report *report, size_t index) {
    bool is_fullest = &report->memory.curves[index] == swi_memory_fullest(report);
    return curve_dashes[is_fullest ? 0 : 1 + index % (SWI_COUNT(curve_dashes) - 1)];
}

static void write_plot(swi_text *page, const sw_report *report, extent whole) {
    const swi_process_memory *fullest = swi_memory_fullest(report);
    swi_text_printf(page,
                    "<svg y=\"%d\" width=\"100%%\" height=\"%d\" viewBox=\"0 0 100 100\" "
                    "preserveAspectRatio=\"none\" style=\"min-width:0;overflow:visible\">\n",
                    PLOT_TOP, PLOT_HEIGHT);
    for (size_t i = 0; i < report->memory.curve_count; i++)
        write_curve(page, sw_report_memory(report, i), whole, dashes_of(report, i),
                    &report->memory.curves[i] == fullest);
    int decimals = whole.end - whole.start < 1 ? 3 : 1;
    swi_text_printf(page,
                    "</svg>\n<line x2=\"100%%\" y1=\"%d\" y2=\"%d\" stroke=\"#888\"/>\n"
                    "<g opacity=\".75\"><text y=\"%d\">%.*f s</text>"
                    "<text x=\"100%%\" y=\"%d\" text-anchor=\"end\">%.*f s</text></g>\n",
                    PLOT_BOTTOM, PLOT_BOTTOM, PLOT_BOTTOM + LINE_HEIGHT, decimals, whole.start,
                    PLOT_BOTTOM + LINE_HEIGHT, decimals, whole.end);
    write_peak(page, fullest, whole);
}

/* ---- The lines at the peak ---- */

static void write_maker(swi_text *page, const swi_memory_rows *rows, const swi_memory_row *row) {
    swi_text_printf(page, "%s: ", swi_memory_kind_words(row->line->kind));
    swi_text maker = {0};
    swi_memory_row_maker(&maker, rows, row);
    swi_text_markup(page, swi_text_string(&maker));
    swi_text_free_scratch(&maker, page);
}

/* There is room only for the file's own name. The table has its path. */
static void write_bar(swi_text *page, const swi_memory_rows *rows, size_t index, extent whole) {
    const swi_memory_row *row = &rows->items[index];
    int top = BARS_TOP + ROW_HEIGHT * (int)index;
    sw_place place = row->line->site;
    const char *slash = strrchr(place.file, '/');
    place.file = slash ? slash + 1 : place.file;
    swi_text_printf(page, "<g><text y=\"%d\"><tspan font-weight=\"600\">", top + LINE_HEIGHT);
    swi_text_fill(page, "{0:bytes}</tspan><tspan dx=\"10\">", &row->nbytes);
    swi_html_position(page, &place);
    swi_text_add(page, "</tspan><tspan dx=\"14\" class=\"quote\">");
    swi_text_markup(page, place.source);
    swi_text_printf(page, "</tspan></text><text y=\"%d\" font-size=\"12\" opacity=\".75\">",
                    top + 2 * LINE_HEIGHT - 1);
    write_maker(page, rows, row);
    int bar_top = top + 2 * LINE_HEIGHT + BAR_HEIGHT / 2;
    swi_text_printf(page,
                    "</text><rect y=\"%d\" width=\"100%%\" height=\"%d\" rx=\"2\" opacity=\".08\"/>"
                    "<rect y=\"%d\" width=\"%.2f%%\" height=\"%d\" rx=\"2\" "
                    "style=\"fill:var(--series-%d)\"/></g>\n",
                    bar_top, BAR_HEIGHT, bar_top, 100 * share_of(row->nbytes, whole), BAR_HEIGHT,
                    kind_series[row->line->kind]);
}

static void write_chart(swi_text *page, const sw_report *report, const swi_memory_rows *rows) {
    extent whole = extent_of(report);
    size_t count = 0;
    while (count < rows->count && count < MOST_BARS &&
           (count == 0 || share_of(rows->items[count].nbytes, whole) * LEAST_SHARE >= 1))
        count++;
    int height = count ? BARS_TOP + ROW_HEIGHT * (int)count : PLOT_BOTTOM + 2 * LINE_HEIGHT;
    swi_text_printf(
        page,
        "<svg role=\"img\" aria-label=\"Memory over time, and the lines that hold it at "
        "its peak\" font-size=\"13\" fill=\"currentColor\" "
        "style=\"display:block;width:100%%;min-width:0;height:%dpx\">\n",
        height);
    write_plot(page, report, whole);
    if (count)
        swi_text_printf(
            page, "<text y=\"%d\" font-size=\"15\" font-weight=\"600\">Alive at the peak</text>\n",
            BARS_TOP - BAR_HEIGHT);
    for (size_t i = 0; i < count; i++)
        write_bar(page, rows, i, whole);
    swi_text_add(page, "</svg>\n");
}

/* ---- What surrounds the chart ---- */

static void write_legend(swi_text *page, const sw_report *report) {
    const swi_process_memory *fullest = swi_memory_fullest(report);
    sw_memory_kind kinds[SWI_MEMORY_KINDS];
    size_t count = swi_memory_kinds_held(fullest, kinds);
    swi_text_add(page, "<ul class=\"key\">");
    for (size_t i = 0; i < count; i++) {
        swi_text_printf(page, "<li><i style=\"background:var(--series-%d)\"></i>%s ",
                        kind_series[kinds[i]], swi_memory_kind_words(kinds[i]));
        swi_text_fill(page, "<b>{0:bytes}</b></li>\n", &fullest->by_kind[kinds[i]]);
    }
    for (size_t i = 0; i < report->memory.curve_count && report->memory.curve_count > 1; i++) {
        const char *name = sw_report_memory(report, i)->process;
        swi_text_printf(
            page,
            "<li><svg aria-hidden=\"true\" style=\"width:24px;min-width:0;height:10px\">"
            "<path d=\"M0 5h18\" stroke=\"currentColor\" stroke-dasharray=\"%s\"/></svg>",
            dashes_of(report, i));
        swi_text_markup(page, *name ? name : "the main process");
        swi_text_add(page, "</li>\n");
    }
    swi_text_add(page, "</ul>\n");
}

static void write_table(swi_text *page, const swi_memory_rows *rows) {
    static const char *const headings[] = {"Alive", "Tensors", "Line"};
    swi_text_add(page, "<details><summary>Everything that was alive at the peak</summary>\n");
    swi_html_table_open(page, headings, SWI_COUNT(headings));
    for (size_t i = 0; i < rows->count; i++) {
        const swi_memory_row *row = &rows->items[i];
        swi_text_add(page, "<tr>");
        swi_html_amount_cells(page, row->nbytes, row->tensors);
        swi_text_add(page, "<td><b>");
        swi_html_position(page, &row->line->site);
        swi_text_add(page, "</b> ");
        write_maker(page, rows, row);
        swi_html_source(page, &row->line->site);
        swi_text_add(page, "</td></tr>\n");
    }
    swi_html_table_close(page);
    swi_text_add(page, "</details>\n");
}

void swi_memory_html(swi_text *page, const sw_report *report) {
    swi_memory_rows rows = swi_memory_rows_of(swi_memory_fullest(report));
    swi_text_add(page, "<h2>Memory of tensors over time</h2>\n");
    write_legend(page, report);
    write_chart(page, report, &rows);
    if (rows.count)
        write_table(page, &rows);
    swi_memory_rows_free(&rows, page);
}
