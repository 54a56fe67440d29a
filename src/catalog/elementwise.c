#include "catalog/elementwise.h"

#include <string.h>

#include "catalog/bind.h"

void swi_map_arguments(const sw_site *site, sw_op op, const swi_argument *a, size_t arity,
                       const swi_argument *destination, swi_result *out) {
    sw_operand values[3];
    for (size_t k = 0; k < arity; k++)
        values[k] = a[k].operand;
    sw_operands operands = {values, arity};
    if (!destination) {
        out->error = sw_apply__at(site, op, operands);
    } else if (!destination->given) {
        out->tensor = sw_apply_at(site, op, operands);
    } else {
        out->error = sw_apply_out_at(site, op, operands, destination->tensor);
        out->tensor = out->error ? NULL : sw_retain(destination->tensor);
        out->is_out = true;
    }
}

void swi_map_scaled(const sw_site *site, sw_op op, const swi_argument *a,
                    const swi_argument *destination, swi_result *out) {
    if (a[2].given)
        swi_map_arguments(site, op == SW_ADD ? SW_ADD_SCALED : SW_SUB_SCALED, a, 3, destination,
                          out);
    else
        swi_map_arguments(site, op, a, 2, destination, out);
}

void swi_map_division(const swi_context *context, const swi_argument *a,
                      const swi_argument *destination, swi_result *out) {
    const char *mode = a[2].given ? a[2].value->string : NULL;
    bool floors = mode && strcmp(mode, "floor") == 0;
    sw_op op = !mode ? SW_DIV : floors ? SW_FLOOR_DIVIDE : SW_TRUNC_DIVIDE;
    if (mode && !floors && strcmp(mode, "trunc") != 0)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "div",
                                  "the rounding_mode must be None, \"floor\" or \"trunc\"");
    else
        swi_map_arguments(&context->site, op, a, 2, destination, out);
}

void swi_map_clamp(const swi_context *context, const swi_argument *a,
                   const swi_argument *destination, swi_result *out) {
    const sw_site *site = &context->site;
    if (a[1].given && a[2].given)
        swi_map_arguments(site, SW_CLAMP, a, 3, destination, out);
    else if (a[1].given)
        swi_map_arguments(site, SW_CLAMP_MIN, a, 2, destination, out);
    else if (a[2].given)
        swi_map_arguments(site, SW_CLAMP_MAX, (swi_argument[]){a[0], a[2]}, 2, destination, out);
    else
        out->error =
            swi_complain(context, SW_RUNTIME_ERROR, "clamp", "clamp() needs a min or a max");
}

void swi_positive(const swi_context *context, const sw_tensor *tensor, swi_result *out) {
    if (sw_tensor_dtype(tensor) == SW_BOOL)
        out->error = swi_complain(context, SW_RUNTIME_ERROR, "positive",
                                  "a tensor of bool has no sign for + to keep");
    else
        out->tensor = sw_retain(tensor);
}

void swi_equal(const sw_site *site, const sw_tensor *a, const sw_tensor *b, swi_result *out) {
    bool answer = false;
    out->error = sw_equal_at(site, a, b, &answer);
    out->integer = answer;
}

static double real_or(const swi_argument *argument, double fallback) {
    const sw_scalar *number = &argument->number;
    return !argument->given                  ? fallback
           : number->kind >= SW_NUMBER_FLOAT ? number->parts[0]
           : number->kind == SW_NUMBER_UINT  ? (double)number->natural
                                             : (double)number->integer;
}

void swi_closeness(const swi_context *context, const swi_argument *a, swi_result *out) {
    const sw_site *site = &context->site;
    double rtol = real_or(&a[2], 1e-5), atol = real_or(&a[3], 1e-8);
    bool answer = false;
    if (out->type == SWI_GIVES_TENSOR) {
        out->tensor = sw_isclose_at(site, a[0].tensor, a[1].tensor, rtol, atol, a[4].integer);
        return;
    }
    out->error = sw_allclose_at(site, a[0].tensor, a[1].tensor, rtol, atol, a[4].integer, &answer);
    out->integer = answer;
}

void swi_result_dtype(const sw_site *site, const swi_argument *a, swi_result *out) {
    sw_dtype dtype = SW_BOOL;
    out->error = sw_result_type_at(site, SW_OPERANDS(a[0].operand, a[1].operand), &dtype);
    out->integer = dtype;
}
