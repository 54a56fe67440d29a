/* Drawing a picture as SVG.
 *
 * It lies on a card of its own, so that it reads the same on light and dark pages, and has no ids
 * or style sheets, which would leak into a page that holds several. An element has the tint of the
 * slot that it reads, and tints run along the storage, so a reordering shows at a glance. */
#include <string.h>

#include "base/escape.h"
#include "report/picture.h"

#define INK "#1f2328"
#define FAINT "#656d76"
#define CENTRED " text-anchor=\"middle\""

/* These are in pixels. */
enum {
    CHARACTER = 8,
    LINE = 20,
    CELL = 26,
    MARGIN = 16,
    WRAP = 720
};

typedef struct canvas {
    swi_text body;
    int width, y;            /* how far right and down the drawing has got */
    int64_t lowest, highest; /* the slots at the ends of the run of tints */
} canvas;

static void reach(canvas *c, int x) {
    c->width = (int)swi_max(c->width, x);
}

static void draw_text(canvas *c, int x, int y, const char *attributes, const char *string) {
    swi_text_printf(&c->body, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
    swi_text_markup(&c->body, string);
    swi_text_add(&c->body, "</text>\n");
}

/* Returns where the words end. */
static int draw_words(canvas *c, int x, int y, const char *attributes, const char *words) {
    int end = x + CHARACTER * (int)swi_width(words);
    draw_text(c, x, y, attributes, words);
    reach(c, end);
    return end;
}

static void draw_lines(canvas *c, const swi_text *lines, const char *attributes) {
    c->body.failed |= lines->failed;
    swi_text line = {0};
    for (const char *rest = swi_text_string(lines); swi_text_next_line(&line, &rest); c->y += LINE)
        draw_words(c, MARGIN, c->y + 14, attributes, swi_text_string(&line));
    swi_text_free_scratch(&line, &c->body);
}

/* Tints run from yellow through green to blue, and are all light enough for dark ink. */
static void write_tint(canvas *c, int64_t slot) {
    static const int stops[3][3] = {{255, 236, 153}, {150, 222, 182}, {140, 178, 250}};
    int64_t along = swi_min(swi_max(slot, c->lowest), c->highest) - c->lowest;
    double place = 2 * (double)along / (double)swi_max(1, c->highest - c->lowest);
    int stop = place < 1 ? 0 : 1;
    swi_text_add(&c->body, "#");
    for (int channel = 0; channel < 3; channel++) {
        int from = stops[stop][channel], to = stops[stop + 1][channel];
        swi_text_printf(&c->body, "%02x", from + (int)((to - from) * (place - stop)));
    }
}

static void draw_box(canvas *c, int x, int y, int width, const swi_cell *cell, const char *string) {
    static const char *const outlines[] = {
        [SWI_SLOT_SKIPPED] = "stroke=\"#8c959f\" stroke-dasharray=\"3 2\"",
        [SWI_SLOT_READ] = "stroke=\"" FAINT "\"",
        [SWI_SLOT_SHARED] = "stroke=\"#b3261e\" stroke-width=\"2.5\"",
        [SWI_SLOT_UNSURE] = "stroke=\"" FAINT "\"",
    };
    bool is_read = cell->use == SWI_SLOT_READ || cell->use == SWI_SLOT_SHARED;
    if (cell->use != SWI_SLOT_GAP) {
        swi_text_printf(&c->body,
                        "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"3\" %s fill=\"",
                        x + 2, y + 2, width - 4, CELL - 4, outlines[cell->use]);
        if (is_read)
            write_tint(c, cell->slot);
        swi_text_add(&c->body, is_read ? "\"/>\n" : "none\"/>\n");
    }
    draw_text(c, x + width / 2, y + 18, is_read ? CENTRED : CENTRED " fill=\"" FAINT "\"", string);
    reach(c, x + width);
}

static int box_width(int characters) {
    return CHARACTER * (int)swi_max(characters, 2) + 14;
}

/* Returns where the grid ends on the right. */
static int draw_grid(canvas *c, const swi_picture *picture, int grid, int x) {
    int width = box_width(swi_picture_element_width(picture)), y = c->y, label_end = x;
    if (*picture->labels[grid]) {
        label_end = draw_words(c, x + 2, y + 14, " fill=\"" FAINT "\"", picture->labels[grid]);
        y += LINE;
    }
    int end = x + picture->columns * width;
    for (int row = 0; row < picture->rows; row++)
        for (int column = 0; column < picture->columns; column++) {
            const swi_cell *cell = swi_picture_element(picture, grid, row, column);
            draw_box(c, x + column * width, y + row * CELL, width, cell, cell->number);
        }
    if (picture->has_more_rows)
        draw_words(c, x + 4, y + picture->rows * CELL + 12, "", "...");
    if (picture->has_more_columns)
        end = draw_words(c, end + 2, y + 18, "", "...");
    return (int)swi_max(end, label_end);
}

static void draw_grids(canvas *c, const swi_picture *picture) {
    int height = picture->rows * CELL + (picture->has_more_rows ? LINE : 0) +
                 (*picture->labels[0] ? LINE : 0);
    int x = MARGIN, width = 0;
    c->y += 4;
    for (int grid = 0; grid < picture->grid_count; grid++) {
        if (x > MARGIN && x + width > WRAP) {
            x = MARGIN;
            c->y += height + 6;
        }
        width = draw_grid(c, picture, grid, x) - x;
        x += width + CELL;
    }
    if (picture->has_more_grids)
        draw_words(c, x, c->y + 14, "", "...");
    c->y += height + 4;
}

static void draw_strip(canvas *c, const swi_picture *picture) {
    int width = box_width(swi_picture_strip_width(picture));
    int per_line = swi_picture_strip_per_line(picture, WRAP / width);
    for (int first = 0; first < picture->strip_count; first += per_line) {
        bool has_marks = false;
        for (int i = first; i < first + per_line && i < picture->strip_count; i++) {
            const swi_cell *cell = &picture->strip[i];
            int x = MARGIN + (i - first) * width;
            draw_box(c, x, c->y + 4, width, cell, cell->number);
            if (cell->use == SWI_SLOT_SHARED || cell->use == SWI_SLOT_UNSURE) {
                draw_text(c, x + width / 2, c->y + CELL + 17, CENTRED, cell->mark);
                has_marks = true;
            }
        }
        c->y += CELL + 4 + (has_marks ? 16 : 0);
    }
}

static void draw_legend(canvas *c, const swi_picture *picture) {
    int x = MARGIN;
    for (swi_slot_use use = 0; use < SWI_SLOT_GAP; use++) {
        swi_cell sample;
        const char *meaning = swi_picture_legend(picture, use, &sample);
        if (!meaning)
            continue;
        const char *mark = use >= SWI_SLOT_SHARED ? sample.mark : "";
        int width = box_width((int)strlen(mark));
        draw_box(c, x, c->y + 10, width, &sample, mark);
        x = draw_words(c, x + width + 4, c->y + 28, " fill=\"" FAINT "\"", meaning) + MARGIN;
    }
    c->y += x > MARGIN ? CELL + MARGIN : 0;
}

/* Puts the drawing on its card, and frees it. */
static void finish(swi_text *text, canvas *c, const char *title) {
    const int64_t size[] = {c->width + MARGIN, c->y + MARGIN};
    swi_text_fill(
        text,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
        "viewBox=\"0 0 {0} {1}\" role=\"img\" xml:space=\"preserve\" fill=\"" INK "\" "
        "font-family=\"Menlo, Consolas, DejaVu Sans Mono, monospace\" font-size=\"13\">\n",
        size);
    swi_text_printf(text, "<title>%s</title>\n", title);
    swi_text_fill(text, "<rect width=\"{0}\" height=\"{1}\" rx=\"8\" fill=\"#f6f8fa\"/>\n", size);
    swi_text_add_text(text, &c->body);
    swi_text_add(text, "</svg>\n");
    swi_text_free(&c->body);
}

void swi_picture_svg(swi_text *text, const swi_picture *picture) {
    static const char bold[] = " font-weight=\"bold\"";
    if (!picture) {
        text->failed = true;
        return;
    }
    canvas c = {.y = MARGIN, .lowest = picture->elements[0].slot};
    for (int i = 0; i < picture->grid_count * picture->rows * picture->columns; i++) {
        c.lowest = swi_min(c.lowest, picture->elements[i].slot);
        c.highest = swi_max(c.highest, picture->elements[i].slot);
    }
    draw_lines(&c, &picture->grid_title, bold);
    draw_grids(&c, picture);
    draw_lines(&c, &picture->steps, "");
    c.y += MARGIN;
    draw_lines(&c, &picture->strip_title, bold);
    draw_strip(&c, picture);
    draw_legend(&c, picture);
    draw_lines(&c, &picture->summary, "");
    finish(text, &c, "A tensor over its storage");
}

void swi_lines_svg(swi_text *text, const swi_text *lines) {
    canvas c = {.y = MARGIN};
    draw_lines(&c, lines, "");
    finish(text, &c, "A message");
}
