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

/* A device is a string. It may be given as device("cuda", 1) or device(1) too. */
static bool run_device(swi_evaluator *e, const swi_node *call, const swi_value *arguments,
                       swi_object *out) {
    bool has_type = arguments[0].type == SWI_VALUE_STRING;
    if (has_type && call->child_count == 1) {
        out->value = arguments[0];
        return true;
    }
    int64_t index;
    if (call->child_count != (has_type ? 2 : 1) ||
        !swi_value_integer(&arguments[call->child_count - 1], &index) || index < 0)
        return needs(e, call, "a string, such as \"cpu\", or the number of a GPU");
    swi_text name = {0};
    swi_text_printf(&name, "%s:%lld", has_type ? arguments[0].string : "cuda", (long long)index);
    const char *kept = swi_keep_text(e, &name);
    if (kept)
        out->value = (swi_value){.type = SWI_VALUE_STRING, .string = kept};
    return kept != NULL;
}

static bool run_is_available(swi_evaluator *e, const swi_node *call, const swi_value *arguments,
                             swi_object *out) {
    (void)call, (void)arguments;
    swi_assume(e, SWI_ASSUMED_AVAILABLE);
    out->value = swi_number_value(sw_scalar_bool(true));
    return true;
}

static bool run_parameter(swi_evaluator *e, const swi_node *call, const swi_value *argument,
                          swi_object *out) {
    if (argument->type != SWI_VALUE_TENSOR)
        return needs(e, call, "a tensor");
    swi_arguments alone = {.values = argument, .positional_count = 1};
    return swi_run_operation(e, call, swi_find_operation("requires_grad_", SWI_METHOD), SWI_METHOD,
                             &alone, out);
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

/* _per_dim(size, count) is a tuple of `count` times a size, unless that is a sequence already. */
static bool run_per_dim(swi_evaluator *e, const swi_node *call, const swi_value *arguments,
                        swi_object *out) {
    swi_value alone = {.type = SWI_VALUE_TUPLE, .items = (swi_value *)arguments, .count = 1};
    if (swi_is_sequence(&arguments[0]))
        return swi_join(e, call->span, &arguments[0], 1, 1, &out->value);
    return swi_join(e, call->span, &alone, 1, arguments[1].number.integer, &out->value);
}

/* _uniform_each(shapes, bound) is a tuple with a random tensor for each of the shapes. */
static bool run_uniform_each(swi_evaluator *e, const swi_node *call, const swi_value *arguments,
                             swi_object *out) {
    const swi_value *shapes = &arguments[0];
    if (!swi_is_sequence(shapes) || arguments[1].type != SWI_VALUE_NUMBER)
        return swi_misuse(e->failure, call->span, "its sizes must be numbers");
    swi_value bounds[] = {{0},
                          swi_number_value(sw_scalar_float(-swi_scalar_real(arguments[1].number))),
                          arguments[1]};
    bool ok = swi_new_tuple(e, call->span, (int64_t)shapes->count, &out->value);
    for (size_t i = 0; ok && i < shapes->count; i++) {
        swi_object made = {0}, filled = {0};
        swi_arguments shape = {.values = &shapes->items[i], .positional_count = 1};
        ok = swi_run_operation(e, call, swi_find_operation("empty", SWI_FUNCTION), SWI_FUNCTION,
                               &shape, &made);
        bounds[0] = out->value.items[i] = made.value;
        swi_arguments range = {.values = bounds, .positional_count = 3};
        ok = ok && swi_run_operation(e, call, swi_find_operation("uniform_", SWI_METHOD),
                                     SWI_METHOD, &range, &filled);
        swi_object_release(&filled);
    }
    if (!ok)
        swi_object_release(out);
    return ok;
}

const swi_builtin swi_builtins[] = {{"Parameter", run_parameter, 1, 1},
                                    {"Size", run_size, 1, 1},
                                    {"cuda.is_available", run_is_available, 0, 0},
                                    {"device", run_device, 1, 2},
                                    {"float", run_float, 1, 1},
                                    {"len", run_len, 1, 1},
                                    {"manual_seed", run_manual_seed, 1, 1},
                                    {"tuple", run_tuple, 1, 1},
                                    {"_per_dim", run_per_dim, 2, 2},
                                    {"_uniform_each", run_uniform_each, 2, 2},
                                    {0}};
