/* The shape rules of the dense layers. Each comment lists the operands, and then any settings. */
#ifndef SWI_LAYOUT_DENSE_H
#define SWI_LAYOUT_DENSE_H

#include <stridewise/layers.h>

#include "layout/clash.h"

/* The input, the weight and the bias. */
swi_shape_rule swi_layout_linear;

/* The indices and the table. */
swi_shape_rule swi_layout_embedding;

/* The input, the weight and the bias; an sw_dims of the sizes to normalise over. */
swi_shape_rule swi_layout_layer_norm;

/* The query, the key, the value and the mask; an sw_attention_options. The result is row-major. */
swi_shape_rule swi_layout_attention;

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
    const sw_recurrent_options *options;
    int64_t gates_per_unit, directions;
    int64_t cell; /* the one to check, counting the directions of all layers */
    int64_t steps, batch, features, units, outputs;
} swi_recurrent_sizes;

/* Sets the last five sizes from the shapes of cell 0, which the rule has accepted. */
void swi_measure_recurrent(const sw_dims *shapes, swi_recurrent_sizes *sizes);

/* Those operands; an swi_recurrent_sizes, measured unless the cell is 0. It leaves `out` unset. */
swi_shape_rule swi_layout_recurrent;

/* The input and the target, which must broadcast. It leaves `out` unset. */
swi_shape_rule swi_layout_paired_loss;

/* The scores, the target and the weight; a bool, true for a target of probabilities. The
 * result has a loss for each position. */
swi_shape_rule swi_layout_class_loss;

/* ---- What the rules share ---- */

static inline int swi_rank_of(sw_dims shape) {
    return (int)shape.count;
}

static inline bool swi_row_major_result(const int64_t *shape, int rank, sw_layout *out,
                                        swi_clash *clash) {
    return sw_layout_dense(sw_dims_of(shape, (size_t)rank), SW_CONTIGUOUS_FORMAT, out, &clash->why);
}

static inline bool swi_has_dims(const sw_dims *shapes, int operand, int least, swi_clash *clash) {
    return swi_rank_of(shapes[operand]) >= least ||
           swi_clash_on(clash, shapes, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, least,
                        "expects at least {0 dim} and gets {1}");
}

static inline bool swi_has_rank(const sw_dims *shapes, int operand, int rank, const char *reason,
                                swi_clash *clash) {
    return swi_expect(clash, shapes, (swi_side){operand, SWI_RANK}, SWI_NO_SIDE, rank, reason);
}

static inline swi_side swi_from_end(const sw_dims *shapes, int operand, int place) {
    return (swi_side){operand, swi_rank_of(shapes[operand]) - place};
}

#endif
