/* Choosing what a picture shows, and its words. */
#include "report/picture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MOST_ROWS = 16,
    CORNER_GRIDS = 2,
    CORNER_ROWS = 4,
    CORNER_COLUMNS = 5,
    CORNER_STRIP = 36,
    CORNER_WIDTH = 72,
    LONGEST_TITLE = 40,
    MOST_COUNTED = 99,
    LONGEST_FILLED_GAP = 2,
    MOST_LABELLED_DIMS = 6,
    MOST_STEPS = 6
};

static swi_cell cell_at(const swi_footprint *footprint, int64_t slot) {
    swi_readers readers = swi_readers_of(footprint, slot);
    swi_cell cell = {.slot = slot};
    snprintf(cell.number, sizeof cell.number, "%" PRId64, slot);
    if (readers.count > 1) {
        cell.use = SWI_SLOT_SHARED;
        snprintf(cell.mark, sizeof cell.mark, "x%u%s",
                 (unsigned char)swi_min(readers.count, MOST_COUNTED),
                 readers.count > MOST_COUNTED || !readers.is_exact ? "+" : "");
    } else {
        static const char marks[] = {
            [SWI_SLOT_SKIPPED] = '.', [SWI_SLOT_READ] = '#', [SWI_SLOT_UNSURE] = '?'};
        cell.use = !readers.is_exact ? SWI_SLOT_UNSURE
                   : readers.count   ? SWI_SLOT_READ
                                     : SWI_SLOT_SKIPPED;
        cell.mark[0] = marks[cell.use];
    }
    return cell;
}

/* ---- The grids ---- */

static int element_count(const swi_picture *picture) {
    return picture->grid_count * picture->rows * picture->columns;
}

/* Returns the size of a dim counted from the end, as if the layout began with dims of size 1. */
static int64_t size_from_end(const sw_layout *layout, int nth) {
    return nth <= layout->rank ? layout->shape[layout->rank - nth] : 1;
}

static void choose_corner(swi_picture *picture, const sw_layout *layout, int64_t highest) {
    int64_t count = sw_layout_numel(layout), rows = size_from_end(layout, 2);
    int64_t columns = size_from_end(layout, 1), grids = count / (rows * columns);
    int cell_width = snprintf(NULL, 0, "%" PRId64, highest) + 2;
    bool fits = count <= SWI_MOST_ELEMENTS && grids <= SWI_MOST_GRIDS && rows <= MOST_ROWS &&
                columns <= (SWI_PICTURE_WIDTH - 2) / cell_width;
    int64_t most_columns =
        swi_min(rows == 1 ? 2 * CORNER_COLUMNS : CORNER_COLUMNS, CORNER_WIDTH / cell_width);
    picture->grid_count = (int)(fits ? grids : swi_min(grids, CORNER_GRIDS));
    picture->rows = (int)(fits ? rows : swi_min(rows, CORNER_ROWS));
    picture->columns = (int)(fits ? columns : swi_min(columns, most_columns));
    picture->has_more_grids = picture->grid_count < grids;
    picture->has_more_rows = picture->rows < rows;
    picture->has_more_columns = picture->columns < columns;
}

/* Returns the slot of the element that is `number` in row-major order, and stores its position. */
static int64_t locate(const sw_layout *layout, int64_t number, int64_t *position) {
    int64_t slot = layout->offset;
    for (int d = layout->rank - 1; d >= 0; d--) {
        position[d] = number % layout->shape[d];
        number /= layout->shape[d];
        slot += position[d] * layout->strides[d];
    }
    return slot;
}

static void write_label(swi_picture *picture, int grid, int rank, const int64_t *position) {
    char *label = picture->labels[grid];
    size_t capacity = sizeof picture->labels[grid];
    if (rank - 2 > MOST_LABELLED_DIMS) {
        snprintf(label, capacity, "grid %d", grid);
        return;
    }
    for (int d = 0; d < rank - 2; d++)
        snprintf(label + strlen(label), capacity - strlen(label), "%s%d, %s", d ? "" : "[",
                 (int)position[d], d == rank - 3 ? ":, :]" : "");
}

static void fill_grids(swi_picture *picture, const sw_layout *layout,
                       const swi_footprint *footprint) {
    choose_corner(picture, layout, footprint->moving.offset + footprint->reach[0]);
    int64_t rows = size_from_end(layout, 2), columns = size_from_end(layout, 1);
    int64_t position[SW_MAX_DIMS] = {0};
    swi_cell *cell = picture->elements;
    for (int grid = 0; grid < picture->grid_count; grid++) {
        for (int row = 0; row < picture->rows; row++)
            for (int column = 0; column < picture->columns; column++) {
                int64_t number = (grid * rows + row) * columns + column;
                *cell++ = cell_at(footprint, locate(layout, number, position));
            }
        write_label(picture, grid, layout->rank, position);
    }
}

/* ---- The strip ---- */

static int compare_slots(const void *a, const void *b) {
    return swi_compare(*(const int64_t *)a, *(const int64_t *)b);
}

/* A long storage shows only the slots that the grids read and their neighbours. */
static void fill_strip_corner(swi_picture *picture, const swi_footprint *footprint, int64_t slots) {
    static const swi_cell gap = {.use = SWI_SLOT_GAP, .number = "..."};
    int64_t wanted[SWI_MOST_ELEMENTS] = {0}, next = 0;
    size_t count = (size_t)swi_max(1, element_count(picture));
    for (int i = 0; i < element_count(picture); i++)
        wanted[i] = picture->elements[i].slot;
    qsort(wanted, count, sizeof *wanted, compare_slots);
    for (size_t i = 0; i < count && picture->strip_count < CORNER_STRIP; i++) {
        if (wanted[i] - 1 - next > LONGEST_FILLED_GAP) {
            picture->strip[picture->strip_count++] = gap;
            next = wanted[i] - 1;
        }
        for (; next - 1 <= wanted[i] && next < slots; next++)
            picture->strip[picture->strip_count++] = cell_at(footprint, next);
    }
    if (next < slots)
        picture->strip[picture->strip_count++] = gap;
}

static void fill_strip(swi_picture *picture, const swi_footprint *footprint, int64_t slots) {
    swi_text_fill(&picture->strip_title, "storage of {0 slot}", &slots);
    if (slots > SWI_MOST_STRIP)
        fill_strip_corner(picture, footprint, slots);
    else
        for (; picture->strip_count < slots; picture->strip_count++)
            picture->strip[picture->strip_count] = cell_at(footprint, picture->strip_count);
    swi_text_add(&picture->strip_title,
                 slots > SWI_MOST_STRIP ? ", only part of it drawn\n" : "\n");
}

/* ---- The words ---- */

static void write_grid_title(swi_picture *picture, const sw_layout *layout) {
    swi_text *title = &picture->grid_title;
    int64_t count = sw_layout_numel(layout);
    swi_text_tuples(title, "tensor {}", SWI_TUPLES(swi_shape(layout)));
    if (title->length > LONGEST_TITLE) {
        title->length = 0;
        swi_text_fill(title, "tensor of {0 dim}", SWI_FACTS(layout->rank));
    }
    swi_text_add(title, count == 0 ? " has no elements\n"
                        : count > element_count(picture)
                            ? ", only a corner drawn: the slot that each element reads\n"
                            : ": the slot that each element reads\n");
}

static void write_steps(swi_text *text, const sw_layout *layout) {
    for (int d = layout->rank - 1, written = 0; d >= 0 && written < MOST_STEPS; d--) {
        int64_t stride = layout->strides[d];
        if (layout->shape[d] == 1)
            continue;
        swi_text_fill(text,
                      d == layout->rank - 1   ? "a step right (dim {0})"
                      : d == layout->rank - 2 ? "a step down (dim {0})"
                                              : "a step along dim {0}",
                      SWI_FACTS(d));
        swi_text_fill(text,
                      stride > 0   ? " moves {0 slot} forward\n"
                      : stride < 0 ? " moves {0 slot} back\n"
                                   : " stays on the same slot\n",
                      SWI_FACTS(swi_abs(stride)));
        written++;
    }
}

static void write_summary(swi_text *text, const swi_footprint *footprint, int64_t slots) {
    int64_t read, shared;
    if (swi_count_slots_read(footprint, &read, &shared)) {
        swi_text_fill(text, "reads {0} of {1 slot}", SWI_FACTS(read, slots));
        if (shared)
            swi_text_fill(text, shared == 1 ? "; 1 is shared" : "; {0} are shared", &shared);
    } else {
        const sw_layout *moving = &footprint->moving;
        bool is_sure = footprint->repeats > 1 ||
                       sw_layout_self_overlap(moving, SW_OVERLAP_BUDGET) == SW_OVERLAP_YES;
        int64_t most = swi_min(sw_layout_numel(moving), footprint->reach[0] + 1);
        swi_text_fill(text, "reads at most {0} of {1 slot}", SWI_FACTS(most, slots));
        swi_text_add(text, is_sure ? "; some are shared" : "; some may be shared");
    }
    swi_text_add(text, "\n");
}

swi_picture *swi_picture_new(const sw_layout *layout, int64_t slots) {
    swi_picture *picture = swi_allocate_zeroed(1, sizeof *picture);
    if (!picture)
        return NULL;
    swi_footprint footprint;
    swi_footprint_of(layout, &footprint);
    if (sw_layout_numel(layout) > 0) {
        fill_grids(picture, layout, &footprint);
        write_steps(&picture->steps, layout);
    }
    write_grid_title(picture, layout);
    fill_strip(picture, &footprint, slots);
    write_summary(&picture->summary, &footprint, slots);
    return picture;
}

void swi_picture_free(swi_picture *picture) {
    if (!picture)
        return;
    swi_text_free(&picture->grid_title);
    swi_text_free(&picture->steps);
    swi_text_free(&picture->strip_title);
    swi_text_free(&picture->summary);
    swi_free(picture);
}

int swi_picture_element_width(const swi_picture *picture) {
    int64_t width = 1;
    for (int i = 0; i < element_count(picture); i++)
        width = swi_max(width, (int64_t)strlen(picture->elements[i].number));
    return (int)width;
}

int swi_picture_strip_width(const swi_picture *picture) {
    int64_t width = 2;
    for (const swi_cell *cell = picture->strip; cell < picture->strip + picture->strip_count;
         cell++)
        width = swi_max(width, swi_max((int64_t)strlen(cell->number), (int64_t)strlen(cell->mark)));
    return (int)width;
}

int swi_picture_strip_per_line(const swi_picture *picture, int most) {
    int64_t lines = swi_max(1, swi_divide_up(picture->strip_count, most));
    return (int)swi_divide_up(picture->strip_count, lines);
}

const char *swi_picture_legend(const swi_picture *picture, swi_slot_use use, swi_cell *sample) {
    static const char *const meanings[] = {[SWI_SLOT_SKIPPED] = "skipped",
                                           [SWI_SLOT_READ] = "read by one element",
                                           [SWI_SLOT_SHARED] = "shared by that many elements",
                                           [SWI_SLOT_UNSURE] = "not worked out"};
    assert(use != SWI_SLOT_GAP);
    for (int i = 0; i < picture->strip_count; i++)
        if (picture->strip[i].use == use) {
            *sample = picture->strip[i];
            return meanings[use];
        }
    return NULL;
}
