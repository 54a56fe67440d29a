/* The header is a magic string, a version, a length, and a Python literal such as
 *   {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
#include "io/numpy/header.h"

#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "io/byte_order.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    LENGTH_START = MAGIC_SIZE + 2,
    ALIGNMENT = 64,
    GROWTH_DIGITS = 21 /* NumPy leaves room for the slowest dim's size to grow to this many */
};

enum {
    HAS_DESCR = 1,
    HAS_ORDER = 2,
    HAS_SHAPE = 4
};

typedef struct parser {
    const unsigned char *bytes;
    size_t at, end;
    int version, keys_seen;
    char descr[32];
    bool is_fortran;
    size_t rank;
    int64_t shape[SW_MAX_DIMS];
    sw_refusal *why;
    bool *is_foreign;
} parser;

/* ---- Tokens ---- */

/* Returns the next byte, or 0 at the end. */
static int current(const parser *p) {
    return p->at < p->end ? p->bytes[p->at] : 0;
}

static int skip_spaces(parser *p) {
    while (current(p) && strchr(" \t\n\r\f", current(p)))
        p->at++;
    return current(p);
}

static bool take(parser *p, const char *word) {
    skip_spaces(p);
    size_t length = strlen(word);
    bool matches = p->end - p->at >= length && memcmp(p->bytes + p->at, word, length) == 0;
    p->at += matches ? length : 0;
    return matches;
}

static bool malformed(const parser *p) {
    return SWI_REFUSE(p->why, .reason = "its header is damaged at byte {0}" SWI_AGAIN,
                      .facts = {(int64_t)p->at});
}

/* Keeps as much of the string as fits. Python 2 may have put a `u` before it. */
static bool parse_string(parser *p, char *string, size_t capacity) {
    take(p, "u");
    int quote = current(p);
    if (quote != '\'' && quote != '"')
        return malformed(p);
    size_t length = 0;
    for (p->at++; current(p) != quote; p->at++) {
        if (current(p) < ' ')
            return malformed(p);
        if (length + 1 < capacity)
            string[length++] = (char)current(p);
    }
    p->at++;
    string[length] = '\0';
    return true;
}

static bool too_large(const parser *p) {
    return SWI_REFUSE(p->why,
                      .reason = "its header is damaged: the shape overflows 64 bits" SWI_AGAIN);
}

static bool parse_size(parser *p, int64_t *size) {
    if (skip_spaces(p) == '-')
        return SWI_REFUSE(p->why, .reason = "its header is damaged: a size is negative" SWI_AGAIN);
    size_t start = p->at;
    for (*size = 0; current(p) >= '0' && current(p) <= '9'; p->at++)
        if (!swi_multiply(*size, 10, size) || !swi_add(*size, current(p) - '0', size))
            return too_large(p);
    if (p->at == start)
        return malformed(p);
    if (p->version < 3)
        take(p, "L");
    return true;
}

/* ---- The dict ---- */

/* In Python `(3)` is a number, and only `(3,)` a tuple. */
static bool parse_shape(parser *p) {
    if (!take(p, "("))
        return malformed(p);
    for (p->rank = 0; !take(p, ")");) {
        if (p->rank == SW_MAX_DIMS)
            return SWI_REFUSE(p->why, .reason = "its shape has more than the limit of {0} dims",
                              .facts = {SW_MAX_DIMS});
        if (!parse_size(p, &p->shape[p->rank++]))
            return false;
        if (!take(p, ",") && (p->rank == 1 || current(p) != ')'))
            return malformed(p);
    }
    return true;
}

static bool parse_entry(parser *p) {
    char key[16];
    if (!parse_string(p, key, sizeof key))
        return false;
    if (!take(p, ":"))
        return malformed(p);
    if (strcmp(key, "shape") == 0) {
        p->keys_seen |= HAS_SHAPE;
        return parse_shape(p);
    }
    if (strcmp(key, "fortran_order") == 0) {
        p->keys_seen |= HAS_ORDER;
        p->is_fortran = take(p, "True");
        return p->is_fortran || take(p, "False") || malformed(p);
    }
    if (strcmp(key, "descr") != 0)
        return SWI_REFUSE(p->why, .reason = "its header is damaged: it has a key other than descr, "
                                            "fortran_order and shape" SWI_AGAIN);
    p->keys_seen |= HAS_DESCR;
    *p->is_foreign = skip_spaces(p) == '[';
    if (*p->is_foreign)
        return SWI_REFUSE(p->why, .reason = "it holds a structured array, of records with fields\n"
                                            "save each field as an array of its own");
    return parse_string(p, p->descr, sizeof p->descr);
}

static bool parse_dict(parser *p) {
    if (!take(p, "{"))
        return malformed(p);
    while (!take(p, "}")) {
        if (!parse_entry(p))
            return false;
        if (!take(p, ",") && current(p) != '}')
            return malformed(p);
    }
    skip_spaces(p);
    if (p->at != p->end)
        return malformed(p);
    return p->keys_seen == (HAS_DESCR | HAS_ORDER | HAS_SHAPE) ||
           SWI_REFUSE(p->why, .reason = "its header is damaged: it lacks descr, fortran_order or "
                                        "shape" SWI_AGAIN);
}

/* ---- The whole header ---- */

static bool cut_short(const parser *p, size_t count) {
    return SWI_REFUSE(
        p->why, .reason = "the file is truncated: it ends in its header, after {0 byte}" SWI_AGAIN,
        .facts = {(int64_t)count});
}

static size_t preamble_size(int version) {
    return version == 1 ? LENGTH_START + 2 : LENGTH_START + 4;
}

int64_t swi_npy_dict_length(const unsigned char *bytes, int64_t count) {
    if (count < MAGIC_SIZE || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return -1;
    int size = count > MAGIC_SIZE ? (int)preamble_size(bytes[MAGIC_SIZE]) : SWI_NPY_MOST_PREAMBLE;
    return count < size ? 0 : (int64_t)swi_read_le(bytes + LENGTH_START, size - LENGTH_START);
}

/* Reads what comes before the dict, and leaves the parser spanning the dict. */
static bool parse_preamble(parser *p, size_t count) {
    if (count < LENGTH_START)
        return cut_short(p, count);
    int64_t length = swi_npy_dict_length(p->bytes, (int64_t)count);
    if (length < 0)
        return malformed(p);
    p->version = p->bytes[MAGIC_SIZE];
    if (p->version < 1 || p->version > 3 || p->bytes[MAGIC_SIZE + 1] != 0)
        return SWI_REFUSE(p->why,
                          .reason = "its .npy version is {0}.{1}, not 1.0, 2.0 or 3.0" SWI_AGAIN,
                          .facts = {p->version, p->bytes[MAGIC_SIZE + 1]});
    p->at = preamble_size(p->version);
    if (count < p->at + (size_t)swi_min(length, SWI_NPY_MOST_TEXT))
        return cut_short(p, count);
    *p->is_foreign = length > SWI_NPY_MOST_TEXT;
    if (*p->is_foreign)
        return SWI_REFUSE(p->why,
                          .reason = "its header takes {0} bytes, and the limit is {1}\n"
                                    "only a structured array needs so many: save each field alone",
                          .facts = {length, SWI_NPY_MOST_TEXT});
    p->end = p->at + (size_t)length;
    return true;
}

bool swi_npy_layout(sw_dims shape, bool is_fortran, sw_layout *layout) {
    if (!is_fortran)
        return sw_layout_dense(shape, SW_CONTIGUOUS_FORMAT, layout, NULL);
    int64_t sizes[SW_MAX_DIMS], count;
    for (size_t d = 0; d < shape.count; d++)
        sizes[d] = shape.values[shape.count - 1 - d];
    sw_layout reversed;
    return swi_count_elements(shape, &count) &&
           sw_layout_dense(sw_dims_of(sizes, shape.count), SW_CONTIGUOUS_FORMAT, &reversed, NULL) &&
           sw_layout_T(&reversed, layout, NULL);
}

bool swi_npy_parse_header(const unsigned char *bytes, size_t count, swi_npy_array *array,
                          swi_npy_refusal *refusal) {
    parser p = {.bytes = bytes, .why = &refusal->why, .is_foreign = &refusal->is_foreign};
    refusal->is_foreign = false;
    refusal->pickle_start = 0;
    refusal->descr[0] = '\0';
    if (!parse_preamble(&p, count) || !parse_dict(&p))
        return false;
    const char *reason = swi_npy_parse_descr(p.descr, &array->dtype, &array->is_swapped);
    if (reason) {
        refusal->is_foreign = true;
        refusal->pickle_start = swi_npy_is_object(p.descr) ? (int64_t)p.end : 0;
        snprintf(refusal->descr, sizeof refusal->descr, "%s", p.descr);
        return SWI_REFUSE(p.why, .reason = reason);
    }
    array->start = (int64_t)p.end;
    return (swi_npy_layout(sw_dims_of(p.shape, p.rank), p.is_fortran, &array->layout) &&
            swi_multiply(sw_layout_numel(&array->layout), swi_dtypes[array->dtype].size,
                         &array->nbytes) &&
            array->nbytes < INT64_MAX - array->start) ||
           too_large(&p);
}

/* ---- Writing ---- */

bool swi_npy_is_fortran(const sw_layout *layout) {
    sw_layout reversed;
    return !sw_layout_is_contiguous(layout, SW_CONTIGUOUS_FORMAT) &&
           sw_layout_T(layout, &reversed, NULL) &&
           sw_layout_is_contiguous(&reversed, SW_CONTIGUOUS_FORMAT);
}

/* Version 1.0 always serves: the dict of 64 dims is far shorter than 2^16 bytes. */
void swi_npy_write_header(swi_text *text, const sw_layout *layout, sw_dtype dtype) {
    bool is_fortran = swi_npy_is_fortran(layout);
    swi_text dict = {0};
    swi_text_add(&dict, "{'descr': '");
    swi_npy_write_descr(&dict, dtype);
    swi_text_printf(&dict, "', 'fortran_order': %s, ", is_fortran ? "True" : "False");
    swi_text_tuples(&dict, "'shape': {}, }", SWI_TUPLES(swi_shape(layout)));
    if (layout->rank > 0) {
        long long slowest = layout->shape[is_fortran ? layout->rank - 1 : 0];
        swi_text_repeat(&dict, ' ', GROWTH_DIGITS - snprintf(NULL, 0, "%lld", slowest));
    }
    int64_t unpadded = (int64_t)(preamble_size(1) + dict.length + strlen("\n"));
    swi_text_repeat(&dict, ' ', ALIGNMENT - unpadded % ALIGNMENT);
    swi_text_add(&dict, "\n");
    swi_text_add(text, MAGIC);
    swi_text_add_bytes(text, (char[]){1, 0}, 2);
    swi_text_le(text, dict.length, 2);
    swi_text_add_text(text, &dict);
    swi_text_free(&dict);
}
