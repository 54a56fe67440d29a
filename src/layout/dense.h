/* The shape rules of the dense layers. Each takes its operands' shapes in the order given, and a
 * shape whose values are NULL for an operand that is absent. */
#ifndef SWI_LAYOUT_DENSE_H
#define SWI_LAYOUT_DENSE_H

#include "layout/clash.h"

/* The input, the weight and the bias. */
bool swi_layout_linear(const sw_dims *shapes, sw_layout *out, swi_clash *clash);

#endif
