#include "base/escape.h"

enum {
    NOT_UTF8 = -1
};

/* Decodes the character at `bytes` and stores how many bytes it takes. */
static int32_t decode(const unsigned char *bytes, size_t *length) {
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *length = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return NOT_UTF8;
    size_t count = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    int32_t point = bytes[0] & (0x7f >> count);
    for (size_t i = 1; i < count; i++) {
        if (!swi_continues_character((char)bytes[i]))
            return NOT_UTF8;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < least[count] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        return NOT_UTF8;
    *length = count;
    return point;
}

/* Control characters, line separators and changes of writing direction are unsafe to show. */
static bool is_unsafe(int32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069) || point == 0xfffe || point == 0xffff;
}

/* Writes the replacement for a character that needs one. `byte` is its first byte. */
typedef void replacer(swi_text *text, int32_t point, unsigned char byte);

/* Replaces the unsafe characters and those in `special`, and copies the runs between them. */
static void escape(swi_text *text, const char *string, const char *special, replacer *replace) {
    bool is_special[0x80] = {0};
    for (; *special; special++)
        is_special[(unsigned char)*special] = true;
    const char *run = string;
    for (size_t length; *string; string += length) {
        int32_t point = decode((const unsigned char *)string, &length);
        if (is_unsafe(point) || (point < 0x80 && is_special[point])) {
            swi_text_add_bytes(text, run, (size_t)(string - run));
            replace(text, point, (unsigned char)*string);
            run = string + length;
        }
    }
    swi_text_add(text, run);
}

static void replace_as_python(swi_text *text, int32_t point, unsigned char byte) {
    if (point == '"' || point == '\\')
        swi_text_printf(text, "\\%c", point);
    else if (point > 0xff)
        swi_text_printf(text, "\\u%04x", (unsigned)point);
    else
        swi_text_printf(text, "\\x%02x", point == NOT_UTF8 ? byte : (unsigned)point);
}

static void replace_as_json(swi_text *text, int32_t point, unsigned char byte) {
    if (point == '"' || point == '\\' || point == '\n')
        swi_text_printf(text, "\\%c", point == '\n' ? 'n' : byte);
    else
        swi_text_printf(text, "\\u%04x", point == NOT_UTF8 ? 0xfffd : (unsigned)point);
}

static void replace_as_markup(swi_text *text, int32_t point, unsigned char byte) {
    if (is_unsafe(point))
        replace_as_python(text, point, byte);
    else
        swi_text_printf(text, "&#%d;", point);
}

void swi_text_plain(swi_text *text, const char *string) {
    escape(text, string, "", replace_as_python);
}

void swi_text_quoted(swi_text *text, const char *string) {
    swi_text_add(text, "\"");
    escape(text, string, "\"\\", replace_as_python);
    swi_text_add(text, "\"");
}

void swi_text_json(swi_text *text, const char *string) {
    swi_text_add(text, "\"");
    escape(text, string, "\"\\", replace_as_json);
    swi_text_add(text, "\"");
}

void swi_text_markup(swi_text *text, const char *string) {
    escape(text, string, "<>&\"'", replace_as_markup);
}

size_t swi_utf8_span(const char *string) {
    size_t span = 0;
    for (size_t length;
         string[span] && decode((const unsigned char *)string + span, &length) != NOT_UTF8;)
        span += length;
    return span;
}

int64_t swi_width(const char *string) {
    int64_t width = 0;
    for (; *string; string++)
        width += swi_continues_character(*string) ? 0 : 1;
    return width;
}
