/* A string that grows. It remembers running out of memory, so callers check once, at the end. */
#ifndef SWI_BASE_TEXT_H
#define SWI_BASE_TEXT_H

#include <stdarg.h>

#include <stridewise/dtype.h>

#define SWI_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* Start from {0}. */
typedef struct swi_text {
    char *data;
    size_t length, capacity;
    bool failed;
} swi_text;

static inline const char *swi_or_empty(const char *string) {
    return string ? string : "";
}

/* Returns what has been written so far, and never NULL. */
const char *swi_text_string(const swi_text *text);

/* Hands the string over, or frees it and returns NULL if memory ever ran out. */
char *swi_text_finish(swi_text *text);
void swi_text_free(swi_text *text);

/* Frees a text that was made on the way to writing `owner`, and passes its failure on to that. */
void swi_text_free_scratch(swi_text *scratch, swi_text *owner);

/* Replaces `line` with the first line of `*rest`, without its newline, and moves `*rest` past it.
 * Returns false when no line is left. */
bool swi_text_next_line(swi_text *line, const char **rest);

void swi_text_add(swi_text *text, const char *string);
void swi_text_add_bytes(swi_text *text, const char *bytes, size_t count);
/* This one also takes on the failure of `other`. */
void swi_text_add_text(swi_text *text, const swi_text *other);
void swi_text_repeat(swi_text *text, char character, int64_t count);

/* These write as printf does in the "C" locale, whatever the program's is. */
void swi_text_printf(swi_text *text, const char *format, ...) SWI_PRINTF(2, 3);
void swi_text_vprintf(swi_text *text, const char *format, va_list arguments) SWI_PRINTF(2, 0);

/* Reads a whole string as strtod does in the "C" locale. Returns false if it is not a number. */
bool swi_parse_double(const char *string, double *value);

/* Writes a sentence in which braces stand for numbers:
 *   {0}        facts[0]
 *   {1 dim}    "1 dim" or "3 dims"
 *   {2:bytes}  "1.1 MiB"
 *   {3:dtype}  "float32" */
void swi_text_fill(swi_text *text, const char *sentence, const int64_t *facts);
#define SWI_FACTS(...) ((const int64_t[]){__VA_ARGS__})

/* Returns the number that stands for a size that is not known. From the first call on, it and its
 * multiples count as unknown. */
int64_t swi_unknown_size(void);
bool swi_is_unknown_size(int64_t value);

/* The first writes "None" for an unknown size, and the second writes any number as it is. */
void swi_text_int(swi_text *text, int64_t value);
void swi_text_digits(swi_text *text, int64_t value);

/* These write "2, 3", and a Python tuple such as "(2, 3)" or "(2,)". An absurd length is cut. */
void swi_text_list(swi_text *text, sw_dims list);
void swi_text_tuple(swi_text *text, sw_dims list);

/* Writes a sentence in which each {} stands for the next of the tuples. */
void swi_text_tuples(swi_text *text, const char *sentence, const sw_dims *tuples);
#define SWI_TUPLES(...) ((const sw_dims[]){__VA_ARGS__})

/* Writes "96 bytes" or "1.1 MiB". */
void swi_text_size(swi_text *text, double nbytes);

/* Writes a number as Python does: True, 3, 2.5 or (1+2j). */
void swi_text_scalar(swi_text *text, sw_scalar value);

#endif
