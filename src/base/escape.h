/* Writing users' text so that it stays text. Each takes any bytes and writes valid UTF-8. */
#ifndef SWI_BASE_ESCAPE_H
#define SWI_BASE_ESCAPE_H

#include "base/text.h"

/* For a terminal: control characters and bytes that are not UTF-8 become \xNN. */
void swi_text_plain(swi_text *text, const char *string);

/* The same in double quotes, with quotes and backslashes escaped. */
void swi_text_quoted(swi_text *text, const char *string);

/* A JSON string, with its quotes. */
void swi_text_json(swi_text *text, const char *string);

/* Text for an element or a quoted attribute of SVG or HTML. */
void swi_text_markup(swi_text *text, const char *string);

/* How many characters a UTF-8 string has. */
int64_t swi_width(const char *string);

#endif
