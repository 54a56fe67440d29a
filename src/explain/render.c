#include "explain/render.h"

#include <string.h>

#include "base/checked.h"
#include "base/escape.h"
#include "explain/finding.h"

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
    swi_text_add(text, *place->module ? " in " : "");
    swi_text_plain(text, place->module);
    swi_text_add(text, *remark ? " " : "");
    swi_text_plain(text, remark);
    swi_text_add(text, "\n");
    if (*place->source) {
        begin_row(text, style, "");
        swi_paint(text, style, SWI_FAINT, "| ", 0);
        swi_paint(text, style, SWI_FAINT, place->source, 0);
        swi_text_add(text, "\n");
    }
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

static void write_finding(swi_text *text, const sw_finding *finding, sw_style style,
                          bool is_listed) {
    static const char *const colours[] = {SWI_RED, SWI_YELLOW, SWI_CYAN};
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
    write_place(text, style, "at", sw_finding_site(finding), "");
    write_because(text, style, sw_finding_because(finding));
    if (*sw_finding_since(finding))
        write_place(text, style, "since", sw_finding_cause(finding), sw_finding_since(finding));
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

static void write_member(swi_text *text, const char *before, const char *key, const char *value) {
    swi_text_printf(text, "%s\"%s\": ", before, key);
    swi_text_json(text, value);
}

void swi_render_place_json(swi_text *text, const sw_place *place) {
    write_member(text, "{", "op", place->op);
    write_member(text, ", ", "code", place->code);
    write_member(text, ", ", "file", place->file);
    swi_text_fill(text, ", \"line\": {0}", &place->line);
    if (*place->module)
        write_member(text, ", ", "module", place->module);
    if (*place->source)
        write_member(text, ", ", "source", place->source);
    swi_text_add(text, "}");
}

static void write_evidence_json(swi_text *text, const sw_finding *finding) {
    write_member(text, ", ", "history", swi_text_string(&finding->history));
    swi_text_add(text, ", \"layout\": {\"shape\": [");
    swi_text_list(text, swi_shape(&finding->layout));
    swi_text_add(text, "], \"strides\": [");
    swi_text_list(text, swi_strides(&finding->layout));
    swi_text_fill(text, "], \"offset\": {0}", &finding->layout.offset);
    swi_text_add(text, "}");
}

void swi_render_finding_json(swi_text *text, const sw_finding *finding) {
    write_member(text, "{", "kind", sw_kind_name(sw_finding_kind(finding)));
    write_member(text, ", ", "severity", sw_severity_name(sw_finding_severity(finding)));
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
    swi_text_fill(text, "], \"count\": {0}", SWI_FACTS(sw_finding_count(finding)));
    if (finding->history.length)
        write_evidence_json(text, finding);
    swi_text_add(text, "}");
}

char *sw_finding_json(const sw_finding *finding) {
    swi_text text = {0};
    if (finding)
        swi_render_finding_json(&text, finding);
    else
        swi_text_add(&text, "null");
    return swi_text_finish(&text);
}
