/* Steps as the rows of a table, in text and in JSON. */
#include "base/escape.h"
#include "base/memory.h"
#include "explain/render.h"

enum {
    WHERE,
    STEP,
    SHAPE,
    STRIDES,
    OFFSET,
    MEMORY,
    COLUMNS
};

enum {
    LONGEST_CODE = 48
};

static const char *const headings[COLUMNS] = {"where",   "step",   "shape",
                                              "strides", "offset", "memory"};
static const char *const effects[] = {
    [SWI_SHARED] = "shared", [SWI_ALLOCATED] = "allocated", [SWI_COPIED] = "copied"};

/* Cuts long code at a character's boundary, so that one call cannot widen the whole table. */
static void write_code(swi_text *cell, const char *code) {
    size_t length = 0;
    for (int64_t room = LONGEST_CODE - (swi_width(code) > LONGEST_CODE ? 3 : 0); code[length];
         length++)
        if (!swi_continues_character(code[length]) && room-- == 0)
            break;
    swi_text_add_bytes(cell, code, length);
    swi_text_add(cell, code[length] ? "..." : "");
}

/* A table that ends in a library without strides shows none, even of the arrays that it was fed. */
static bool shows_strides(const swi_row *rows, size_t count, size_t index) {
    return swi_dialect_at(&rows[index].step->site)->has_strides &&
           swi_dialect_at(&rows[count - 1].step->site)->has_strides;
}

static void write_memory(swi_text *cell, const swi_row *row, const swi_row *previous,
                         bool tells_effect) {
    swi_text_add(cell, tells_effect ? effects[row->effect] : "");
    if (row->effect != SWI_SHARED || !tells_effect) {
        swi_text_add(cell, tells_effect ? " " : "");
        swi_text_size(cell, (double)row->nbytes);
    }
    if (!previous || previous->step->dtype != row->step->dtype)
        swi_text_fill(cell, " as {0:dtype}", SWI_FACTS(row->step->dtype));
}

/* The caller frees the result. */
static swi_text cell_of(const swi_row *rows, size_t count, size_t index, int column) {
    const swi_row *row = &rows[index];
    swi_text cell = {0};
    bool has_strides = shows_strides(rows, count, index);
    if ((column == STRIDES || column == OFFSET) && !has_strides)
        return cell;
    if (column == WHERE)
        swi_render_position(&cell, &row->place.view);
    else if (column == STEP)
        write_code(&cell, row->place.view.code);
    else if (column == SHAPE)
        swi_text_tuple(&cell, swi_step_shape(row->step));
    else if (column == STRIDES)
        swi_text_tuple(&cell, swi_step_strides(row->step));
    else if (column == OFFSET)
        swi_text_int(&cell, row->step->offset);
    else
        write_memory(&cell, row, index ? row - 1 : NULL, has_strides);
    return cell;
}

/* A column with nothing in it gets width 0, and is left out. */
static int64_t column_width(swi_text *text, const swi_row *rows, size_t count, int column) {
    int64_t width = 0;
    for (size_t i = 0; i < count; i++) {
        swi_text cell = cell_of(rows, count, i, column);
        width = swi_max(width, swi_width(swi_text_string(&cell)));
        swi_text_free_scratch(&cell, text);
    }
    return width ? swi_max(width, swi_width(headings[column])) + 2 : 0;
}

static void write_row(swi_text *text, const swi_row *rows, size_t count, size_t index,
                      const int64_t *widths, sw_style style) {
    for (int column = 0; column < COLUMNS; column++) {
        swi_text cell = cell_of(rows, count, index, column);
        bool is_copy = column == MEMORY && rows[index].effect == SWI_COPIED;
        const char *colour = is_copy ? SWI_YELLOW : column == STEP ? SWI_BOLD : NULL;
        swi_paint(text, style, colour, swi_text_string(&cell),
                  column == MEMORY ? 0 : widths[column]);
        swi_text_free_scratch(&cell, text);
    }
    swi_text_add(text, "\n");
    if (rows[index].note) {
        swi_paint(text, style, SWI_CYAN, "  note: ", 0);
        swi_text_printf(text, "%s\n", rows[index].note);
    }
}

void swi_table_text(swi_text *text, const swi_row *rows, size_t count, sw_style style) {
    if (count == 0)
        return;
    int64_t widths[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        widths[column] = column_width(text, rows, count, column);
        if (widths[column])
            swi_paint(text, style, SWI_FAINT, headings[column],
                      column == MEMORY ? 0 : widths[column]);
    }
    swi_text_add(text, "\n");
    for (size_t i = 0; i < count; i++)
        write_row(text, rows, count, i, widths, style);
}

void swi_row_json(swi_json *json, const swi_row *row) {
    sw_layout layout;
    swi_step_layout(row->step, &layout);
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "op", row->place.view.op);
    swi_json_string(json, "code", row->place.view.code);
    swi_json_string(json, "dtype", sw_dtype_name(row->step->dtype));
    swi_render_layout_json(json, &layout);
    swi_json_int(json, "bytes_copied", row->effect == SWI_COPIED ? row->nbytes : 0);
    swi_json_string(json, "memory", effects[row->effect]);
    swi_json_bool(json, "contiguous", sw_layout_is_contiguous(&layout, SW_CONTIGUOUS_FORMAT));
    swi_json_string(json, "note", row->note ? row->note : "");
    swi_json_close(json, '}');
}

void swi_table_of_history(swi_text *text, const swi_step *step, sw_style style) {
    size_t count = (size_t)step->depth;
    swi_row *rows = swi_allocate_zeroed(count, sizeof *rows);
    if (!rows) {
        text->failed = true;
        return;
    }
    for (; step; step = step->parent) {
        swi_row *row = &rows[step->depth - 1];
        swi_place_set(&row->place, &step->site, &step->call);
        row->step = (swi_step *)step;
        row->effect = step->effect;
        row->nbytes = swi_step_nbytes(step);
        text->failed |= swi_place_failed(&row->place);
    }
    swi_table_text(text, rows, count, style);
    for (size_t i = 0; i < count; i++)
        swi_place_free(&rows[i].place);
    swi_free(rows);
}
