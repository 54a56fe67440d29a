/* The shape rules of the dense layers. Each takes its operands' shapes in the order given, and a
 * shape whose values are NULL for an operand that is absent. */
#ifndef SWI_LAYOUT_DENSE_H
#define SWI_LAYOUT_DENSE_H

#include <stridewise/layers.h>

#include "layout/clash.h"

/* The input, the weight and the bias. */
bool swi_layout_linear(const sw_dims *shapes, sw_layout *out, swi_clash *clash);

/* The indices and the table. */
bool swi_layout_embedding(const sw_dims *shapes, sw_layout *out, swi_clash *clash);

/* The input, the weight and the bias. */
bool swi_layout_layer_norm(const sw_dims *shapes, sw_dims normalized, sw_layout *out,
                           swi_clash *clash);

/* The query, the key, the value and the mask. The result is row-major. */
bool swi_layout_attention(const sw_dims *shapes, bool is_grouped, sw_layout *out, swi_clash *clash);

/* The operands of one direction of one recurrent layer, in this order. */
enum {
    SWI_SEQUENCE,
    SWI_HIDDEN,
    SWI_CELL,
    SWI_INPUT_WEIGHT,
    SWI_HIDDEN_WEIGHT,
    SWI_INPUT_BIAS,
    SWI_HIDDEN_BIAS,
    SWI_PROJECTION
};

typedef struct swi_recurrent_sizes {
    int64_t gates_per_unit, directions;
    int64_t steps, batch, features, units, outputs; /* which the first layer sets */
} swi_recurrent_sizes;

/* `cell` counts the directions of all layers, and they must be checked from 0 up. */
bool swi_layout_recurrent(const sw_dims *shapes, const sw_recurrence *options, int64_t cell,
                          swi_recurrent_sizes *sizes, swi_clash *clash);

/* The input and the target, which must broadcast. */
bool swi_layout_paired_loss(const sw_dims *shapes, swi_clash *clash);

/* The scores, the target and the weight. The result has a loss for each position. */
bool swi_layout_class_loss(const sw_dims *shapes, bool has_probabilities, sw_layout *out,
                           swi_clash *clash);

#endif
