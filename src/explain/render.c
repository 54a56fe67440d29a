#include "explain/render.h"

#include <string.h>

#include "base/checked.h"
#include "base/escape.h"

enum {
    LABEL_WIDTH = 9,
    MOST_NAMES = 4,
    USUAL_HEIGHT = 15 /* Past this many lines, related places go without their source. */
};

void swi_paint(swi_text *text, sw_style style, const char *colour, const char *string,
               int64_t width) {
    bool coloured = style == SW_COLOR && colour && *string;
    if (coloured)
        swi_text_printf(text, "\033[%sm", colour);
    swi_text_plain(text, string);
    swi_text_add(text, coloured ? "\033[0m" : "");
    swi_text_repeat(text, ' ', width - swi_width(string));
}

static void begin_row(swi_text *text, sw_style style, const char *label) {
    swi_text_add(text, "  ");
    swi_paint(text, style, SWI_CYAN, label, LABEL_WIDTH);
}

static void write_place(swi_text *text, sw_style style, const char *label, const sw_place *place,
                        const char *remark, bool shows_source) {
    if (!*place->file && !*place->code)
        return;
    begin_row(text, style, label);
    swi_render_position(text, place);
    swi_text_add(text, *place->file && *place->code ? "  " : "");
    swi_paint(text, style, SWI_BOLD, place->code, 0);
    swi_text_add(text, *place->module ? " in " : "");
    swi_text_plain(text, place->module);
    swi_text_add(text, *remark ? " " : "");
    swi_text_plain(text, remark);
    swi_text_add(text, "\n");
    if (shows_source && *place->source) {
        begin_row(text, style, "");
        swi_paint(text, style, SWI_FAINT, "| ", 0);
        swi_paint(text, style, SWI_FAINT, place->source, 0);
        swi_text_add(text, "\n");
    }
}

static void write_because(swi_text *text, sw_style style, const char *lines) {
    swi_text line = {0};
    for (const char *label = "because"; swi_text_next_line(&line, &lines); label = "") {
        begin_row(text, style, label);
        swi_text_plain(text, swi_text_string(&line));
        swi_text_add(text, "\n");
    }
    swi_text_free_scratch(&line, text);
}

static void write_fixes(swi_text *text, sw_style style, const sw_finding *finding) {
    int64_t width = 0;
    const sw_fix *fix;
    for (size_t i = 0; (fix = sw_finding_fix(finding, i)); i++)
        width = swi_max(width, swi_width(fix->code));
    for (size_t i = 0; (fix = sw_finding_fix(finding, i)); i++) {
        begin_row(text, style, i ? "or" : "fix");
        swi_paint(text, style, SWI_GREEN, fix->code, width + 3);
        swi_text_plain(text, fix->effect);
        swi_text_add(text, "\n");
    }
}

static bool is_same_line(const sw_place *a, const sw_place *b) {
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

bool swi_finding_names_line(const sw_finding *finding, size_t count, const sw_place *place) {
    bool is_named = is_same_line(sw_finding_site(finding), place) ||
                    is_same_line(sw_finding_cause(finding), place);
    for (size_t i = 0; i < count; i++)
        is_named |= is_same_line(&finding->related[i].place.view, place);
    return is_named;
}

static size_t lines_since(const swi_text *text, size_t start) {
    size_t count = 0;
    for (size_t i = start; i < text->length; i++)
        if (text->data[i] == '\n')
            count++;
    return count;
}

/* The finding began at byte `start` of the text. */
static void write_related(swi_text *text, sw_style style, const sw_finding *finding, size_t start) {
    bool has_room =
        lines_since(text, start) + 2 * finding->related_count + finding->fix_count <= USUAL_HEIGHT;
    const sw_related *related;
    for (size_t i = 0; (related = sw_finding_related(finding, i)); i++)
        write_place(text, style, "and", &related->place, related->text,
                    has_room && !swi_finding_names_line(finding, i, &related->place));
}

void swi_render_names(swi_text *text, const swi_string_set *names, size_t first) {
    size_t count = swi_string_set_count(names);
    size_t end = count > first + MOST_NAMES ? first + MOST_NAMES - 1 : count;
    for (size_t i = first; i < end; i++) {
        swi_text_add(text, i == first ? "" : i + 1 == count ? " and " : ", ");
        swi_text_plain(text, swi_string_set_at(names, i));
    }
    if (end < count)
        swi_text_fill(text, " and {0} more", SWI_FACTS((int64_t)(count - end)));
}

static void write_names(swi_text *text, sw_style style, const char *label,
                        const swi_string_set *names, size_t first) {
    if (swi_string_set_count(names) <= first)
        return;
    begin_row(text, style, label);
    swi_render_names(text, names, first);
    swi_text_add(text, "\n");
}

static void write_finding(swi_text *text, const sw_finding *finding, sw_style style,
                          bool is_listed) {
    static const char *const colours[] = {[SW_SEVERITY_ERROR] = SWI_RED,
                                          [SW_SEVERITY_WARNING] = SWI_YELLOW,
                                          [SW_SEVERITY_NOTE] = SWI_CYAN};
    size_t start = text->length;
    sw_severity severity = sw_finding_severity(finding);
    swi_paint(text, style, colours[severity], sw_severity_name(severity), 0);
    if (is_listed) {
        swi_text_printf(text, " [%s]", sw_kind_name(sw_finding_kind(finding)));
        if (sw_finding_count(finding) > 1)
            swi_text_fill(text, ", {0} times", SWI_FACTS(sw_finding_count(finding)));
    }
    swi_text_add(text, ": ");
    swi_paint(text, style, SWI_BOLD, sw_finding_message(finding), 0);
    swi_text_add(text, "\n");
    const sw_place *site = sw_finding_site(finding), *cause = sw_finding_cause(finding);
    if (is_listed) {
        write_names(text, style, "in", &finding->processes, 0);
        write_names(text, style, "also in", &finding->tests, 1);
    }
    write_place(text, style, "at", site, "", true);
    if (finding->operands.length) {
        begin_row(text, style, "with");
        swi_text_plain(text, swi_text_string(&finding->operands));
        swi_text_add(text, "\n");
    }
    write_because(text, style, sw_finding_because(finding));
    if (*sw_finding_since(finding))
        write_place(text, style, "since", cause, sw_finding_since(finding),
                    !is_same_line(cause, site));
    write_related(text, style, finding, start);
    write_fixes(text, style, finding);
}

void swi_render_finding(swi_text *text, const sw_finding *finding, sw_style style) {
    write_finding(text, finding, style, false);
}

void swi_render_listed_finding(swi_text *text, const sw_finding *finding, sw_style style) {
    write_finding(text, finding, style, true);
}

char *sw_finding_text(const sw_finding *finding, sw_style style) {
    swi_text text = {0};
    if (finding)
        swi_render_finding(&text, finding, style);
    return swi_text_finish(&text);
}

void swi_render_place_json(swi_json *json, const char *key, const sw_place *place) {
    swi_json_open(json, key, '{');
    swi_json_string(json, "op", place->op);
    swi_json_string(json, "code", place->code);
    swi_json_string(json, "file", place->file);
    swi_json_int(json, "line", place->line);
    if (*place->module)
        swi_json_string(json, "module", place->module);
    if (place->source && *place->source)
        swi_json_string(json, "source", place->source);
    swi_json_close(json, '}');
}

void swi_render_layout_json(swi_json *json, const sw_layout *layout) {
    swi_json_ints(json, "shape", swi_shape(layout));
    swi_json_ints(json, "strides", swi_strides(layout));
    swi_json_int(json, "offset", layout->offset);
}

static void write_related_json(swi_json *json, const sw_finding *finding) {
    swi_json_open(json, "related", '[');
    const sw_related *related;
    for (size_t i = 0; (related = sw_finding_related(finding, i)); i++) {
        swi_json_open(json, NULL, '{');
        swi_render_place_json(json, "place", &related->place);
        swi_json_string(json, "text", related->text);
        swi_json_close(json, '}');
    }
    swi_json_close(json, ']');
}

static void write_subject_json(swi_json *json, const swi_fix *fix) {
    if (!fix->subject_end)
        return;
    swi_json_open(json, "subject", '{');
    swi_json_int(json, "start", (int64_t)fix->subject_start);
    swi_json_int(json, "end", (int64_t)fix->subject_end);
    swi_json_string(json, "shape", swi_text_string(&fix->subject_shape));
    swi_json_close(json, '}');
}

static void write_names_json(swi_json *json, const char *key, const char *key_of_others,
                             const swi_string_set *names) {
    size_t count = swi_string_set_count(names);
    if (count > 0)
        swi_json_string(json, key, swi_string_set_at(names, 0));
    if (count <= 1)
        return;
    swi_json_open(json, key_of_others, '[');
    for (size_t i = 1; i < count; i++)
        swi_json_string(json, NULL, swi_string_set_at(names, i));
    swi_json_close(json, ']');
}

void swi_render_fix_members(swi_json *json, const sw_fix *fix) {
    swi_json_string(json, "code", fix->code);
    swi_json_string(json, "effect", fix->effect);
    swi_json_int(json, "bytes_copied", fix->bytes_copied);
    swi_json_bool(json, "same_values", fix->same_values);
}

void swi_render_finding_json(swi_json *json, const sw_finding *finding) {
    swi_json_open(json, NULL, '{');
    swi_json_string(json, "kind", sw_kind_name(sw_finding_kind(finding)));
    swi_json_string(json, "severity", sw_severity_name(sw_finding_severity(finding)));
    swi_json_string(json, "message", sw_finding_message(finding));
    swi_json_string(json, "because", sw_finding_because(finding));
    swi_json_string(json, "since", sw_finding_since(finding));
    swi_render_place_json(json, "site", sw_finding_site(finding));
    swi_render_place_json(json, "cause", sw_finding_cause(finding));
    if (finding->operands.length)
        swi_json_string(json, "operands", swi_text_string(&finding->operands));
    if (finding->related_count)
        write_related_json(json, finding);
    swi_json_open(json, "fixes", '[');
    const sw_fix *fix;
    for (size_t i = 0; (fix = sw_finding_fix(finding, i)); i++) {
        swi_json_open(json, NULL, '{');
        swi_render_fix_members(json, fix);
        write_subject_json(json, &finding->fixes[i]);
        swi_json_close(json, '}');
    }
    swi_json_close(json, ']');
    swi_json_int(json, "count", sw_finding_count(finding));
    write_names_json(json, "test", "other_tests", &finding->tests);
    write_names_json(json, "process", "other_processes", &finding->processes);
    if (finding->fingerprint.length)
        swi_json_string(json, "fingerprint", swi_text_string(&finding->fingerprint));
    if (finding->needs_values)
        swi_json_bool(json, "needs_values", true);
    if (finding->mismatch.is_known) {
        swi_json_open(json, "mismatch", '{');
        swi_json_int(json, "dim", finding->mismatch.dim);
        swi_json_int(json, "weight_dim", finding->mismatch.weight_dim);
        swi_json_int(json, "expected", finding->mismatch.expected);
        swi_json_close(json, '}');
    }
    if (finding->history.length) {
        swi_json_string(json, "history", swi_text_string(&finding->history));
        swi_json_open(json, "layout", '{');
        if (finding->hides_strides)
            swi_json_ints(json, "shape", swi_shape(&finding->layout));
        else
            swi_render_layout_json(json, &finding->layout);
        swi_json_close(json, '}');
    }
    swi_flows_json(json, &finding->flows);
    swi_json_close(json, '}');
}

char *sw_finding_json(const sw_finding *finding) {
    swi_text text = {0};
    if (finding)
        swi_render_finding_json(&(swi_json){.text = &text}, finding);
    else
        swi_text_add(&text, "null");
    return swi_text_finish(&text);
}
