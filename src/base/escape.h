/* Escaping users' text for each kind of output. Any bytes go in, and valid UTF-8 comes out. */
#ifndef SWI_BASE_ESCAPE_H
#define SWI_BASE_ESCAPE_H

#include "base/text.h"

/* Writes for a terminal: control characters and bytes that are not UTF-8 become \xNN. */
void swi_text_plain(swi_text *text, const char *string);

/* Writes the same in double quotes, with quotes and backslashes escaped. */
void swi_text_quoted(swi_text *text, const char *string);

/* Writes a JSON string with its quotes, for base/json_writer.h. */
void swi_text_json(swi_text *text, const char *string);

/* Writes text for an element or a quoted attribute of SVG or HTML. */
void swi_text_markup(swi_text *text, const char *string);

/* Returns the length of the string's longest beginning that is UTF-8. */
size_t swi_utf8_span(const char *string);

/* Counts the characters of a UTF-8 string. */
int64_t swi_width(const char *string);

static inline bool swi_continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

#endif
