/* Drawing a shape as a row of boxes, with bands that show which dims each was made from.
 *
 * A box grows with the logarithm of its size, so a merged dim is about as wide as its parts were.
 * The colours are the style sheet's. */
#include <string.h>

#include "base/escape.h"
#include "report/html.h"

/* These are in pixels. */
enum {
    LEAST_BOX = 24,
    PER_DOUBLING = 3,
    CHARACTER = 8,
    PADDING = 14,
    GAP = 6,
    INSET = 5, /* A band is narrower than its box by this much on each side. */
    BAND_HEIGHT = 20,
    BOX_HEIGHT = 26,
    BASELINE = 18,
    STRIDE_HEIGHT = 12
};

enum {
    LONGEST_TAG = 32 /* in characters */
};

typedef struct span {
    double left, right;
} span;

static int characters_in(int64_t number) {
    int count = number < 0 ? 2 : 1;
    while ((number /= 10) != 0)
        count++;
    return count;
}

static int box_width(const sw_flow_step *step, size_t dim) {
    int64_t size = step->shape.values[dim];
    int characters = size < 0 ? (int)strlen("None") : characters_in(size);
    if (step->strides.count)
        characters = (int)swi_max(characters, characters_in(step->strides.values[dim]) - 1);
    int doublings = size > 1 ? 63 - __builtin_clzll((uint64_t)size) : 0;
    return (int)swi_max(LEAST_BOX + PER_DOUBLING * doublings, CHARACTER * characters + PADDING);
}

/* The first box starts a pixel in, which leaves room for its outline. */
static int box_left(const sw_flow_step *step, size_t dim) {
    int left = 1;
    for (size_t d = 0; d < dim; d++)
        left += box_width(step, d) + GAP;
    return left;
}

void swi_write_tag(swi_text *text, const swi_diagram *diagram, const sw_flow_step *step) {
    if (diagram->property == SW_FAULT_DTYPE)
        swi_text_add(text, step->dtype);
    else if (diagram->property == SW_FAULT_DEVICE)
        swi_text_add(text, step->device);
    else if (diagram->property == SW_FAULT_RANK)
        swi_text_fill(text, "{0 dim}", SWI_FACTS((int64_t)step->shape.count));
    else if (diagram->tells_copies && step->is_copy)
        swi_text_add(text, "copy");
    else if (step->shape.count == 0)
        swi_text_add(text, "scalar");
}

static bool is_tag_at_fault(const swi_diagram *diagram, const sw_flow_step *step) {
    const sw_flow_step *last = diagram->last;
    switch (diagram->property) {
    case SW_FAULT_DTYPE:
        return strcmp(step->dtype, last->dtype) == 0;
    case SW_FAULT_DEVICE:
        return strcmp(step->device, last->device) == 0;
    case SW_FAULT_RANK:
        return step->shape.count == last->shape.count;
    default:
        return false;
    }
}

static int tag_width(const swi_text *tag) {
    return tag->length
               ? CHARACTER * (int)swi_min(swi_width(swi_text_string(tag)), LONGEST_TAG) + GAP
               : 0;
}

int swi_shape_width(swi_text *page, const swi_diagram *diagram, const sw_flow_step *step) {
    swi_text tag = {0};
    swi_write_tag(&tag, diagram, step);
    int width = box_left(step, step->shape.count) + tag_width(&tag);
    swi_text_free_scratch(&tag, page);
    return width;
}

/* Returns the share of a box's edge that goes to `other`, when each dim of `others` gets one. */
static span share_of(const sw_flow_step *step, size_t dim, uint64_t others, size_t other) {
    double left = box_left(step, dim) + INSET;
    double width = (double)(box_width(step, dim) - 2 * INSET) / __builtin_popcountll(others);
    left += width * __builtin_popcountll(others & swi_first_bits((int)other));
    return (span){left, left + width};
}

static void draw_band(swi_text *page, span from, span to, bool is_marked) {
    int middle = BAND_HEIGHT / 2;
    swi_text_printf(page,
                    "<path class=\"band%s\" d=\"M%.1f 0C%.1f %d %.1f %d %.1f %dH%.1f"
                    "C%.1f %d %.1f %d %.1f 0Z\"/>",
                    is_marked ? " marked" : "", from.left, from.left, middle, to.left, middle,
                    to.left, BAND_HEIGHT, to.right, to.right, middle, from.right, middle,
                    from.right);
}

/* Draws the bands that are marked, or the others. */
static void draw_some_bands(swi_text *page, const sw_flow_step *before, const sw_flow_step *step,
                            const uint64_t *sources, bool marked) {
    for (size_t from = 0; from < before->shape.count; from++) {
        uint64_t targets = 0;
        for (size_t to = 0; to < step->shape.count; to++)
            targets |= (sources[to] >> from & 1) << to;
        for (size_t to = 0; to < step->shape.count; to++)
            if (targets >> to & 1 && (before->marked >> from & step->marked >> to & 1) == marked)
                draw_band(page, share_of(before, from, targets, to),
                          share_of(step, to, sources[to], from), marked);
    }
}

static void draw_box(swi_text *page, const sw_flow_step *step, size_t dim, int height) {
    int left = box_left(step, dim), width = box_width(step, dim), middle = left + width / 2;
    swi_text_printf(page,
                    "<g class=\"dim%s\"><rect x=\"%d\" width=\"%d\" height=\"%d\" "
                    "rx=\"5\"/><text x=\"%d\" y=\"%d\">",
                    step->marked >> dim & 1 ? " marked" : "", left, width, height, middle,
                    BASELINE);
    if (step->shape.values[dim] < 0)
        swi_text_add(page, "None");
    else
        swi_text_digits(page, step->shape.values[dim]);
    if (step->strides.count) {
        swi_text_printf(page, "</text><text class=\"stride\" x=\"%d\" y=\"%d\">", middle,
                        BASELINE + STRIDE_HEIGHT);
        swi_text_digits(page, step->strides.values[dim]);
    }
    swi_text_add(page, "</text></g>");
}

static void draw_tag(swi_text *page, const swi_diagram *diagram, const sw_flow_step *step) {
    swi_text tag = {0};
    swi_write_tag(&tag, diagram, step);
    if (tag.length) {
        swi_text_printf(page, "<text class=\"tag%s\" x=\"%d\" y=\"%d\">",
                        is_tag_at_fault(diagram, step) ? " marked" : "",
                        box_left(step, step->shape.count) + 2, BASELINE);
        swi_text_markup(page, swi_text_string(&tag));
        swi_text_add(page, "</text>");
    }
    swi_text_free_scratch(&tag, page);
}

/* A screen reader is given the shape in words. */
static void write_label(swi_text *page, const sw_flow_step *step) {
    swi_text_add(page, "shape ");
    swi_write_flow_shape(page, step);
    for (uint64_t dims = step->marked; dims; dims &= dims - 1)
        swi_text_printf(page, ", dim %d marked", __builtin_ctzll(dims));
}

void swi_draw_boxes(swi_text *page, const swi_diagram *diagram, const sw_flow_step *step) {
    int height = BOX_HEIGHT + (step->strides.count ? STRIDE_HEIGHT : 0);
    swi_text_printf(page, "<svg class=\"boxes\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"",
                    diagram->width, height);
    write_label(page, step);
    swi_text_add(page, "\">");
    for (size_t d = 0; d < step->shape.count; d++)
        draw_box(page, step, d, height);
    draw_tag(page, diagram, step);
    swi_text_add(page, "</svg>");
}

void swi_draw_bands(swi_text *page, const swi_diagram *diagram, const sw_flow_step *before,
                    const sw_flow_step *step, const uint64_t *sources) {
    swi_text_printf(page,
                    "<svg class=\"bands\" viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" "
                    "aria-hidden=\"true\">",
                    diagram->width, BAND_HEIGHT);
    draw_some_bands(page, before, step, sources, false);
    draw_some_bands(page, before, step, sources, true);
    swi_text_add(page, "</svg>");
}
