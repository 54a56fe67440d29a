/* Why a layer's rule refuses its operands' shapes. */
#ifndef SWI_LAYOUT_CLASH_H
#define SWI_LAYOUT_CLASH_H

#include "layout/layout.h"

/* A dim of the operand with this number, or its rank if `dim` is SWI_RANK. */
typedef struct swi_side {
    int operand, dim;
} swi_side;

enum {
    SWI_RANK = -1,
    SWI_LAYER_OPERANDS = 8
};

/* The model of a size that the layer's arguments ask for, and no operand. */
#define SWI_NO_SIDE ((swi_side){-1, 0})

/* If the kind is SW_SIZE_MISMATCH, the reason follows the layer's name and ends with the size that
 * was given: "expects {0} features and gets {1}". For other kinds the sides mean nothing. */
typedef struct swi_clash {
    sw_refusal why;
    swi_side given, model;
} swi_clash;

/* A layer's rule: the layout of its result, from its operands' shapes. The values of an absent
 * operand's shape are NULL. */
typedef bool swi_shape_rule(const sw_dims *shapes, const void *settings, sw_layout *out,
                            swi_clash *clash);

static inline int64_t swi_side_size(const sw_dims *shapes, swi_side side) {
    sw_dims shape = shapes[side.operand];
    return side.dim == SWI_RANK ? (int64_t)shape.count : shape.values[side.dim];
}

/* Refuses the size at `given`, where `expected` was wanted. It returns false. */
static inline bool swi_clash_on(swi_clash *clash, const sw_dims *shapes, swi_side given,
                                swi_side model, int64_t expected, const char *reason) {
    clash->given = given;
    clash->model = model;
    return SWI_REFUSE(&clash->why, .kind = SW_SIZE_MISMATCH, .reason = reason,
                      .facts = {expected, swi_side_size(shapes, given)});
}

/* Whether the size at `given` is `expected`; if not, it refuses that. */
static inline bool swi_expect(swi_clash *clash, const sw_dims *shapes, swi_side given,
                              swi_side model, int64_t expected, const char *reason) {
    return swi_side_size(shapes, given) == expected ||
           swi_clash_on(clash, shapes, given, model, expected, reason);
}

/* The same, where the size at `model` is expected. */
static inline bool swi_match(swi_clash *clash, const sw_dims *shapes, swi_side given,
                             swi_side model, const char *reason) {
    return swi_expect(clash, shapes, given, model, swi_side_size(shapes, model), reason);
}

#endif
