/* Printing a tensor as PyTorch does: the notation, the elements shown, and the line breaks. */
#include <math.h>
#include <string.h>

#include "base/struct_size.h"
#include "tensor/access.h"
#include "tensor/scalar.h"

#define OPENING "tensor("

enum {
    INDENT = sizeof OPENING - 1,
    MOST_PRECISION = 1074, /* no double has more decimals */
    MOST_TEXT = 1 << 30
};

typedef enum number_notation {
    WHOLE,     /* 12. */
    FIXED,     /* 12.5000 */
    SCIENTIFIC /* 1.2500e+01 */
} number_notation;

/* Real numbers have one format, and complex ones have one for each part. It is settled by surveying
 * every value, choosing the notation, and then measuring every value. */
typedef struct number_format {
    double least, greatest; /* of the magnitudes that are finite and not 0; 0 if there are none */
    bool has_fraction;
    number_notation notation;
    int precision;
    int64_t width;
} number_format;

typedef struct printer {
    sw_print_options options;
    swi_access access;
    bool summarises;
    int part_count; /* 2 if complex */
    number_format formats[2];
    swi_text text, digits;
} printer;

static sw_print_options bounded_options(const sw_print_options *given) {
    sw_print_options options = SW_PRINT_DEFAULTS;
    SWI_COPY_STRUCT(&options, given);
    options.precision = swi_min(swi_max(options.precision, 0), MOST_PRECISION);
    options.edgeitems = swi_min(swi_max(options.edgeitems, 0), INT64_MAX / 2);
    options.linewidth = swi_max(options.linewidth, 0);
    return options;
}

/* ---- The notation and width that all the numbers share ---- */

/* Zeros, infinities and NaNs are printed, but have no say in the notation or the width. */
static bool has_a_say(sw_scalar value) {
    return value.kind != SW_NUMBER_FLOAT || (isfinite(value.parts[0]) && value.parts[0] != 0);
}

static void survey(printer *p, int part, sw_scalar value) {
    number_format *format = &p->formats[part];
    if (value.kind != SW_NUMBER_FLOAT || !has_a_say(value))
        return;
    double magnitude = fabs(value.parts[0]);
    format->least = format->least == 0 ? magnitude : fmin(format->least, magnitude);
    format->greatest = fmax(format->greatest, magnitude);
    format->has_fraction |= magnitude != floor(magnitude);
}

/* The thresholds are PyTorch's. */
static bool is_scientific(const number_format *format, int64_t sci_mode) {
    if (format->greatest == 0)
        return false;
    if (sci_mode != SW_OMITTED)
        return sci_mode != 0;
    return format->greatest / format->least > 1000 || format->greatest > 1e8 ||
           format->least < 1e-4;
}

static void choose_notation(number_format *format, const sw_print_options *options) {
    format->notation = format->has_fraction ? FIXED : WHOLE;
    if (is_scientific(format, options->sci_mode))
        format->notation = SCIENTIFIC;
    format->precision = (int)options->precision;
    format->width = 1;
}

/* Replaces the contents of `digits` with the value, unpadded. */
static void spell(const number_format *format, sw_scalar value, swi_text *digits) {
    digits->length = 0;
    if (value.kind != SW_NUMBER_FLOAT)
        swi_text_scalar(digits, value);
    else if (isnan(value.parts[0]))
        swi_text_add(digits, "nan");
    else if (isinf(value.parts[0]))
        swi_text_add(digits, value.parts[0] < 0 ? "-inf" : "inf");
    else if (format->notation == SCIENTIFIC)
        swi_text_printf(digits, "%.*e", format->precision, value.parts[0]);
    else if (format->notation == FIXED)
        swi_text_printf(digits, "%.*f", format->precision, value.parts[0]);
    else
        swi_text_printf(digits, "%.0f.", value.parts[0]);
}

static void measure(printer *p, int part, sw_scalar value) {
    if (!has_a_say(value))
        return;
    spell(&p->formats[part], value, &p->digits);
    p->formats[part].width = swi_max(p->formats[part].width, (int64_t)p->digits.length);
}

/* ---- The elements that are shown ---- */

/* Returns how many entries of a dim are shown: all, or as many from each end. */
static int64_t shown_count(const printer *p, int dim) {
    int64_t size = p->access.layout.shape[dim];
    return p->summarises ? swi_min(size, 2 * p->options.edgeitems) : size;
}

static bool is_abridged(const printer *p, int dim) {
    return shown_count(p, dim) < p->access.layout.shape[dim];
}

/* Returns the distance in slots from a dim's first entry to the `nth` that is shown. */
static int64_t shown_offset(const printer *p, int dim, int64_t nth) {
    const sw_layout *layout = &p->access.layout;
    int64_t hidden = nth < p->options.edgeitems ? 0 : layout->shape[dim] - shown_count(p, dim);
    return (nth + hidden) * layout->strides[dim];
}

/* The text is estimated by a number and its indent for each element. */
static bool is_too_long(const printer *p) {
    int64_t length = 8 + p->options.precision + 4 * p->access.layout.rank;
    for (int d = 0; d < p->access.layout.rank; d++)
        length = swi_multiply_saturating(length, shown_count(p, d));
    return length > MOST_TEXT;
}

static sw_scalar read_part(const printer *p, int64_t slot, int part) {
    sw_dtype dtype = p->access.dtype;
    const char *element = swi_access_operand(&p->access).data + slot * swi_dtypes[dtype].size;
    sw_scalar value = swi_scalar_load(element, dtype);
    return p->part_count == 2 ? sw_scalar_float(value.parts[part]) : value;
}

typedef void visitor(printer *p, int part, sw_scalar value);

static void visit_shown(printer *p, int dim, int64_t slot, visitor *visit) {
    if (dim == p->access.layout.rank) {
        for (int part = 0; part < p->part_count; part++)
            visit(p, part, read_part(p, slot, part));
        return;
    }
    for (int64_t nth = 0; nth < shown_count(p, dim); nth++)
        visit_shown(p, dim + 1, slot + shown_offset(p, dim, nth), visit);
}

/* ---- The nested lists ---- */

static void write_element(printer *p, int64_t slot) {
    spell(&p->formats[0], read_part(p, slot, 0), &p->digits);
    swi_text_repeat(&p->text, ' ', p->formats[0].width - (int64_t)p->digits.length);
    swi_text_add_text(&p->text, &p->digits);
    if (p->part_count == 1)
        return;
    spell(&p->formats[1], read_part(p, slot, 1), &p->digits);
    swi_text_add(&p->text, swi_text_string(&p->digits)[0] == '-' ? "" : "+");
    swi_text_add_text(&p->text, &p->digits);
    swi_text_add(&p->text, "j");
}

/* Writes what comes before item number `item` of a list; an ellipsis counts as an item. */
static void write_separator(printer *p, int dim, int64_t item) {
    int64_t dims_inside = p->access.layout.rank - 1 - dim;
    int64_t width = p->formats[0].width + 2 + (p->part_count == 2 ? p->formats[1].width + 1 : 0);
    int64_t per_line = swi_max(1, (p->options.linewidth - INDENT - dim) / width);
    if (item == 0)
        return;
    if (dims_inside == 0 && item % per_line != 0) {
        swi_text_add(&p->text, ", ");
        return;
    }
    swi_text_add(&p->text, ",");
    swi_text_repeat(&p->text, '\n', swi_max(dims_inside, 1));
    swi_text_repeat(&p->text, ' ', INDENT + dim + 1);
}

static void write_lists(printer *p, int dim, int64_t slot) {
    if (dim == p->access.layout.rank) {
        write_element(p, slot);
        return;
    }
    int64_t count = shown_count(p, dim), item = 0;
    swi_text_add(&p->text, count ? "[" : "[...");
    for (int64_t nth = 0; nth < count && !p->text.failed; nth++) {
        if (nth == p->options.edgeitems && is_abridged(p, dim)) {
            write_separator(p, dim, item++);
            swi_text_add(&p->text, dim == p->access.layout.rank - 1 ? " ..." : "...");
        }
        write_separator(p, dim, item++);
        write_lists(p, dim + 1, slot + shown_offset(p, dim, nth));
    }
    swi_text_add(&p->text, "]");
}

static void write_values(printer *p) {
    p->summarises = sw_layout_numel(&p->access.layout) > p->options.threshold;
    if (is_too_long(p)) {
        p->summarises = true;
        p->options.edgeitems = 0;
    }
    visit_shown(p, 0, 0, survey);
    for (int part = 0; part < p->part_count; part++)
        choose_notation(&p->formats[part], &p->options);
    visit_shown(p, 0, 0, measure);
    write_lists(p, 0, 0);
}

/* ---- The keywords after them ---- */

/* Writes `keyword` and frees it. `*column` is where PyTorch takes the line to have got to. */
static void write_keyword(printer *p, swi_text *keyword, int64_t *column) {
    *column += 2 + (int64_t)keyword->length;
    bool wraps = *column > p->options.linewidth;
    if (wraps)
        *column = INDENT + (int64_t)keyword->length;
    swi_text_add(&p->text, wraps ? ",\n" : ", ");
    swi_text_repeat(&p->text, ' ', wraps ? INDENT : 0);
    swi_text_add_text(&p->text, keyword);
    swi_text_free(keyword);
}

static void write_keywords(printer *p, bool is_meta, bool has_values) {
    const char *text = swi_text_string(&p->text), *newline = strrchr(text, '\n');
    int64_t column = (int64_t)strlen(newline ? newline + 1 : text) + 2;
    swi_text keyword = {0};
    if (is_meta) {
        swi_text_add(&keyword, "device='meta'");
        write_keyword(p, &keyword, &column);
    }
    if (has_values ? p->options.edgeitems == 0 : is_meta || p->access.layout.rank != 1) {
        swi_text_tuples(&keyword, "size={}", SWI_TUPLES(swi_shape(&p->access.layout)));
        write_keyword(p, &keyword, &column);
    }
    sw_dtype dtype = p->access.dtype;
    bool values_tell = dtype == SW_INT64 || dtype == SW_BOOL || dtype == SW_COMPLEX64;
    if (dtype != SW_FLOAT32 && !(has_values && values_tell)) {
        swi_text_printf(&keyword, "dtype=torch.%s", sw_dtype_name(dtype));
        write_keyword(p, &keyword, &column);
    }
}

char *sw_repr(const sw_tensor *tensor, const sw_print_options *options) {
    printer p = {.options = bounded_options(options)};
    if (swi_failed(tensor)) {
        const char *message = sw_error_message(sw_tensor_error(tensor));
        swi_text_add_bytes(&p.text, message, strlen(message) - 1);
        return swi_text_finish(&p.text);
    }
    bool is_meta = swi_is_meta(tensor), has_values = !is_meta && tensor->step->numel > 0;
    swi_access_open(&p.access, tensor);
    p.part_count = swi_dtypes[p.access.dtype].kind == SW_NUMBER_COMPLEX ? 2 : 1;
    swi_text_add(&p.text, OPENING);
    if (has_values)
        write_values(&p);
    else
        swi_text_add(&p.text, is_meta ? "..." : "[]");
    write_keywords(&p, is_meta, has_values);
    swi_text_add(&p.text, ")");
    swi_access_close(&p.access);
    swi_text_free(&p.digits);
    return swi_text_finish(&p.text);
}
