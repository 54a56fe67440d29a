/* Writes JSON into a text, and places the commas, colons and escapes. */
#ifndef SWI_BASE_JSON_WRITER_H
#define SWI_BASE_JSON_WRITER_H

#include "base/text.h"

/* Start from {.text = ...}. */
typedef struct swi_json {
    swi_text *text;
    bool is_compact;    /* No spaces are written. */
    bool needs_newline; /* The next value starts a line; the caller may set this. */
    bool needs_comma;
    int depth, lines_depth; /* Unless `lines_depth` is 0, each value that deep starts a line. */
} swi_json;

/* Each of these writes one value. `key` is its name inside an object, and NULL anywhere else. */
void swi_json_string(swi_json *json, const char *key, const char *value);
void swi_json_int(swi_json *json, const char *key, int64_t value);
void swi_json_ints(swi_json *json, const char *key, sw_dims values);
void swi_json_real(swi_json *json, const char *key, double finite_value);
void swi_json_bool(swi_json *json, const char *key, bool value);

/* The values between these two calls form an object or an array, as the brackets say. */
void swi_json_open(swi_json *json, const char *key, char bracket);
void swi_json_close(swi_json *json, char bracket);

/* Opens an array that starts on a new line, and has a line for each of its items. */
void swi_json_open_lines(swi_json *json, const char *key);

#endif
