/* Broadcasting, and the layout of an elementwise result. */
#ifndef SWI_LAYOUT_BROADCAST_H
#define SWI_LAYOUT_BROADCAST_H

#include "layout/layout.h"

/* Widens the shape of `common`, whose strides are not used, to take in `shape`. If it refuses,
 * `common` is left as it was, and the refusal's dims[0] is the dim of `shape`. */
bool swi_broadcast_with(sw_layout *common, sw_dims shape, sw_refusal *why);

/* Lays dims with these sizes and strides under the shape of `common`, to which they broadcast. Dims
 * that are added or stretched get stride 0. */
void swi_layout_stretch(sw_dims shape, sw_dims strides, const sw_layout *common, sw_layout *out);

/* Sets the strides of `result` from `count` stretched operands, the first of which has most say.
 * `same_shape` tells whether they all had the result's shape to begin with. */
bool swi_layout_elementwise(const sw_layout *operands, int count, bool same_shape,
                            sw_layout *result, sw_refusal *why);

#endif
