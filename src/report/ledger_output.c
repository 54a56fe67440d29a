/* The ledger of copies as text, JSON and HTML. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/memory.h"
#include "explain/since.h"
#include "report/columns.h"
#include "report/report.h"
#include "report/tables.h"

/* A terminal shows a line that took 2% of the time, unless it copied so little that its time is
 * noise. Where the time is not wholly known, it shows one that copied much, and 5% of all bytes. */
static const double least_share_of_time = 0.02, least_share_of_bytes = 0.05;
enum {
    LEAST_TIMED_BYTES = 1 << 20,
    LEAST_UNTIMED_BYTES = 64 << 20,
    MOST_LINES = 8,
    TIME_WIDTH = 9,
    LABEL_WIDTH = 8
};

/* ---- Shares of the time ---- */

/* This is a line of the ledger, and its share of the time of tensor operations. */
typedef struct timed_line {
    const sw_copy_record *line;
    size_t number; /* in the order of bytes */
    double share;  /* This is negative if it is not known. */
} timed_line;

static double share_of(const sw_copy_record *line, double total) {
    if (line->timed_calls == 0 || total <= 0)
        return -1;
    return line->seconds < total ? line->seconds / total : 1;
}

static int by_most_time(const void *first, const void *second) {
    const timed_line *a = first, *b = second;
    if (a->share < b->share || a->share > b->share)
        return a->share > b->share ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

/* Returns all the lines, for the caller to free, or NULL after marking `owner` as failed. */
static timed_line *by_time(const sw_report *report, swi_text *owner) {
    timed_line *lines = swi_allocate_zeroed(report->ledger.count, sizeof *lines);
    owner->failed |= !lines;
    if (!lines)
        return NULL;
    double total = sw_report_operation_seconds(report);
    for (size_t i = 0; i < report->ledger.count; i++) {
        const sw_copy_record *line = sw_report_copies(report, i);
        lines[i] = (timed_line){.line = line, .number = i, .share = share_of(line, total)};
    }
    qsort(lines, report->ledger.count, sizeof *lines, by_most_time);
    return lines;
}

/* Each of these marks a share that is not a plain measurement. */
enum {
    MARK_UNKNOWN = 1 << 0,
    MARK_PARTIAL = 1 << 1,
    MARK_EQUIVALENT = 1 << 2
};

static unsigned marks_of(timed_line each) {
    if (each.share < 0)
        return MARK_UNKNOWN;
    return (each.line->timed_calls < each.line->calls ? MARK_PARTIAL : 0U) |
           (each.line->equivalent_calls ? MARK_EQUIVALENT : 0U);
}

static void write_share(swi_text *text, timed_line each) {
    unsigned marks = marks_of(each);
    if (marks & MARK_UNKNOWN)
        swi_text_add(text, "?");
    else
        swi_text_printf(text, "%s%.1f%%%s", marks & MARK_EQUIVALENT ? "~" : "", 100 * each.share,
                        marks & MARK_PARTIAL ? "+" : "");
}

static bool is_asynchronous(const sw_report *report) {
    const sw_memory_record *process;
    for (size_t i = 0; (process = sw_report_memory(report, i)); i++)
        if (process->is_asynchronous)
            return true;
    return false;
}

/* Says what the shares are shares of, and what the marks among them mean. */
static void write_key(swi_text *text, const sw_report *report, unsigned marks) {
    double total = sw_report_operation_seconds(report);
    if (total <= 0) {
        swi_text_add(text, is_asynchronous(report)
                               ? "time: not measured, since the watch never waits for a device"
                               : "time: not measured");
        return;
    }
    swi_text_printf(text, "time: the share of the %.*f s spent in tensor operations",
                    total < 1 ? 3 : 1, total);
    swi_text_add(text, marks & MARK_EQUIVALENT ? "; ~ is that of an equivalent copy" : "");
    swi_text_add(text, marks & MARK_PARTIAL ? "; + leaves out calls that were not timed" : "");
    swi_text_add(text, marks & MARK_UNKNOWN ? "; ? was not measured" : "");
}

/* ---- Text ---- */

/* Writes how much of the line a fix saves, unless that is all of it. */
static void write_saving(swi_text *text, const sw_copy_record *line) {
    if (line->avoidable_bytes < line->nbytes)
        swi_text_printf(text, "; saves %d%% of these bytes",
                        (int)(100 * (double)line->avoidable_bytes / (double)line->nbytes));
}

static void write_call(swi_text *text, const sw_place *place, const char *call, sw_style style) {
    swi_render_position(text, place);
    swi_text_add(text, "  ");
    swi_paint(text, style, SWI_BOLD, call, 0);
    swi_text_add(text, *place->module ? " in " : "");
    swi_text_plain(text, place->module);
}

static void write_label(swi_text *text, const char *label, sw_style style) {
    swi_text_repeat(text, ' ', SWI_WHERE_COLUMN - LABEL_WIDTH);
    swi_paint(text, style, SWI_FAINT, label, LABEL_WIDTH);
}

static void write_advice(swi_text *text, const sw_copy_record *line, sw_style style) {
    if (*line->since) {
        write_label(text, "since", style);
        write_call(text, &line->cause, line->cause.code, style);
        swi_text_add(text, " ");
        swi_text_plain(text, line->since);
        swi_text_add(text, "\n");
        if (!swi_same_line(&line->site, &line->cause))
            swi_write_source_under(text, style, &line->cause);
    }
    if (line->avoidable_bytes) {
        write_label(text, "fix", style);
        swi_paint(text, style, SWI_GREEN, line->fix.code, 0);
        swi_text_add(text, "   ");
        swi_text_plain(text, line->fix.effect);
        write_saving(text, line);
        swi_text_add(text, "\n");
    }
}

static void write_ledger_line(swi_text *text, timed_line each, sw_style style) {
    const sw_copy_record *line = each.line;
    swi_text share = {0};
    write_share(&share, each);
    swi_text_printf(text, "%*s", TIME_WIDTH, swi_text_string(&share));
    swi_text_free_scratch(&share, text);
    swi_write_amounts(text, line->nbytes, line->calls);
    swi_paint(text, style, line->is_hidden ? SWI_YELLOW : NULL,
              line->is_hidden ? "hidden" : "asked", LABEL_WIDTH);
    write_call(text, &line->site, line->site.op, style);
    swi_text_add(text, line->is_hidden ? ": " : "");
    swi_text_plain(text, line->is_hidden ? line->reason : "");
    swi_text_add(text, "\n");
    swi_write_source_under(text, style, &line->site);
    write_advice(text, line, style);
}

static bool matters(timed_line each, double all_bytes) {
    int64_t nbytes = each.line->nbytes;
    if (each.share >= least_share_of_time)
        return nbytes >= LEAST_TIMED_BYTES;
    bool is_mostly_timed = each.share >= 0 && each.line->timed_calls > each.line->calls / 2;
    return !is_mostly_timed && nbytes >= LEAST_UNTIMED_BYTES &&
           (double)nbytes >= least_share_of_bytes * all_bytes;
}

void swi_ledger_text(swi_text *text, const sw_report *report, sw_style style) {
    /* Beside an error, the totals say enough about copies. */
    timed_line *lines = report->findings[SW_SEVERITY_ERROR].count ? NULL : by_time(report, text);
    size_t count = lines ? report->ledger.count : 0, shown = 0;
    double all_bytes = 0;
    for (size_t i = 0; i < count; i++)
        all_bytes += (double)lines[i].line->nbytes;
    unsigned marks = 0;
    for (size_t i = 0; i < count && shown < MOST_LINES; i++) {
        if (!matters(lines[i], all_bytes))
            continue;
        if (shown++ == 0) {
            swi_paint(text, style, SWI_FAINT, "     time      copied    calls          where", 0);
            swi_text_add(text, "\n");
        }
        write_ledger_line(text, lines[i], style);
        marks |= marks_of(lines[i]);
    }
    swi_free(lines);
    if (shown == 0)
        return;
    if (shown < count)
        swi_text_fill(text, "  and {0 other line}, which the JSON and HTML reports list\n",
                      SWI_FACTS((int64_t)(count - shown)));
    swi_text key = {0};
    write_key(&key, report, marks);
    swi_text_add(text, "  ");
    swi_paint(text, style, SWI_FAINT, swi_text_string(&key), 0);
    swi_text_free_scratch(&key, text);
    swi_text_add(text, "\n\n");
}

/* ---- JSON ---- */

static void write_time_json(swi_json *json, const sw_copy_record *line, double total) {
    swi_json_real(json, "seconds", line->seconds);
    if (share_of(line, total) >= 0)
        swi_json_real(json, "share", share_of(line, total));
    swi_json_int(json, "timed_calls", line->timed_calls);
    if (line->equivalent_calls)
        swi_json_int(json, "equivalent_calls", line->equivalent_calls);
}

static void write_fix_json(swi_json *json, const sw_copy_record *line) {
    swi_json_open(json, "fixes", '[');
    swi_json_open(json, NULL, '{');
    swi_render_fix_members(json, &line->fix);
    swi_json_close(json, '}');
    swi_json_close(json, ']');
    swi_json_int(json, "avoidable_bytes", line->avoidable_bytes);
}

static void write_copies_json(swi_json *json, const sw_copy_record *line, double total) {
    swi_json_open(json, NULL, '{');
    swi_render_place_json(json, "site", &line->site);
    swi_json_int(json, "calls", line->calls);
    swi_json_int(json, "bytes", line->nbytes);
    swi_json_string(json, "reason", line->reason);
    swi_json_bool(json, "hidden", line->is_hidden);
    if (line->has_other_modules)
        swi_json_bool(json, "other_modules", true);
    if (line->timed_calls)
        write_time_json(json, line, total);
    if (*line->since) {
        swi_render_place_json(json, "cause", &line->cause);
        swi_json_string(json, "since", line->since);
    }
    if (line->avoidable_bytes)
        write_fix_json(json, line);
    swi_json_close(json, '}');
}

void swi_ledger_json(swi_json *json, const sw_report *report) {
    double total = sw_report_operation_seconds(report);
    swi_json_open_lines(json, "copies");
    for (size_t i = 0; i < report->ledger.count; i++)
        write_copies_json(json, sw_report_copies(report, i), total);
    swi_json_close(json, ']');
}

/* ---- HTML ---- */

static void write_words(swi_text *page, const sw_copy_record *line) {
    swi_text_add(page, "<td><b>");
    swi_html_position(page, &line->site);
    swi_text_add(page, "</b> ");
    swi_text_markup(page, line->site.op);
    swi_text_add(page, *line->site.module ? " in " : "");
    swi_text_markup(page, line->site.module);
    swi_html_source(page, &line->site);
    swi_text_printf(page, "<br><i>%s</i> ", line->is_hidden ? "hidden" : "asked");
    swi_text_markup(page, line->reason);
    if (*line->since) {
        swi_text_add(page, "<br><i>since</i> ");
        swi_html_position(page, &line->cause);
        swi_text_add(page, " <code>");
        swi_text_markup(page, line->cause.code);
        swi_text_add(page, "</code> ");
        swi_text_markup(page, line->since);
    }
    if (line->avoidable_bytes) {
        swi_text_add(page, "<br><i>fix</i> <code class=\"fix\">");
        swi_text_markup(page, line->fix.code);
        swi_text_add(page, "</code> ");
        swi_text_markup(page, line->fix.effect);
        write_saving(page, line);
    }
    swi_text_add(page, "</td>");
}

static void write_row(swi_text *page, timed_line each) {
    const double parts = 1e9; /* The script sorts whole numbers. */
    const sw_copy_record *line = each.line;
    swi_text_printf(page, "<tr><td data-value=\"%.0f\">", each.share < 0 ? 0 : each.share * parts);
    write_share(page, each);
    swi_text_add(page, "</td>");
    swi_html_amount_cells(page, line->nbytes, line->calls);
    write_words(page, line);
    swi_text_add(page, "</tr>\n");
}

void swi_ledger_html(swi_text *page, const sw_report *report) {
    static const char *const headings[] = {"Time", "Copied", "Calls", "Line"};
    timed_line *lines = by_time(report, page);
    size_t count = lines ? report->ledger.count : 0;
    unsigned marks = 0;
    for (size_t i = 0; i < count; i++)
        marks |= marks_of(lines[i]);
    swi_text_fill(page, "<h2>Copies</h2>\n<p class=\"lead\">{0 line}; ", SWI_FACTS((int64_t)count));
    write_key(page, report, marks);
    swi_text_add(page, "</p>\n");
    swi_html_table_open(page, headings, SWI_COUNT(headings));
    for (size_t i = 0; i < count; i++)
        write_row(page, lines[i]);
    swi_html_table_close(page);
    swi_free(lines);
}
