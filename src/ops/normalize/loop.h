/* The loops of the normalising layers, on raw floats. False means that memory ran out. */
#ifndef SWI_OPS_NORMALIZE_LOOP_H
#define SWI_OPS_NORMALIZE_LOOP_H

#include "loop/copy/copy.h"

/* Two row-major arrays of outer x length x inner, which may be the same one. No size is 0. A line
 * runs along the middle dim. */
typedef struct swi_lines {
    char *out;
    const char *in;
    sw_dtype dtype;
    int64_t outer, length, inner;
} swi_lines;

/* Computes the softmax of each line, or its logarithm. */
bool swi_softmax_lines(swi_lines lines, bool is_log);

/* `inner` must be 1. The weight and the bias are rows of the compute dtype, or NULL. */
bool swi_normalize_lines(swi_lines lines, const char *weight, const char *bias, double epsilon);

/* Sets `to` to from * scale + shift. `to` has no gaps, and has elements. `scale` and `shift` are of
 * its compute dtype and share their strides, which are 0 or 1 along the fastest dim of `to`. */
void swi_rescale(sw_dims shape, swi_operand to, swi_operand from, swi_operand scale,
                 swi_operand shift);

#endif
