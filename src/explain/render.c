#include "explain/render.h"

#include <string.h>

#include "base/checked.h"
#include "base/escape.h"

enum {
    LABEL_WIDTH = 9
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

void swi_render_position(swi_text *text, const sw_place *place) {
    swi_text_plain(text, place->file);
    if (*place->file && place->line)
        swi_text_fill(text, ":{0}", &place->line);
}

static void begin_row(swi_text *text, sw_style style, const char *label) {
    swi_text_add(text, "  ");
    swi_paint(text, style, SWI_CYAN, label, LABEL_WIDTH);
}

static void write_place(swi_text *text, sw_style style, const char *label, const sw_place *place,
                        const char *remark) {
    if (!*place->file && !*place->code)
        return;
    begin_row(text, style, label);
    swi_render_position(text, place);
    swi_text_add(text, *place->file && *place->code ? "  " : "");
    swi_paint(text, style, SWI_BOLD, place->code, 0);
    swi_text_add(text, *remark ? " " : "");
    swi_text_plain(text, remark);
    swi_text_add(text, "\n");
}

static void write_because(swi_text *text, sw_style style, const char *lines) {
    for (const char *label = "because"; *lines; label = "") {
        swi_text line = {0};
        size_t length = strcspn(lines, "\n");
        swi_text_add_bytes(&line, lines, length);
        begin_row(text, style, label);
        swi_text_plain(text, swi_text_string(&line));
        swi_text_add(text, "\n");
        text->failed |= line.failed;
        swi_text_free(&line);
        lines += length + (lines[length] == '\n');
    }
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

void swi_render_finding(swi_text *text, const sw_finding *finding, sw_style style) {
    swi_paint(text, style, SWI_RED, sw_finding_severity(finding), 0);
    swi_text_add(text, ": ");
    swi_paint(text, style, SWI_BOLD, sw_finding_message(finding), 0);
    swi_text_add(text, "\n");
    write_place(text, style, "at", sw_finding_site(finding), "");
    write_because(text, style, sw_finding_because(finding));
    if (*sw_finding_since(finding))
        write_place(text, style, "since", sw_finding_cause(finding), sw_finding_since(finding));
    write_fixes(text, style, finding);
}

char *sw_finding_text(const sw_finding *finding, sw_style style) {
    swi_text text = {0};
    if (finding)
        swi_render_finding(&text, finding, style);
    return swi_text_finish(&text);
}

static void write_member(swi_text *text, const char *before, const char *key, const char *value) {
    swi_text_printf(text, "%s\"%s\": ", before, key);
    swi_text_json(text, value);
}

void swi_render_place_json(swi_text *text, const sw_place *place) {
    write_member(text, "{", "op", place->op);
    write_member(text, ", ", "code", place->code);
    write_member(text, ", ", "file", place->file);
    swi_text_fill(text, ", \"line\": {0}", &place->line);
    swi_text_add(text, "}");
}

void swi_render_finding_json(swi_text *text, const sw_finding *finding) {
    write_member(text, "{", "kind", sw_kind_name(sw_finding_kind(finding)));
    write_member(text, ", ", "severity", sw_finding_severity(finding));
    write_member(text, ", ", "message", sw_finding_message(finding));
    write_member(text, ", ", "because", sw_finding_because(finding));
    write_member(text, ", ", "since", sw_finding_since(finding));
    swi_text_add(text, ", \"site\": ");
    swi_render_place_json(text, sw_finding_site(finding));
    swi_text_add(text, ", \"cause\": ");
    swi_render_place_json(text, sw_finding_cause(finding));
    swi_text_add(text, ", \"fixes\": [");
    const sw_fix *fix;
    for (size_t i = 0; (fix = sw_finding_fix(finding, i)); i++) {
        write_member(text, i ? ", {" : "{", "code", fix->code);
        write_member(text, ", ", "effect", fix->effect);
        swi_text_fill(text, ", \"bytes_copied\": {0}", &fix->bytes_copied);
        swi_text_printf(text, ", \"same_values\": %s}", fix->same_values ? "true" : "false");
    }
    swi_text_add(text, "]}");
}

char *sw_finding_json(const sw_finding *finding) {
    swi_text text = {0};
    if (finding)
        swi_render_finding_json(&text, finding);
    else
        swi_text_add(&text, "null");
    return swi_text_finish(&text);
}
