/* The peak of memory, briefly, for a terminal. */
#include "base/escape.h"
#include "report/columns.h"
#include "report/report.h"

enum {
    LARGE_PEAK = 64 << 20,
    LEAST_PEAK_IN_SHORTAGE = 1 << 20,
    MOST_ROWS = 5,
    LEAST_SHARE = 50, /* A row with under one part in so many of the peak is left out. */
    KIND_WIDTH = 17
};

/* Beside any other error, the summary says enough about memory. */
static bool is_worth_reading(const sw_report *report, int64_t peak) {
    const swi_errors *errors = &report->findings[SW_SEVERITY_ERROR];
    for (size_t i = 0; i < errors->count; i++)
        if (errors->items[i]->finding.kind == SW_OUT_OF_MEMORY)
            return peak >= LEAST_PEAK_IN_SHORTAGE;
    return errors->count == 0 && peak >= LARGE_PEAK;
}

static void write_kinds(swi_text *text, const swi_process_memory *process, sw_style style) {
    swi_paint(text, style, SWI_BOLD, "  at the peak", 0);
    swi_text_add(text, *process->view.process ? " of " : "");
    swi_text_plain(text, process->view.process);
    sw_memory_kind kinds[SWI_MEMORY_KINDS];
    size_t count = swi_memory_kinds_held(process, kinds);
    for (size_t i = 0; i < count; i++) {
        swi_text_add(text, i ? ", " : ": ");
        if (count > 1 || kinds[i] != SW_MEMORY_OTHER)
            swi_text_printf(text, "%s ", swi_memory_kind_words(kinds[i]));
        swi_text_size(text, (double)process->by_kind[kinds[i]]);
    }
    swi_text_add(text, "\n");
}

static void write_row(swi_text *text, const swi_memory_rows *rows, const swi_memory_row *row,
                      sw_style style) {
    swi_write_amounts(text, row->nbytes, row->tensors);
    swi_paint(text, style, SWI_CYAN, swi_memory_kind_words(row->line->kind), KIND_WIDTH);
    swi_render_position(text, &row->line->site);
    swi_text maker = {0};
    swi_memory_row_maker(&maker, rows, row);
    swi_text_add(text, "  ");
    swi_text_plain(text, swi_text_string(&maker));
    swi_text_free_scratch(&maker, text);
    swi_text_add(text, "\n");
    swi_write_source_under(text, style, &row->line->site);
}

void swi_memory_text(swi_text *text, const sw_report *report, sw_style style) {
    const swi_process_memory *process = swi_memory_fullest(report);
    if (!process || process->view.line_count == 0 || !is_worth_reading(report, process->peak))
        return;
    write_kinds(text, process, style);
    swi_paint(text, style, SWI_FAINT, "       alive  tensors                   made at", 0);
    swi_text_add(text, "\n");
    swi_memory_rows rows = swi_memory_rows_of(process);
    int64_t rest = 0, rest_count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const swi_memory_row *row = &rows.items[i];
        if (i == 0 || (i < MOST_ROWS && row->nbytes >= process->peak / LEAST_SHARE)) {
            write_row(text, &rows, row, style);
        } else {
            rest = swi_add_count(rest, row->nbytes);
            rest_count++;
        }
    }
    if (rest_count)
        swi_text_fill(text,
                      "  and {0:bytes} from {1 other call}, which the JSON and HTML reports list\n",
                      SWI_FACTS(rest, rest_count));
    swi_text_add(text, "\n");
    swi_memory_rows_free(&rows, text);
}
