/* The parts of the page's tables, which its script sorts by any column. */
#ifndef SWI_REPORT_TABLES_H
#define SWI_REPORT_TABLES_H

#include "explain/render.h"

/* The rows go between these two, and are sorted by the first column, from the greatest down. */
void swi_html_table_open(swi_text *page, const char *const *headings, size_t count);
void swi_html_table_close(swi_text *page);

/* Each of these writes a cell: any text; a size and a count; and a place with its source. */
void swi_html_cell(swi_text *page, const char *string);
void swi_html_amount_cells(swi_text *page, int64_t nbytes, int64_t count);
void swi_html_place_cell(swi_text *page, const sw_place *place);

/* Writes "demo.c:5" as markup. */
void swi_html_position(swi_text *page, const sw_place *place);

#endif
