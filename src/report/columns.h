/* The columns that a terminal's tables of copies and of memory share. */
#ifndef SWI_REPORT_COLUMNS_H
#define SWI_REPORT_COLUMNS_H

#include "explain/render.h"

enum {
    SWI_WHERE_COLUMN = 40
};

/* Writes the columns of a size and a count, with two spaces before, between and after. */
static inline void swi_write_amounts(swi_text *text, int64_t nbytes, int64_t count) {
    swi_text size = {0};
    swi_text_size(&size, (double)nbytes);
    swi_text_printf(text, "  %10s  %7lld  ", swi_text_string(&size), (long long)count);
    swi_text_free_scratch(&size, text);
}

/* Writes a line with the place's source, if that is known. */
static inline void swi_write_source_under(swi_text *text, sw_style style, const sw_place *place) {
    if (!*place->source)
        return;
    swi_text_repeat(text, ' ', SWI_WHERE_COLUMN);
    swi_paint(text, style, SWI_FAINT, "| ", 0);
    swi_paint(text, style, SWI_FAINT, place->source, 0);
    swi_text_add(text, "\n");
}

#endif
