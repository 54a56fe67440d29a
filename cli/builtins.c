/* The functions that pasted code has around its tensors. */
#include <stdlib.h>

#include "evaluator.h"

static bool needs(swi_evaluator *e, const swi_node *call, const char *what) {
    return swi_misuse(e->failure, call->span, "%s() needs %s", call->name, what);
}

static bool run_tuple(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                      swi_object *out) {
    return swi_is_sequence(argument) ? swi_join(e, call->span, argument, 1, 1, &out->value)
                                     : needs(e, call, "a tuple or a list");
}

static bool run_size(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                     swi_object *out) {
    int64_t size;
    for (size_t i = 0; swi_is_sequence(argument) && i < argument->count; i++)
        if (!swi_value_integer(&argument->items[i], &size))
            return needs(e, call, "integers");
    out->is_size = run_tuple(e, call, argument, out);
    return out->is_size;
}

static bool run_device(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                       swi_object *out) {
    if (argument->type != SWI_VALUE_STRING)
        return needs(e, call, "a string, such as \"cpu\"");
    out->value = *argument;
    return true;
}

static bool run_float(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                      swi_object *out) {
    char *end = NULL;
    double number = argument->type == SWI_VALUE_STRING ? strtod(argument->string, &end) : 0;
    if (!end || *end || end == argument->string)
        return needs(e, call, "a string that holds a number, such as \"inf\"");
    out->value = swi_number_value(sw_scalar_float(number));
    return true;
}

static bool run_len(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                    swi_object *out) {
    bool has_dims = argument->type == SWI_VALUE_TENSOR && sw_dim(argument->tensor) > 0;
    if (!has_dims && !swi_is_sequence(argument))
        return needs(e, call, "a tuple, a list or a tensor with dims");
    int64_t length = has_dims ? sw_shape(argument->tensor).values[0] : (int64_t)argument->count;
    out->value = swi_number_value(sw_scalar_int(length));
    return true;
}

static bool run_manual_seed(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                            swi_object *out) {
    (void)out;
    if (argument->type != SWI_VALUE_NUMBER || argument->number.kind > SW_NUMBER_UINT)
        return needs(e, call, "an integer of 64 bits");
    sw_manual_seed(NULL, argument->number.natural);
    return true;
}

const swi_builtin swi_builtins[] = {{"Size", run_size},
                                    {"device", run_device},
                                    {"float", run_float},
                                    {"len", run_len},
                                    {"manual_seed", run_manual_seed},
                                    {"tuple", run_tuple},
                                    {0}};
