/* The lines that a finding names, as rows of the page. Each tensor's flow comes first, a shape
 * beside each line; then the lines that lie on no flow; and then the call at which they meet. */
#include <string.h>

#include "base/escape.h"
#include "explain/kinds.h"
#include "explain/since.h"
#include "report/flow_rows.h"
#include "report/html.h"

enum {
    MOST_ROWS = 8, /* The steps that a finding mentions are shown even past these two limits. */
    MOST_ROWS_OF_OTHER_SIDE = 4,
    MOST_OPERATIONS_NAMED = 4,
    LEAST_DIAGRAM_WIDTH = 150
};

typedef struct writer {
    swi_text *page;
    const sw_finding *finding;
    swi_mentions mentions;
    swi_flow_rows rows[SWI_MAX_FLOWS];
    swi_diagram diagrams[SWI_MAX_FLOWS];
} writer;

/* ---- The words of a row ---- */

static const char *class_of(const writer *w, const swi_mention *mention) {
    if (!mention)
        return "";
    if (mention->part == SWI_PART_SITE)
        return w->finding->since.length ? " site" : " site blamed";
    return mention->part == SWI_PART_CAUSE ? " blamed" : " related";
}

static const char *badge_of(const writer *w, const swi_mention *mention) {
    if (mention->part == SWI_PART_SITE)
        return w->finding->severity == SW_SEVERITY_ERROR ? "Fails here" : "Happens here";
    return mention->part == SWI_PART_CAUSE ? "Cause" : "";
}

/* `mention` may be NULL. A line's source is shown for the first of its steps, and where it is
 * mentioned. */
static void write_line(const writer *w, const sw_place *place, const swi_mention *mention,
                       bool repeats_line) {
    swi_text *page = w->page, position = {0};
    bool is_bare = repeats_line && !mention;
    swi_text_printf(page, "<div class=\"line%s\">", class_of(w, mention));
    if (!is_bare) {
        swi_html_element(page, "code", "class=\"source\"", place->source);
        swi_render_position(&position, place);
    }
    swi_text_add(page, "<p class=\"where\">");
    swi_html_text_element(page, "span", "", &position);
    swi_html_element(page, "code", "", place->code);
    swi_html_element(page, "span", "class=\"module\"", place->module);
    swi_text_add(page, *place->file || *place->code ? "</p>" : "<span>earlier steps</span></p>");
    if (mention) {
        swi_text_add(page, "<p class=\"deed\">");
        swi_html_element(page, "b", "", badge_of(w, mention));
        swi_html_element(page, "span", "", mention->text);
        swi_text_add(page, "</p>");
    }
    swi_text_add(page, "</div>");
}

/* Writes "relu, dropout", or "12 steps: relu, add, linear, gelu, ...". */
static void write_folded(swi_text *page, const sw_flow *flow, swi_flow_row row) {
    const char *named[MOST_OPERATIONS_NAMED];
    size_t count = 0;
    int64_t steps = 0;
    bool has_more = false;
    for (const sw_flow_step *step = flow->steps + row.first; step <= flow->steps + row.last;
         step++) {
        steps = swi_add_saturating(steps, step->omitted ? step->omitted : 1);
        bool is_new = *step->place.op;
        for (size_t i = 0; i < count; i++)
            is_new &= strcmp(named[i], step->place.op) != 0;
        has_more |= step->omitted || (is_new && count == MOST_OPERATIONS_NAMED);
        if (is_new && count < MOST_OPERATIONS_NAMED)
            named[count++] = step->place.op;
    }
    swi_text_add(page, "<p class=\"folded\">");
    if (steps != (int64_t)count)
        swi_text_fill(page, count ? "{0 step}: " : "{0 step}", &steps);
    for (size_t i = 0; i < count; i++) {
        swi_text_add(page, i ? ", " : "");
        swi_text_markup(page, named[i]);
    }
    swi_text_add(page, has_more && count ? ", &hellip;</p>" : "</p>");
}

/* Says whether the rows before this one have come to the line of `place` already. */
static bool is_reached(const sw_flow *flow, const swi_flow_row *row, const sw_place *place) {
    while (row->first > 0) {
        row--;
        if (row->line || !row->is_folded)
            return swi_same_line(row->line ? row->line : &flow->steps[row->last].place, place);
    }
    return false;
}

static void write_words(const writer *w, const sw_flow *flow, const swi_flow_row *row) {
    if (row->line) {
        sw_place line = *row->line;
        line.code = line.module = "";
        write_line(w, &line, NULL, false);
    }
    if (row->is_folded) {
        write_folded(w->page, flow, *row);
        return;
    }
    const sw_flow_step *step = &flow->steps[row->last];
    write_line(w, &step->place, swi_mention_at(&w->mentions, &step->place),
               is_reached(flow, row, &step->place));
    const swi_mention *built = swi_mention_at(&w->mentions, &step->layer);
    if (built)
        write_line(w, built->place, built, false);
}

/* ---- Flows ---- */

/* A folded row that changes nothing is a remark beside the bands that pass it. */
static bool is_passed(const sw_flow *flow, swi_flow_row row) {
    return row.is_folded && !row.line && swi_row_keeps_shape(flow, row);
}

/* Returns the next row that has boxes, or the end of the rows. */
static const swi_flow_row *write_row(const writer *w, size_t side, const swi_flow_row *row) {
    const sw_flow *flow = &w->finding->flows.values[side];
    const swi_flow_row *next = row + 1, *end = w->rows[side].values + w->rows[side].count;
    swi_text_add(w->page, "<li><div class=\"words\">");
    write_words(w, flow, row);
    swi_text_add(w->page, "</div>");
    swi_draw_boxes(w->page, &w->diagrams[side], &flow->steps[row->last]);
    swi_flow_row passed = {.first = row->last + 1, .last = row->last};
    while (next < end && is_passed(flow, *next))
        passed.last = next++->last;
    if (passed.last > row->last)
        write_folded(w->page, flow, passed);
    if (next < end) {
        uint64_t sources[SW_MAX_DIMS];
        swi_row_sources(flow, *next, sources);
        swi_draw_bands(w->page, &w->diagrams[side], &flow->steps[row->last],
                       &flow->steps[next->last], sources);
    }
    swi_text_add(w->page, "</li>\n");
    return next;
}

static const char *name_of(const swi_flows *flows, size_t side) {
    if (*flows->values[side].name)
        return flows->values[side].name;
    return flows->count == 1 ? "the tensor" : side == 0 ? "one side" : "the other side";
}

static void write_flow(const writer *w, size_t side) {
    const swi_flows *flows = &w->finding->flows;
    swi_text_printf(w->page, "<div class=\"flow%s\" style=\"--width:%dpx\"><h4>",
                    side ? " other" : "", w->diagrams[side].width);
    swi_html_element(w->page, "span", "", name_of(flows, side));
    if (w->diagrams[side].last->strides.count)
        swi_text_add(w->page, "<small>each size with its stride beneath</small>");
    swi_text_add(w->page, "</h4><ol>\n");
    const swi_flow_rows *rows = &w->rows[side];
    for (const swi_flow_row *row = rows->values; row < rows->values + rows->count;)
        row = write_row(w, side, row);
    swi_text_add(w->page, "</ol></div>\n");
}

/* ---- Where the two sides meet ---- */

/* A shape in the table that compares the sides. */
typedef struct side_view {
    const char *name;
    sw_dims shape;
    uint64_t marked;
    const swi_diagram *diagram; /* This is NULL for a shape that was only asked for. */
    size_t indent;              /* So many columns are empty before it. */
} side_view;

static side_view view_of(const writer *w, size_t side) {
    const swi_diagram *diagram = &w->diagrams[side];
    return (side_view){.name = name_of(&w->finding->flows, side),
                       .shape = diagram->last->shape,
                       .marked = diagram->last->marked,
                       .diagram = diagram};
}

static void write_empty_cells(swi_text *page, size_t count) {
    for (size_t i = 0; i < count; i++)
        swi_text_add(page, "<td></td>");
}

static void write_side(swi_text *page, side_view side, const char *classes, size_t columns) {
    swi_text_printf(page, "<tr class=\"%s\">", classes);
    swi_html_element(page, "th", "", side.name);
    write_empty_cells(page, side.indent);
    for (size_t d = 0; d < side.shape.count; d++) {
        swi_text_printf(page, "<td class=\"dim%s\">", side.marked >> d & 1 ? " marked" : "");
        if (side.diagram && side.shape.values[d] < 0)
            swi_text_add(page, "None");
        else
            swi_text_digits(page, side.shape.values[d]);
        swi_text_add(page, "</td>");
    }
    write_empty_cells(page, columns - side.indent - side.shape.count);
    swi_text tag = {0};
    if (side.diagram)
        swi_write_tag(&tag, side.diagram, side.diagram->last);
    swi_html_text_element(page, "td", "class=\"tag\"", &tag);
    swi_text_add(page, "</tr>");
}

static size_t first_marked(side_view side) {
    return (size_t)__builtin_ctzll(side.marked);
}

static bool is_one_size(side_view side) {
    return side.marked && side.diagram && side.diagram->property == SW_FAULT_SIZE;
}

/* Two sizes that disagree stand one above the other. Shapes that broadcast are lined up from the
 * right, and any others from the left. */
static void write_comparison(const writer *w, side_view one, side_view other) {
    swi_text *page = w->page;
    bool compares_sizes = is_one_size(one) && is_one_size(other);
    bool broadcasts =
        w->finding->kind == SW_BROADCAST_MISMATCH || w->finding->kind == SW_SUSPECT_BROADCAST;
    size_t own = compares_sizes ? first_marked(one) : broadcasts ? one.shape.count : 0;
    size_t others = compares_sizes ? first_marked(other) : broadcasts ? other.shape.count : 0;
    size_t column = own > others ? own : others;
    one.indent = column - own;
    other.indent = column - others;
    size_t columns = (size_t)swi_max((int64_t)(one.indent + one.shape.count),
                                     (int64_t)(other.indent + other.shape.count));
    swi_text_add(page, "<div class=\"scroll\"><table class=\"sides\">");
    write_side(page, one, "one", columns);
    if (compares_sizes && one.shape.values[own] != other.shape.values[others]) {
        swi_text_add(page, "<tr>");
        write_empty_cells(page, 1 + column);
        swi_text_add(page, "<td class=\"unequal\">&ne;</td></tr>");
    }
    write_side(page, other, other.diagram ? "other" : "other wanted", columns);
    swi_text_add(page, "</table></div>");
}

static void write_meeting(const writer *w, const swi_mention *site) {
    const swi_flows *flows = &w->finding->flows;
    if (!*site->place->file && !*site->place->code)
        return;
    swi_text_add(w->page, "<div class=\"meeting\">");
    write_line(w, site->place, site, false);
    if (flows->count == SWI_MAX_FLOWS)
        write_comparison(w, view_of(w, 0), view_of(w, 1));
    else if (flows->count && flows->values[0].wanted.count)
        write_comparison(w, view_of(w, 0),
                         (side_view){.name = "asked for",
                                     .shape = flows->values[0].wanted,
                                     .marked = flows->values[0].wanted_marked});
    swi_text_add(w->page, "</div>\n");
}

/* ---- The whole ---- */

static void lay_out(writer *w) {
    const swi_flows *flows = &w->finding->flows;
    int width = LEAST_DIAGRAM_WIDTH;
    for (size_t side = 0; side < flows->count; side++) {
        const sw_flow *flow = &flows->values[side];
        swi_flow_rows *rows = &w->rows[side];
        w->diagrams[side] =
            (swi_diagram){.property = flow->property,
                          .last = &flow->steps[flow->step_count - 1],
                          .tells_copies = swi_kind_of(w->finding->kind)->is_about_memory};
        swi_choose_rows(rows, flow, &w->mentions, side ? MOST_ROWS_OF_OTHER_SIDE : MOST_ROWS);
        for (size_t i = 0; i < rows->count; i++)
            width = (int)swi_max(width, swi_shape_width(w->page, &w->diagrams[side],
                                                        &flow->steps[rows->values[i].last]));
    }
    for (size_t side = 0; side < flows->count; side++)
        w->diagrams[side].width = width;
}

void swi_html_flows(swi_text *page, const sw_finding *finding) {
    writer w = {.page = page, .finding = finding};
    swi_find_mentions(&w.mentions, finding);
    lay_out(&w);
    for (size_t side = 0; side < finding->flows.count; side++)
        write_flow(&w, side);
    for (size_t i = 0; i < w.mentions.count; i++) {
        const swi_mention *mention = &w.mentions.values[i];
        if (!mention->anchor && mention->part == SWI_PART_SITE)
            write_meeting(&w, mention);
        else if (!mention->anchor)
            write_line(&w, mention->place, mention, false);
    }
}
