#include "literals.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

/* ---- Numbers ---- */

static bool is_digit(char character, int base) {
    return base == 16 ? isxdigit((unsigned char)character)
                      : character >= '0' && character < '0' + base;
}

bool swi_starts_number(const char *text) {
    return is_digit(text[0] == '.' ? text[1] : text[0], 10);
}

/* Passes digits, with single underscores between them. */
static const char *skip_digits(const char *text, int base) {
    while (is_digit(*text, base))
        text += text[1] == '_' && is_digit(text[2], base) ? 2 : 1;
    return text;
}

static const char *skip_fraction_and_exponent(const char *text) {
    if (*text == '.')
        text = skip_digits(text + 1, 10);
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = text[1] == '+' || text[1] == '-' ? text + 2 : text + 1;
    return is_digit(*digits, 10) ? skip_digits(digits, 10) : text;
}

static int base_of(const char *text) {
    int letter = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    return base != 10 && is_digit(text[2], base) ? base : 10;
}

static swi_value integer_from(const char *digits, int base) {
    errno = 0;
    uint64_t natural = strtoull(digits, NULL, base);
    if (errno != ERANGE)
        return swi_number_value(natural > INT64_MAX ? sw_scalar_uint(natural)
                                                    : sw_scalar_int((int64_t)natural));
    double nearest = 0;
    for (const char *digit = digits; *digit; digit++)
        nearest = nearest * base + (double)strtol((char[]){*digit, '\0'}, NULL, base);
    return (swi_value){.type = SWI_VALUE_HUGE_INTEGER,
                       .number = sw_scalar_float(base == 10 ? strtod(digits, NULL) : nearest)};
}

bool swi_read_number(swi_tokenizer *tokenizer, swi_value *value) {
    const char *start = tokenizer->source + tokenizer->position;
    int base = base_of(start);
    const char *first = base == 10 ? start : start + 2;
    const char *whole_end = skip_digits(first, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(whole_end) : whole_end;
    bool is_imaginary = base == 10 && (*end == 'j' || *end == 'J');
    const char *number_end = is_imaginary ? end + 1 : end, *after = number_end;
    while (isalnum((unsigned char)*after) || *after == '_')
        after++;
    swi_span span = {tokenizer->position, (size_t)(after - tokenizer->source)};
    if (after != number_end)
        return swi_misuse(tokenizer->failure, span, "this is not a number");
    char *digits = swi_arena_take(tokenizer->arena, (size_t)(end - first) + 1, 1);
    if (!digits)
        return swi_fail_for_memory(tokenizer->failure);
    size_t length = 0;
    for (; first < end; first++)
        if (*first != '_')
            digits[length++] = *first;
    digits[length] = '\0';
    tokenizer->position = span.end;
    if (is_imaginary)
        *value = swi_number_value(sw_scalar_complex(0, strtod(digits, NULL)));
    else if (end != whole_end)
        *value = swi_number_value(sw_scalar_float(strtod(digits, NULL)));
    else
        *value = integer_from(digits, base);
    return true;
}

/* ---- Strings ---- */

enum {
    FIRST_SURROGATE = 0xd800,
    LAST_SURROGATE = 0xdfff,
    LAST_CODE_POINT = 0x10ffff
};

/* Web pages and word processors turn straight quotes into curly ones. */
static const struct quotes {
    const char *open, *close;
} quotes[] = {{"\"", "\""},         {"'", "'"},           {"\u201c", "\u201d"},
              {"\u201d", "\u201d"}, {"\u2018", "\u2019"}, {"\u2019", "\u2019"}};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct quotes *quotes_at(const char *text) {
    for (size_t i = 0; i < SWI_COUNT(quotes); i++)
        if (starts_with(text, quotes[i].open))
            return &quotes[i];
    return NULL;
}

bool swi_starts_string(const char *text) {
    return quotes_at(*text == 'r' ? text + 1 : text) != NULL;
}

/* Encodes a code point: a lead byte, then six bits in each further byte. Returns the end. */
static char *write_utf8(char *out, uint32_t point) {
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int extra = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[extra] | point >> 6 * extra);
    while (extra-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * extra & 0x3f));
    return out;
}

/* Reads the escape after a backslash, and returns its character, or 0 if it has none. As in Python,
 * an unknown escape stands for the backslash itself. */
static uint32_t read_escape(const char **text) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = **text;
    const char *known = strchr(letters, letter);
    if (known) {
        ++*text;
        return (uint32_t)meanings[known - letters];
    }
    int base = is_digit(letter, 8) ? 8 : 16, count = 0;
    int most = base == 8 ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (most == 0)
        return '\\';
    char digits[9] = {0};
    if (base == 16)
        ++*text;
    for (; count < most && is_digit(**text, base); ++*text)
        digits[count++] = **text;
    uint32_t point = (uint32_t)strtoul(digits, NULL, base);
    bool is_character =
        point <= LAST_CODE_POINT && (point < FIRST_SURROGATE || point > LAST_SURROGATE);
    return is_character && (base == 8 || count == most) ? point : 0;
}

/* No escape is shorter than its character, so `out` needs no more room than the text takes. */
static bool unescape(swi_tokenizer *tokenizer, const char *text, const char *end, char *out) {
    while (text < end) {
        size_t start = (size_t)(text - tokenizer->source);
        if (*text++ != '\\') {
            *out++ = text[-1];
            continue;
        }
        uint32_t point = read_escape(&text);
        if (point == 0)
            return swi_misuse(tokenizer->failure,
                              (swi_span){start, (size_t)(text - tokenizer->source)},
                              "this escape is not a character that a string may hold\n"
                              "write a backslash itself as \\\\");
        out = write_utf8(out, point);
    }
    *out = '\0';
    return true;
}

bool swi_read_string(swi_tokenizer *tokenizer, swi_value *value) {
    const char *start = tokenizer->source + tokenizer->position;
    bool is_raw = *start == 'r';
    const char *quote = is_raw ? start + 1 : start;
    const struct quotes *pair = quotes_at(quote);
    const char *first = quote + strlen(pair->open), *end = first;
    while (*end && *end != '\n' && !starts_with(end, pair->close))
        end += end[0] == '\\' && end[1] && end[1] != '\n' ? 2 : 1;
    swi_span span = {tokenizer->position, (size_t)(end - tokenizer->source)};
    if (!starts_with(end, pair->close))
        return swi_misuse(tokenizer->failure, span, "this string has no closing %s", pair->close);
    size_t length = (size_t)(end - first);
    char *string = swi_arena_take(tokenizer->arena, length + 1, 1);
    if (!string)
        return swi_fail_for_memory(tokenizer->failure);
    memcpy(string, first, length);
    string[length] = '\0';
    tokenizer->position = span.end + strlen(pair->close);
    *value = (swi_value){.type = SWI_VALUE_STRING, .string = string};
    return is_raw || unescape(tokenizer, first, end, string);
}
