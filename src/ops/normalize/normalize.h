/* What the normalising layers share. Their input is operand 0. */
#ifndef SWI_OPS_NORMALIZE_NORMALIZE_H
#define SWI_OPS_NORMALIZE_NORMALIZE_H

#include <stridewise/layers.h>

#include "ops/normalize/loop.h"
#include "ops/rule.h"

/* Returns the lines along the dims from `first` up to `end`, for the row-major result `out`. An
 * input of another layout or dtype is copied to the result, and worked on there. */
static inline swi_lines swi_lines_of(const swi_job *job, const swi_operand *out, int first,
                                     int end) {
    sw_dims shape = swi_shape_of(job, 0);
    swi_operand in = swi_elements(job, 0);
    swi_lines lines = {
        .out = out->data, .in = in.data, .dtype = out->dtype, .outer = 1, .length = 1, .inner = 1};
    for (int d = 0; d < (int)shape.count; d++)
        *(d < first ? &lines.outer : d < end ? &lines.length : &lines.inner) *= shape.values[d];
    if (in.dtype != out->dtype || !swi_is_row_major(shape, in.strides)) {
        swi_copy((int)shape.count, shape.values, *out, in);
        lines.in = out->data;
    }
    return lines;
}

#endif
