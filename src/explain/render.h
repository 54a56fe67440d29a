/* Findings and histories as text and as JSON. */
#ifndef SWI_EXPLAIN_RENDER_H
#define SWI_EXPLAIN_RENDER_H

#include "base/json_writer.h"
#include "explain/finding.h"

/* The parameters of ANSI's "select graphic rendition". */
#define SWI_BOLD "1"
#define SWI_FAINT "2"
#define SWI_UNDERLINED "1;4"
#define SWI_RED "1;31"
#define SWI_GREEN "32"
#define SWI_YELLOW "33"
#define SWI_CYAN "36"

/* Writes `string` as text, in `colour` if the style has colours and `colour` is not NULL, then
 * spaces up to `width`. */
void swi_paint(swi_text *text, sw_style style, const char *colour, const char *string,
               int64_t width);

/* Writes "demo.c:5", or nothing for an unknown place. */
void swi_render_position(swi_text *text, const sw_place *place);

/* Whether the site, the cause or one of the first `count` related places is on the line of `place`,
 * whose file is not NULL. */
bool swi_finding_names_line(const sw_finding *finding, size_t count, const sw_place *place);

/* Writes the names from the one numbered `first`: "rank 0, rank 1, rank 2 and 5 more". */
void swi_render_names(swi_text *text, const swi_string_set *names, size_t first);

/* Writes a finding for a terminal. The second adds its kind, count, processes and other tests, as a
 * watch lists it. */
void swi_render_finding(swi_text *text, const sw_finding *finding, sw_style style);
void swi_render_listed_finding(swi_text *text, const sw_finding *finding, sw_style style);

/* Writes a fix into the object that is open. */
void swi_render_fix_members(swi_json *json, const sw_fix *fix);

/* Each of these writes one object. */
void swi_render_place_json(swi_json *json, const char *key, const sw_place *place);
void swi_render_finding_json(swi_json *json, const sw_finding *finding);

/* Adds the members "shape", "strides" and "offset" to the object that is open. */
void swi_render_layout_json(swi_json *json, const sw_layout *layout);

/* ---- Steps as the rows of a table: table.c ---- */

typedef struct swi_row {
    swi_place place;
    swi_step *step;
    swi_memory_effect effect;
    int64_t nbytes;   /* of the new storage */
    const char *note; /* static; NULL if there is none */
} swi_row;

void swi_table_text(swi_text *text, const swi_row *rows, size_t count, sw_style style);
void swi_row_json(swi_json *json, const swi_row *row);

/* Writes the table of the whole history that ends in `step`. */
void swi_table_of_history(swi_text *text, const swi_step *step, sw_style style);

#endif
