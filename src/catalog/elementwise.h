/* The adapters of elementwise.def. */
#ifndef SWI_CATALOG_ELEMENTWISE_H
#define SWI_CATALOG_ELEMENTWISE_H

#include "catalog/adapters.h"

/* The operation and the operands that a call's arguments select, or the error that refuses them. */
typedef struct mapping {
    sw_op op;
    sw_operands operands;
    sw_error *error;
} mapping;

/* Computes a new tensor, or writes to `out` and returns that if it is not NULL. */
static inline sw_tensor *apply(const sw_site *site, mapping map, sw_tensor *out) {
    if (map.error)
        return swi_unless_error(map.error, NULL);
    return out ? swi_unless_error(sw_apply_out_at(site, map.op, map.operands, out), out)
               : sw_apply_at(site, map.op, map.operands);
}

static inline sw_error *apply_in_place(const sw_site *site, mapping map) {
    return map.error ? map.error : sw_apply__at(site, map.op, map.operands);
}

static inline mapping division(const swi_context *context, sw_operands operands,
                               const char *rounding_mode) {
    if (!rounding_mode)
        return (mapping){.op = SW_DIV, .operands = operands};
    if (strcmp(rounding_mode, "floor") == 0)
        return (mapping){.op = SW_FLOOR_DIVIDE, .operands = operands};
    if (strcmp(rounding_mode, "trunc") == 0)
        return (mapping){.op = SW_TRUNC_DIVIDE, .operands = operands};
    return (mapping){.error =
                         swi_refuse_call(context, SW_RUNTIME_ERROR, "div",
                                         "the rounding_mode must be None, \"floor\" or \"trunc\"")};
}

static inline mapping refuse_clamp(const swi_context *context) {
    return (mapping){.error = swi_refuse_call(context, SW_RUNTIME_ERROR, "clamp",
                                              "clamp() needs a min or a max")};
}

static inline sw_tensor *positive(const swi_context *context, const sw_tensor *input) {
    if (sw_tensor_dtype(input) == SW_BOOL)
        return SWI_REFUSED(context, SW_RUNTIME_ERROR, "positive",
                           "a tensor of bool has no sign for + to keep");
    return sw_retain(input);
}

#endif
