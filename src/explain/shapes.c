/* Shapes set one above another, as broadcasting lines them up. */
#include <string.h>

#include "explain/finding.h"

static int64_t digits(int64_t size) {
    if (swi_is_unknown_size(size))
        return (int64_t)strlen("None");
    int64_t count = 1;
    for (; size >= 10; size /= 10)
        count++;
    return count;
}

/* The size that is `column` from the right, or -1. */
static int64_t size_in(sw_dims shape, int64_t column) {
    return column <= (int64_t)shape.count ? shape.values[(int64_t)shape.count - column] : -1;
}

static int64_t column_width(const sw_dims *shapes, int count, int64_t column) {
    int64_t width = 1;
    for (int i = 0; i < count; i++)
        width = swi_max(width, digits(size_in(shapes[i], column)));
    return width;
}

void swi_write_lined_up(swi_text *text, const char *const *names, const sw_dims *shapes, int count,
                        int marked) {
    int64_t name_width = 0, columns = 0;
    for (int i = 0; i < count; i++) {
        name_width = swi_max(name_width, (int64_t)strlen(names[i]));
        columns = swi_max(columns, (int64_t)shapes[i].count);
    }
    for (int i = 0; i < count; i++) {
        swi_text_printf(text, "\n  %-*s", shapes[i].count ? (int)name_width : 0, names[i]);
        for (int64_t column = columns; column > 0 && shapes[i].count; column--) {
            int64_t size = size_in(shapes[i], column), width = column_width(shapes, count, column);
            swi_text_repeat(text, ' ', 2 + width - (size < 0 ? 0 : digits(size)));
            if (size >= 0)
                swi_text_int(text, size);
        }
    }
    swi_text_add(text, "\n");
    int64_t indent = 2 + name_width + 2;
    for (int64_t column = columns; column > marked; column--)
        indent += 2 + column_width(shapes, count, column);
    swi_text_repeat(text, ' ', indent);
    swi_text_repeat(text, '^', column_width(shapes, count, marked));
}
