/* Shapes set one above another, as broadcasting lines them up. */
#ifndef SWI_EXPLAIN_SHAPES_H
#define SWI_EXPLAIN_SHAPES_H

#include "base/text.h"

/* Appends a line for each named shape, right-aligned, and a line that marks the dim that is
 * `marked` from the right, counting from 1. Each line is begun with a newline. */
void swi_write_lined_up(swi_text *text, const char *const *names, const sw_dims *shapes, int count,
                        int marked);

#endif
