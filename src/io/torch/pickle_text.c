/* The values that protocols 0 and 1 write as a line of text. */
#include <string.h>

#include "io/byte_order.h"
#include "io/torch/pickle.h"

enum {
    PIECE_SIZE = 1024,
    LONGEST_CHARACTER = 4, /* bytes of UTF-8 */
    LAST_CHARACTER = 0x10ffff,
    LONGEST_INTEGER = SWI_LONG_STRING / 2 /* bytes; a byte holds more than two digits */
};

/* ---- Numbers ---- */

sw_node *swi_pickle_narrow(sw_node *integer) {
    if (!integer || integer->length > sizeof(int64_t))
        return integer;
    uint64_t bits = swi_read_le(integer->text, (int)integer->length);
    uint64_t sign = integer->length ? (uint64_t)1 << (8 * integer->length - 1) : 0;
    *integer =
        (sw_node){.kind = SW_NODE_NUMBER, .number = sw_scalar_int((int64_t)((bits ^ sign) - sign))};
    return integer;
}

/* Multiplies a number in two's complement by ten, and adds a digit, which may be negative. */
static void add_digit(unsigned char *bytes, size_t count, int digit) {
    for (size_t i = 0; i < count; i++) {
        int sum = bytes[i] * 10 + digit;
        bytes[i] = (unsigned char)sum;
        digit = (sum - bytes[i]) / 256;
    }
}

/* Says whether the highest byte only repeats the sign. */
static bool has_spare_byte(const unsigned char *bytes, size_t count) {
    return count > 1 && bytes[count - 1] == (bytes[count - 2] & 0x80 ? 0xff : 0);
}

sw_node *swi_pickle_decimal(swi_unpickler *u) {
    char line[SWI_LONG_STRING];
    if (!swi_pickle_line(u, line))
        return NULL;
    if (strcmp(line, "00") == 0 || strcmp(line, "01") == 0)
        return swi_node_of_number(u->file, sw_scalar_bool(line[1] == '1'));
    const char *digits = line[0] == '-' ? line + 1 : line;
    size_t length = strspn(digits, "0123456789"), count = length / 2 + 1;
    if (!length || (digits[length] && strcmp(digits + length, "L") != 0))
        return swi_damaged_value(u);
    unsigned char bytes[LONGEST_INTEGER] = {0};
    for (size_t i = 0; i < length; i++)
        add_digit(bytes, count, line[0] == '-' ? '0' - digits[i] : digits[i] - '0');
    while (has_spare_byte(bytes, count))
        count--;
    const char *text = swi_file_copy_text(u->file, (const char *)bytes, count);
    return swi_pickle_narrow(swi_node_over_text(u->file, SW_NODE_BIG_INTEGER, text, count));
}

sw_node *swi_pickle_decimal_float(swi_unpickler *u) {
    char line[SWI_LONG_STRING];
    double value;
    if (!swi_pickle_line(u, line))
        return NULL;
    return swi_parse_double(line, &value) ? swi_node_of_number(u->file, sw_scalar_float(value))
                                          : swi_damaged_value(u);
}

/* ---- Strings ---- */

typedef struct decoder {
    swi_unpickler *u;
    swi_unpacked string;
    int64_t counted; /* the place in the pickle up to which the string has been passed */
    size_t count;
    unsigned char piece[PIECE_SIZE + 2 * LONGEST_CHARACTER];
} decoder;

static bool flush(decoder *d) {
    size_t count = d->count;
    d->count = 0;
    return swi_unpacked_add(d->u, &d->string, d->piece, count);
}

/* The pieces of a long string do not count towards the limit on a pickle. */
static bool make_room(decoder *d) {
    if (d->count < PIECE_SIZE)
        return true;
    d->u->passed_bytes += swi_unpickled_bytes(d->u) - d->counted;
    d->counted = swi_unpickled_bytes(d->u);
    return flush(d);
}

static void put_character(decoder *d, uint64_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    d->piece[d->count++] = (unsigned char)(leads[more] | code >> 6 * more);
    while (more--)
        d->piece[d->count++] = (unsigned char)(0x80 | (code >> 6 * more & 0x3f));
}

static bool read_hex(swi_unpickler *u, int digits, uint64_t *code) {
    static const char all[] = "0123456789abcdef";
    *code = 0;
    for (uint64_t byte; digits--;) {
        if (!swi_pickle_number(u, 1, &byte))
            return false;
        const char *digit = memchr(all, (int)(byte >= 'A' ? byte | 0x20 : byte), sizeof all - 1);
        if (!digit)
            return swi_pickle_damaged(u);
        *code = *code << 4 | (uint64_t)(digit - all);
    }
    return *code <= LAST_CHARACTER || swi_pickle_damaged(u);
}

/* This is Latin-1, with \uXXXX and \UXXXXXXXX for other characters, the backslash among them. */
static bool decode_unicode(decoder *d) {
    for (uint64_t code; make_room(d) && swi_pickle_number(d->u, 1, &code);) {
        if (code == '\n')
            return true;
        if (code == '\\') {
            if (!swi_pickle_number(d->u, 1, &code))
                return false;
            if (code != 'u' && code != 'U')
                return swi_pickle_damaged(d->u);
            if (!read_hex(d->u, code == 'u' ? 4 : 8, &code))
                return false;
        }
        put_character(d, code);
    }
    return false;
}

static bool read_escape(swi_unpickler *u, uint64_t *byte) {
    static const char letters[] = "nrt\\'\"", meanings[] = "\n\r\t\\'\"";
    if (!swi_pickle_number(u, 1, byte))
        return false;
    if (*byte == 'x')
        return read_hex(u, 2, byte);
    const char *letter = memchr(letters, (int)*byte, sizeof letters - 1);
    if (letter)
        *byte = (uint64_t)meanings[letter - letters];
    return letter || swi_pickle_damaged(u);
}

/* This is what Python 2's repr gives. */
static bool decode_quoted(decoder *d) {
    uint64_t quote, byte;
    if (!swi_pickle_number(d->u, 1, &quote))
        return false;
    if (quote != '\'' && quote != '"')
        return swi_pickle_damaged(d->u);
    while (make_room(d) && swi_pickle_number(d->u, 1, &byte)) {
        if (byte == quote)
            return swi_pickle_number(d->u, 1, &byte) && (byte == '\n' || swi_pickle_damaged(d->u));
        if (byte == '\\' && !read_escape(d->u, &byte))
            return false;
        d->piece[d->count++] = (unsigned char)byte;
    }
    return false;
}

sw_node *swi_pickle_escaped(swi_unpickler *u, bool is_unicode) {
    decoder d = {.u = u, .counted = swi_unpickled_bytes(u)};
    bool succeeded = (is_unicode ? decode_unicode(&d) : decode_quoted(&d)) && flush(&d);
    return swi_unpacked_finish(u, &d.string, SW_NODE_STRING, succeeded);
}
