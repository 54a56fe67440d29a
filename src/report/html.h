/* The parts of the web page. */
#ifndef SWI_REPORT_HTML_H
#define SWI_REPORT_HTML_H

#include "report/report.h"

/* ---- html_assets.c ---- */

void swi_html_style(swi_text *page);
void swi_html_script(swi_text *page);

/* ---- html_markup.c ---- */

/* Writes `string` as the text of an element, unless it is empty. `attributes` is markup. */
void swi_html_element(swi_text *page, const char *tag, const char *attributes, const char *string);

/* Does the same for a text, which may have several lines, and frees it. */
void swi_html_text_element(swi_text *page, const char *tag, const char *attributes,
                           swi_text *lines);

/* ---- html_finding.c ---- */

void swi_html_finding(swi_text *page, const sw_finding *finding, bool is_open);

/* ---- html_flows.c ---- */

/* Writes every line that the finding names, along the flows of its tensors if it has any. */
void swi_html_flows(swi_text *page, const sw_finding *finding);

/* ---- html_shapes.c ---- */

/* How the rows of a finding are drawn. They all have one width, so that they line up. */
typedef struct swi_diagram {
    sw_fault property;
    const sw_flow_step *last; /* This step has the property that is at fault. */
    int width;                /* in pixels */
    bool tells_copies;
} swi_diagram;

/* Returns the pixels that a step's row needs. If memory runs out, the page has failed. */
int swi_shape_width(swi_text *page, const swi_diagram *diagram, const sw_flow_step *step);

/* Draws a box for each dim of a step. */
void swi_draw_boxes(swi_text *page, const swi_diagram *diagram, const sw_flow_step *step);

/* Draws bands from the boxes of `before` to those of `step`, whose dims each have a set of
 * `sources` among them. The drawing stretches to whatever height it is given. */
void swi_draw_bands(swi_text *page, const swi_diagram *diagram, const sw_flow_step *before,
                    const sw_flow_step *step, const uint64_t *sources);

/* Writes the remark beside a step's shape: its dtype, its device or its rank, if that matters. */
void swi_write_tag(swi_text *text, const swi_diagram *diagram, const sw_flow_step *step);

#endif
