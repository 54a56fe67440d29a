#include "base/json_writer.h"

#include <assert.h>

#include "base/escape.h"

static void begin_value(swi_json *json, const char *key) {
    json->needs_newline |= json->lines_depth && json->depth == json->lines_depth;
    if (json->needs_comma)
        swi_text_add(json->text, json->is_compact || json->needs_newline ? "," : ", ");
    if (json->needs_newline)
        swi_text_printf(json->text, "\n%*s", json->depth, "");
    if (key) {
        swi_text_json(json->text, key);
        swi_text_add(json->text, json->is_compact ? ":" : ": ");
    }
    json->needs_comma = true;
    json->needs_newline = false;
}

void swi_json_string(swi_json *json, const char *key, const char *value) {
    begin_value(json, key);
    swi_text_json(json->text, value);
}

void swi_json_int(swi_json *json, const char *key, int64_t value) {
    begin_value(json, key);
    swi_text_digits(json->text, value);
}

void swi_json_ints(swi_json *json, const char *key, sw_dims values) {
    swi_json_open(json, key, '[');
    for (size_t i = 0; i < values.count; i++)
        swi_json_int(json, NULL, values.values[i]);
    swi_json_close(json, ']');
}

void swi_json_real(swi_json *json, const char *key, double finite_value) {
    begin_value(json, key);
    swi_text_printf(json->text, "%g", finite_value);
}

void swi_json_bool(swi_json *json, const char *key, bool value) {
    begin_value(json, key);
    swi_text_add(json->text, value ? "true" : "false");
}

void swi_json_open(swi_json *json, const char *key, char bracket) {
    begin_value(json, key);
    swi_text_add_bytes(json->text, &bracket, 1);
    json->depth++;
    json->needs_comma = false;
}

void swi_json_open_lines(swi_json *json, const char *key) {
    json->needs_newline = true;
    swi_json_open(json, key, '[');
    json->lines_depth = json->depth;
}

void swi_json_close(swi_json *json, char bracket) {
    assert(json->depth > 0);
    swi_text_add_bytes(json->text, &bracket, 1);
    if (json->lines_depth == json->depth)
        json->lines_depth = 0;
    json->depth--;
    json->needs_comma = true;
}
