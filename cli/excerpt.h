/* Quoting the user's code. */
#ifndef SWI_CLI_EXCERPT_H
#define SWI_CLI_EXCERPT_H

#include "failure.h"

/* Appends bytes of one line so that they stay text in a terminal. A tab becomes a space. */
void swi_write_code(swi_text *text, const char *code, size_t length);

/* Two lines: that of `source` where `span` starts, cut if it is long, and carets under the span. */
void swi_write_excerpt(swi_text *text, const char *source, swi_span span, sw_style style);

/* Appends a span of whole tokens as one line, without comments and prompts. */
void swi_write_on_one_line(swi_text *text, const char *source, swi_span span);

#endif
