/* The parts of the page's tables, which its script sorts by any column. */
#ifndef SWI_REPORT_TABLES_H
#define SWI_REPORT_TABLES_H

#include "explain/render.h"

/* The rows go between these two, and are sorted by the first column, from the greatest down. The
 * last column has a row's words, and the others its numbers. */
void swi_html_table_open(swi_text *page, const char *const *headings, size_t count);
void swi_html_table_close(swi_text *page);

/* Writes the cells of a size and a count. */
void swi_html_amount_cells(swi_text *page, int64_t nbytes, int64_t count);

/* The first writes "demo.c:5". The second writes the source on a line of its own, if it is known.
 */
void swi_html_position(swi_text *page, const sw_place *place);
void swi_html_source(swi_text *page, const sw_place *place);

#endif
