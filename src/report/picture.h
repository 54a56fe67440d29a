/* A picture of a layout over its storage: one model, drawn as text or as SVG. */
#ifndef SWI_REPORT_PICTURE_H
#define SWI_REPORT_PICTURE_H

#include <stridewise/explain.h>

#include "base/text.h"
#include "report/readers.h"

enum {
    SWI_PICTURE_WIDTH = 100, /* in characters */
    SWI_MOST_GRIDS = 12,
    SWI_MOST_ELEMENTS = 256,
    SWI_MOST_STRIP = 72
};

typedef enum swi_slot_use {
    SWI_SLOT_SKIPPED,
    SWI_SLOT_READ,
    SWI_SLOT_SHARED,
    SWI_SLOT_UNSURE, /* counting its readers took too long */
    SWI_SLOT_GAP     /* not a slot: stands for those that are left out */
} swi_slot_use;

typedef struct swi_cell {
    int64_t slot;
    swi_slot_use use;
    char number[24]; /* the slot, or "..." */
    char mark[8];    /* the use: ".", "#", "x3", "?" or "" */
} swi_cell;

/* The tensor is drawn as grids, whose rows and columns are its last two dims. Under them the
 * storage is drawn as a strip of slots. */
typedef struct swi_picture {
    int grid_count, rows, columns;
    bool has_more_grids, has_more_rows, has_more_columns;
    char labels[SWI_MOST_GRIDS][32]; /* "[0, 1, :, :]", or "" for a matrix */
    swi_cell elements[SWI_MOST_ELEMENTS];
    int strip_count;
    swi_cell strip[SWI_MOST_STRIP];
    /* These are lines that each end in a newline. */
    swi_text grid_title, steps, strip_title, summary;
} swi_picture;

/* `layout` must lie within `slots`. If memory runs out, the result is NULL or incomplete, and
 * drawing it fails the text. */
swi_picture *swi_picture_new(const sw_layout *layout, int64_t slots);
void swi_picture_free(swi_picture *picture);

static inline const swi_cell *swi_picture_element(const swi_picture *picture, int grid, int row,
                                                  int column) {
    return &picture->elements[(grid * picture->rows + row) * picture->columns + column];
}

/* These return the width in characters of the widest cell of the grids, and of the strip. */
int swi_picture_element_width(const swi_picture *picture);
int swi_picture_strip_width(const swi_picture *picture);

/* Returns how many cells of the strip go on a line that holds `most`, to make the lines even. */
int swi_picture_strip_per_line(const swi_picture *picture, int most);

/* Returns what a use means and stores a cell that has it, or returns NULL if the strip has none. */
const char *swi_picture_legend(const swi_picture *picture, swi_slot_use use, swi_cell *sample);

void swi_picture_text(swi_text *text, const swi_picture *picture, sw_style style);
void swi_picture_svg(swi_text *text, const swi_picture *picture);

/* Writes an SVG of nothing but these lines. */
void swi_lines_svg(swi_text *text, const swi_text *lines);

#endif
