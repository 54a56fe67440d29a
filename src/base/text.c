#include "base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/checked.h"
#include "base/memory.h"

enum {
    SHOWN_OF_LONG_LIST = 8,
    UNKNOWN_SIZE = 32749 /* a prime that leaves room for three such dims and some features */
};

const char *swi_text_string(const swi_text *text) {
    return text->data ? text->data : "";
}

void swi_text_free(swi_text *text) {
    swi_free(text->data);
    *text = (swi_text){0};
}

void swi_text_free_scratch(swi_text *scratch, swi_text *owner) {
    owner->failed |= scratch->failed;
    swi_text_free(scratch);
}

/* Lengthens the text by `count` bytes and returns where they go, or NULL. */
static char *extend(swi_text *text, size_t count) {
    char *data =
        text->failed ? NULL : swi_grow(text->data, &text->capacity, text->length + count + 1, 1);
    if (!data) {
        text->failed = true;
        return NULL;
    }
    text->data = data;
    text->length += count;
    data[text->length] = '\0';
    return data + text->length - count;
}

char *swi_text_finish(swi_text *text) {
    char *string = extend(text, 0) ? text->data : NULL;
    if (string)
        text->data = NULL;
    swi_text_free(text);
    return string;
}

void swi_text_add_bytes(swi_text *text, const char *bytes, size_t count) {
    char *room = extend(text, count);
    if (room)
        memcpy(room, bytes, count);
}

void swi_text_add(swi_text *text, const char *string) {
    swi_text_add_bytes(text, string, strlen(string));
}

void swi_text_add_text(swi_text *text, const swi_text *other) {
    text->failed |= other->failed;
    swi_text_add(text, swi_text_string(other));
}

bool swi_text_next_line(swi_text *line, const char **rest) {
    if (**rest == '\0')
        return false;
    size_t length = strcspn(*rest, "\n");
    line->length = 0;
    swi_text_add_bytes(line, *rest, length);
    *rest += (*rest)[length] == '\n' ? length + 1 : length;
    return true;
}

void swi_text_repeat(swi_text *text, char character, int64_t count) {
    char *room = count > 0 ? extend(text, (size_t)count) : NULL;
    if (room)
        memset(room, character, (size_t)count);
}

typedef struct {
    locale_t plain, before;
} locale_switch;

static locale_switch enter_c_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (locale_switch){plain, plain ? uselocale(plain) : (locale_t)0};
}

static void leave_c_locale(locale_switch entered) {
    if (entered.plain) {
        uselocale(entered.before);
        freelocale(entered.plain);
    }
}

bool swi_parse_double(const char *string, double *value) {
    locale_switch entered = enter_c_locale();
    char *end;
    *value = strtod(string, &end);
    leave_c_locale(entered);
    return end > string && !*end;
}

void swi_text_vprintf(swi_text *text, const char *format, va_list arguments) {
    locale_switch entered = enter_c_locale();
    va_list again;
    va_copy(again, arguments);
    int count = vsnprintf(NULL, 0, format, arguments);
    char *room = count >= 0 ? extend(text, (size_t)count) : NULL;
    if (room)
        vsnprintf(room, (size_t)count + 1, format, again);
    va_end(again);
    leave_c_locale(entered);
}

void swi_text_printf(swi_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    swi_text_vprintf(text, format, arguments);
    va_end(arguments);
}

static atomic_bool has_unknown_sizes;

int64_t swi_unknown_size(void) {
    atomic_store(&has_unknown_sizes, true);
    return UNKNOWN_SIZE;
}

bool swi_is_unknown_size(int64_t value) {
    return value > 0 && value % UNKNOWN_SIZE == 0 && atomic_load(&has_unknown_sizes);
}

void swi_text_int(swi_text *text, int64_t value) {
    if (swi_is_unknown_size(value))
        swi_text_add(text, "None");
    else
        swi_text_digits(text, value);
}

void swi_text_digits(swi_text *text, int64_t value) {
    char digits[sizeof "-9223372036854775808"];
    swi_text_add_bytes(text, digits, (size_t)snprintf(digits, sizeof digits, "%" PRId64, value));
}

void swi_text_size(swi_text *text, double nbytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (nbytes < 1024) {
        swi_text_fill(text, "{0 byte}", SWI_FACTS((int64_t)nbytes));
        return;
    }
    size_t unit = 0;
    double amount = nbytes / 1024;
    for (; amount >= 1023.95 && unit + 1 < SWI_COUNT(units); unit++)
        amount /= 1024;
    swi_text_printf(text, "%.1f %s", amount, units[unit]);
}

static void add_fact(swi_text *text, int64_t fact, const char *manner, size_t length) {
    if (strncmp(manner, ":bytes", 6) == 0) {
        swi_text_size(text, (double)fact);
    } else if (strncmp(manner, ":dtype", 6) == 0) {
        const char *name = sw_dtype_name((sw_dtype)fact);
        swi_text_add(text, name ? name : "?");
    } else {
        swi_text_int(text, fact);
        swi_text_add_bytes(text, manner, length);
        swi_text_add(text, length && fact != 1 ? "s" : "");
    }
}

void swi_text_fill(swi_text *text, const char *sentence, const int64_t *facts) {
    for (const char *open; (open = strchr(sentence, '{'));) {
        const char *close = strchr(open, '}');
        swi_text_add_bytes(text, sentence, (size_t)(open - sentence));
        add_fact(text, facts[open[1] - '0'], open + 2, (size_t)(close - open - 2));
        sentence = close + 1;
    }
    swi_text_add(text, sentence);
}

void swi_text_list(swi_text *text, sw_dims list) {
    size_t shown = !list.values ? 0 : list.count > SW_MAX_DIMS ? SHOWN_OF_LONG_LIST : list.count;
    for (size_t i = 0; i < shown; i++) {
        swi_text_add(text, i ? ", " : "");
        swi_text_int(text, list.values[i]);
    }
    if (shown < list.count)
        swi_text_add(text, shown ? ", ..." : "...");
}

void swi_text_tuple(swi_text *text, sw_dims list) {
    swi_text_add(text, "(");
    swi_text_list(text, list);
    swi_text_add(text, list.count == 1 ? ",)" : ")");
}

void swi_text_tuples(swi_text *text, const char *sentence, const sw_dims *tuples) {
    for (const char *mark; (mark = strstr(sentence, "{}")); sentence = mark + strlen("{}")) {
        swi_text_add_bytes(text, sentence, (size_t)(mark - sentence));
        swi_text_tuple(text, *tuples++);
    }
    swi_text_add(text, sentence);
}

/* Writes the fewest digits, from 15, that read back as the same number. */
static void add_real(swi_text *text, double value, bool with_point) {
    char digits[32] = "nan";
    locale_switch entered = enter_c_locale();
    for (int precision = 15; precision <= 17 && !isnan(value); precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    leave_c_locale(entered);
    swi_text_add(text, digits);
    swi_text_add(text, with_point && !strpbrk(digits, ".en") ? ".0" : "");
}

void swi_text_scalar(swi_text *text, sw_scalar value) {
    switch (value.kind) {
    case SW_NUMBER_BOOL:
        swi_text_add(text, value.integer ? "True" : "False");
        break;
    case SW_NUMBER_INT:
        swi_text_digits(text, value.integer);
        break;
    case SW_NUMBER_UINT:
        swi_text_printf(text, "%" PRIu64, value.natural);
        break;
    case SW_NUMBER_FLOAT:
        add_real(text, value.parts[0], true);
        break;
    case SW_NUMBER_COMPLEX:
        if (value.parts[0] == 0 && !signbit(value.parts[0])) {
            add_real(text, value.parts[1], false);
            swi_text_add(text, "j");
            break;
        }
        swi_text_add(text, "(");
        add_real(text, value.parts[0], false);
        swi_text_add(text, signbit(value.parts[1]) ? "-" : "+");
        add_real(text, fabs(value.parts[1]), false);
        swi_text_add(text, "j)");
        break;
    }
}
