/* One finding as a card of the page. */
#include "base/escape.h"
#include "explain/kinds.h"
#include "report/html.h"
#include "report/picture.h"

static void write_names(swi_text *page, const char *label, const swi_string_set *names,
                        size_t first) {
    swi_text text = {0};
    swi_text_add(&text, swi_string_set_count(names) > first ? label : "");
    swi_render_names(&text, names, first);
    swi_html_text_element(page, "span", "", &text);
}

/* This much is shown while the card is closed. */
static void write_heading(swi_text *page, const sw_finding *finding) {
    swi_text position = {0};
    swi_text_printf(page, "<summary><span class=\"labels\"><b>%s</b><code>[%s]</code>",
                    sw_severity_name(finding->severity), sw_kind_name(finding->kind));
    swi_render_position(&position, sw_finding_site(finding));
    swi_html_text_element(page, "span", "", &position);
    if (sw_finding_count(finding) > 1)
        swi_text_fill(page, "<span>{0} times</span>", SWI_FACTS(sw_finding_count(finding)));
    write_names(page, "in ", &finding->processes, 0);
    write_names(page, "also in ", &finding->tests, 1);
    swi_text_add(page, "</span>");
    swi_html_element(page, "h3", "", sw_finding_message(finding));
    swi_text_add(page, "</summary>\n");
}

/* The lines of `because` may hold shapes that are lined up by spaces. */
static void write_reason(swi_text *page, const sw_finding *finding) {
    swi_text lines = {0};
    swi_text_add_text(&lines, &finding->because);
    if (finding->operands.length) {
        swi_text_add(&lines, lines.length ? "\nwith " : "with ");
        swi_text_add_text(&lines, &finding->operands);
    }
    swi_text_add(page, lines.length ? "<h4>Why</h4>" : "");
    swi_html_text_element(page, "pre", "class=\"because\"", &lines);
}

static void write_fixes(swi_text *page, const sw_finding *finding) {
    if (finding->fix_count == 0)
        return;
    swi_text_printf(page, "\n<h4>%s</h4><ul class=\"fixes\">",
                    finding->fix_count == 1 ? "Fix" : "Fixes, best first");
    for (size_t i = 0; i < finding->fix_count; i++) {
        swi_text_add(page, "<li><div>");
        swi_html_element(page, "code", "", finding->fixes[i].view.code);
        swi_text_add(page, "<button class=\"copy\" hidden>Copy</button></div>");
        swi_html_element(page, "span", "", finding->fixes[i].view.effect);
        swi_text_add(page, "</li>");
    }
    swi_text_add(page, "</ul>\n");
}

/* A tensor that simply fills its storage has nothing to show. */
static bool is_storage_telling(const sw_finding *finding) {
    const sw_layout *layout = &finding->layout;
    return finding->history.length && !finding->hides_strides &&
           swi_kind_of(finding->kind)->is_about_memory &&
           (layout->offset != 0 || !sw_layout_is_contiguous(layout, SW_CONTIGUOUS_FORMAT));
}

static void write_storage(swi_text *page, const sw_finding *finding) {
    swi_text_add(page, "<details open><summary>The tensor over its storage</summary>"
                       "<div class=\"scroll storage\">");
    swi_picture *picture = swi_picture_new(&finding->layout, swi_layout_slots(&finding->layout));
    swi_picture_svg(page, picture);
    swi_picture_free(picture);
    swi_text_add(page, "</div></details>\n");
}

/* A stored report may be older than flows, and its table is then all that tells the history. */
static void write_history(swi_text *page, const sw_finding *finding) {
    swi_text lines = {0};
    swi_text_printf(page, "<details%s><summary>The whole history</summary>",
                    finding->flows.count ? "" : " open");
    swi_text_add_text(&lines, &finding->history);
    swi_html_text_element(page, "pre", "class=\"scroll\"", &lines);
    swi_text_add(page, "</details>\n");
}

static void write_footer(swi_text *page, const sw_finding *finding) {
    const swi_kind *kind = swi_kind_of(finding->kind);
    swi_text_add(page, "<footer>");
    if (is_storage_telling(finding))
        write_storage(page, finding);
    if (finding->history.length)
        write_history(page, finding);
    swi_text_printf(page, "<details><summary>About %s</summary><p>", kind->name);
    swi_html_element(page, "b", "", kind->title);
    swi_text_add(page, " ");
    swi_text_markup(page, kind->description);
    swi_text_add(page, "</p></details></footer>");
}

void swi_html_finding(swi_text *page, const sw_finding *finding, bool is_open) {
    swi_text_printf(page, "<details class=\"finding %s\"%s>", sw_severity_name(finding->severity),
                    is_open ? " open" : "");
    write_heading(page, finding);
    swi_text_add(page, "<div class=\"body\">\n");
    swi_html_flows(page, finding);
    write_reason(page, finding);
    write_fixes(page, finding);
    swi_text_add(page, "</div>");
    write_footer(page, finding);
    swi_text_add(page, "</details>\n");
}
