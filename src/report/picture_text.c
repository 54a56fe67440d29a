/* Drawing a picture for a terminal. */
#include <string.h>

#include "explain/render.h"
#include "report/picture.h"

enum {
    MARGIN = 2,
    BETWEEN_GRIDS = 3,
    WRAP = 80
};

static const char *const colours[] = {
    [SWI_SLOT_SKIPPED] = SWI_FAINT, [SWI_SLOT_READ] = SWI_GREEN, [SWI_SLOT_SHARED] = SWI_YELLOW,
    [SWI_SLOT_UNSURE] = NULL,       [SWI_SLOT_GAP] = SWI_FAINT,
};

static void write_right(swi_text *text, sw_style style, swi_slot_use use, const char *string,
                        int width) {
    swi_text_repeat(text, ' ', width - (int64_t)strlen(string));
    swi_paint(text, style, colours[use], string, 0);
}

static void end_line(swi_text *text) {
    while (text->length && text->data[text->length - 1] == ' ')
        text->length--;
    swi_text_add(text, "\n");
}

static void write_indented(swi_text *text, const swi_text *lines) {
    text->failed |= lines->failed;
    for (const char *line = swi_text_string(lines), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        swi_text_repeat(text, ' ', MARGIN);
        swi_text_add_bytes(text, line, (size_t)(end + 1 - line));
    }
}

typedef struct grid_plan {
    int number_width, row_width, width;
} grid_plan;

static grid_plan plan_grids(const swi_picture *picture) {
    grid_plan plan = {.number_width = swi_picture_element_width(picture)};
    plan.row_width = picture->columns * (plan.number_width + 2) +
                     (picture->has_more_columns ? (int)strlen("...") : 0);
    plan.width = plan.row_width;
    for (int grid = 0; grid < picture->grid_count; grid++)
        plan.width = (int)swi_max(plan.width, (int64_t)strlen(picture->labels[grid]));
    plan.width += BETWEEN_GRIDS;
    return plan;
}

/* Row -1 is the label, and the row after the last is an ellipsis. */
static void write_grid_row(swi_text *text, const swi_picture *picture, sw_style style,
                           grid_plan plan, int grid, int row) {
    if (row < 0 || row == picture->rows) {
        swi_paint(text, style, row < 0 ? SWI_CYAN : SWI_FAINT,
                  row < 0 ? picture->labels[grid] : "...", plan.width);
        return;
    }
    for (int column = 0; column < picture->columns; column++) {
        const swi_cell *cell = swi_picture_element(picture, grid, row, column);
        write_right(text, style, cell->use, cell->number, plan.number_width);
        swi_text_add(text, "  ");
    }
    swi_paint(text, style, SWI_FAINT, picture->has_more_columns ? "..." : "", 0);
    swi_text_repeat(text, ' ', plan.width - plan.row_width);
}

static void write_grids(swi_text *text, const swi_picture *picture, sw_style style) {
    grid_plan plan = plan_grids(picture);
    int end_row = picture->has_more_rows ? picture->rows + 1 : picture->rows;
    int per_line = (int)swi_max(1, (WRAP - MARGIN) / plan.width);
    for (int first = 0; first < picture->grid_count; first += per_line) {
        int end = (int)swi_min(first + per_line, picture->grid_count);
        for (int row = *picture->labels[0] ? -1 : 0; row < end_row; row++) {
            swi_text_repeat(text, ' ', MARGIN);
            for (int grid = first; grid < end; grid++)
                write_grid_row(text, picture, style, plan, grid, row);
            if (row < 0 && end == picture->grid_count && picture->has_more_grids)
                swi_paint(text, style, SWI_FAINT, "...", 0);
            end_line(text);
        }
    }
}

static void write_strip(swi_text *text, const swi_picture *picture, sw_style style) {
    static const char *const headings[] = {"  slot", "  use "};
    int width = swi_picture_strip_width(picture) + 1;
    int per_line = swi_picture_strip_per_line(picture, (WRAP - (int)strlen(headings[0])) / width);
    for (int first = 0; first < picture->strip_count; first += per_line)
        for (int line = 0; line < 2; line++) {
            swi_text_add(text, headings[line]);
            for (int i = first; i < first + per_line && i < picture->strip_count; i++) {
                const swi_cell *cell = &picture->strip[i];
                write_right(text, style, cell->use, line ? cell->mark : cell->number, width);
            }
            end_line(text);
        }
}

static void write_legend(swi_text *text, const swi_picture *picture, sw_style style) {
    int written = 0;
    for (swi_slot_use use = 0; use < SWI_SLOT_GAP; use++) {
        swi_cell sample;
        const char *meaning = swi_picture_legend(picture, use, &sample);
        if (!meaning)
            continue;
        swi_text_add(text, written++ ? ",  " : "  (");
        swi_paint(text, style, colours[use], sample.mark, 0);
        swi_text_printf(text, " %s", meaning);
    }
    swi_text_add(text, written ? ")\n" : "");
}

void swi_picture_text(swi_text *text, const swi_picture *picture, sw_style style) {
    if (!picture) {
        text->failed = true;
        return;
    }
    swi_text_add_text(text, &picture->grid_title);
    write_grids(text, picture, style);
    write_indented(text, &picture->steps);
    swi_text_add(text, "\n");
    swi_text_add_text(text, &picture->strip_title);
    write_strip(text, picture, style);
    write_legend(text, picture, style);
    swi_text_add_text(text, &picture->summary);
}
