#include "catalog/bind.h"

#include <string.h>

#include "base/checked.h"

const swi_operation *swi_find_operation(const char *name, unsigned access) {
    for (const swi_operation *operation = swi_operations; operation->name; operation++)
        if (operation->access & access && strcmp(operation->name, name) == 0)
            return operation;
    return NULL;
}

static bool refuse(swi_argument_refusal *refusal, swi_argument_refusal_kind kind,
                   const swi_value *value) {
    refusal->kind = kind;
    refusal->value = value;
    return false;
}

static inline bool convert_integer(const swi_value *value, int64_t *integer,
                                   swi_argument_refusal *refusal) {
    if (swi_is_number_of(value, SW_NUMBER_INT)) {
        *integer = value->number.integer;
        return true;
    }
    return swi_value_integer(value, integer) ||
           refuse(refusal, swi_is_large_integer(value) ? SWI_TOO_LARGE : SWI_WRONG_TYPE, value);
}

static inline bool convert_list(swi_arena *arena, const swi_value *items, size_t count,
                                sw_dims *list, swi_argument_refusal *refusal) {
    int64_t *integers = swi_arena_take(arena, count, sizeof *integers);
    if (!integers)
        return refuse(refusal, SWI_NO_MEMORY, items);
    for (size_t i = 0; i < count; i++)
        if (!convert_integer(&items[i], &integers[i], refusal))
            return false;
    *list = sw_dims_of(integers, count);
    return true;
}

static bool convert_real(const swi_value *value, double *real, swi_argument_refusal *refusal) {
    sw_scalar number = value->number;
    if ((value->type != SWI_VALUE_HUGE_INTEGER && !swi_value_number(value, &number)) ||
        number.kind == SW_NUMBER_COMPLEX)
        return refuse(refusal, SWI_WRONG_TYPE, value);
    *real = swi_scalar_real(number);
    return true;
}

static bool convert_reals(swi_arena *arena, const swi_value *value, swi_reals *list,
                          swi_argument_refusal *refusal) {
    refusal->is_item = swi_is_sequence(value);
    size_t count = refusal->is_item ? value->count : 1;
    const swi_value *items = refusal->is_item ? value->items : value;
    double *reals = swi_arena_take(arena, count, sizeof *reals);
    if (!reals)
        return refuse(refusal, SWI_NO_MEMORY, value);
    for (size_t i = 0; i < count; i++)
        if (!convert_real(&items[i], &reals[i], refusal))
            return false;
    *list = (swi_reals){reals, count};
    return true;
}

static bool convert_tensors(swi_arena *arena, const swi_value *list, sw_tensors *tensors,
                            swi_argument_refusal *refusal) {
    refusal->is_item = swi_is_sequence(list);
    if (!refusal->is_item)
        return refuse(refusal, SWI_WRONG_TYPE, list);
    const sw_tensor **items = swi_arena_take(arena, list->count, sizeof *items);
    if (!items)
        return refuse(refusal, SWI_NO_MEMORY, list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].type != SWI_VALUE_TENSOR)
            return refuse(refusal, SWI_WRONG_TYPE, &list->items[i]);
        items[i] = list->items[i].tensor;
    }
    *tensors = (sw_tensors){items, list->count};
    return true;
}

static bool convert_device(const swi_context *context, const swi_value *value, int64_t *device,
                           swi_argument_refusal *refusal) {
    bool is_ordinal = swi_is_number_of(value, SW_NUMBER_INT);
    if (value->type != SWI_VALUE_STRING)
        return refuse(refusal, is_ordinal ? SWI_UNSUPPORTED : SWI_WRONG_TYPE, value);
    bool is_meta = strcmp(value->string, "meta") == 0;
    *device = is_meta || context->layouts_only ? SW_META : SW_CPU;
    return is_meta || strcmp(value->string, "cpu") == 0 || strcmp(value->string, "cpu:0") == 0 ||
           refuse(refusal, SWI_UNSUPPORTED, value);
}

static bool convert_operand(swi_parameter_type type, const swi_value *value, sw_operand *operand,
                            swi_argument_refusal *refusal) {
    if (type == SWI_TAKES_TENSOR_OPERAND && value->type != SWI_VALUE_TENSOR)
        return refuse(refusal, SWI_WRONG_TYPE, value);
    return swi_value_operand(value, operand) ||
           refuse(refusal, value->type == SWI_VALUE_HUGE_INTEGER ? SWI_TOO_LARGE : SWI_WRONG_TYPE,
                  value);
}

/* Converts for the parameters that take one type of value, as it is. */
static bool convert_plain(swi_parameter_type type, const swi_value *value, swi_argument *argument) {
    switch (type) {
    case SWI_TAKES_BOOL:
    case SWI_TAKES_GRAD:
        argument->integer = value->number.integer;
        return swi_is_number_of(value, SW_NUMBER_BOOL);
    case SWI_TAKES_DTYPE:
        argument->integer = value->dtype;
        return value->type == SWI_VALUE_DTYPE;
    case SWI_TAKES_FORMAT:
        argument->integer = value->format;
        return value->type == SWI_VALUE_FORMAT;
    case SWI_TAKES_STRING:
    case SWI_TAKES_LAYOUT:
        argument->string = value->string;
        return value->type == SWI_VALUE_STRING;
    case SWI_TAKES_GENERATOR:
        argument->generator = value->generator;
        return value->type == SWI_VALUE_GENERATOR;
    default:
        argument->value = value;
        return type == SWI_TAKES_DATA || value->type == SWI_VALUE_STORAGE;
    }
}

__attribute__((always_inline)) static inline bool
convert(const swi_context *context, const swi_parameter *parameter, const swi_value *value,
        swi_argument *argument, swi_argument_refusal *refusal) {
    refusal->parameter = parameter;
    refusal->is_item = false;
    if (value->type == SWI_VALUE_NONE && parameter->fallback &&
        strcmp(parameter->fallback, "None") == 0)
        return true;
    argument->given = true;
    swi_parameter_type type = parameter->type;
    switch (type) {
    case SWI_TAKES_TENSOR:
        argument->tensor = value->tensor;
        return value->type == SWI_VALUE_TENSOR || refuse(refusal, SWI_WRONG_TYPE, value);
    case SWI_TAKES_TENSORS:
        return convert_tensors(context->arena, value, &argument->tensors, refusal);
    case SWI_TAKES_INTEGER:
        return convert_integer(value, &argument->integer, refusal);
    case SWI_TAKES_INTEGERS:
    case SWI_TAKES_SIZES:
    case SWI_TAKES_DIMS:
        refusal->is_item = swi_is_sequence(value);
        if (refusal->is_item)
            return convert_list(context->arena, value->items, value->count, &argument->list,
                                refusal);
        return type == SWI_TAKES_INTEGERS
                   ? refuse(refusal, SWI_WRONG_TYPE, value)
                   : convert_list(context->arena, value, 1, &argument->list, refusal);
    case SWI_TAKES_NUMBER:
        return swi_value_number(value, &argument->number) ||
               refuse(refusal,
                      value->type == SWI_VALUE_HUGE_INTEGER ? SWI_TOO_LARGE : SWI_WRONG_TYPE,
                      value);
    case SWI_TAKES_REAL:
        return convert_real(value, &argument->real, refusal);
    case SWI_TAKES_REALS:
        return convert_reals(context->arena, value, &argument->reals, refusal);
    case SWI_TAKES_OPERAND:
    case SWI_TAKES_TENSOR_OPERAND:
        return convert_operand(type, value, &argument->operand, refusal);
    case SWI_TAKES_DEVICE:
        return convert_device(context, value, &argument->integer, refusal);
    default:
        if (!convert_plain(type, value, argument))
            return refuse(refusal, SWI_WRONG_TYPE, value);
        if ((type == SWI_TAKES_GRAD && argument->integer) ||
            (type == SWI_TAKES_LAYOUT && strcmp(value->string, "torch.strided") != 0))
            return refuse(refusal, SWI_UNSUPPORTED, value);
        return true;
    }
}

/* Most names differ in their first letter, and testing that saves the call. */
static inline bool is_same(const char *a, const char *b) {
    return *a == *b && strcmp(a, b) == 0;
}

bool swi_is_named(const swi_parameter *parameter, const char *keyword) {
    static const char *const synonyms[][2] = {
        {"dim", "axis"}, {"keepdim", "keepdims"}, {"input", "x"}, {"input", "a"}, {"low", "from"}};
    for (size_t i = 0; i < SWI_COUNT(synonyms); i++)
        if (is_same(keyword, synonyms[i][1]) && is_same(parameter->name, synonyms[i][0]))
            return true;
    return is_same(parameter->name, keyword);
}

static bool bind_keywords(const swi_context *context, const swi_parameter *parameters,
                          const swi_arguments *given, swi_argument *bound, unsigned *filled,
                          swi_argument_refusal *refusal) {
    for (size_t k = 0; k < given->keyword_count; k++) {
        const swi_value *value = &given->values[given->positional_count + k];
        int p = 0;
        refusal->keyword = given->keywords[k];
        while (parameters[p].name && !swi_is_named(&parameters[p], refusal->keyword))
            p++;
        refusal->parameter = &parameters[p];
        if (!parameters[p].name || *filled & (1U << p))
            return refuse(refusal, parameters[p].name ? SWI_GIVEN_TWICE : SWI_UNKNOWN_KEYWORD,
                          value);
        *filled |= 1U << p;
        if (!convert(context, &parameters[p], value, &bound[p], refusal))
            return false;
    }
    return true;
}

/* Converts the arguments into `bound`, one for each parameter, or says why they are refused. The
 * masks `required` and `filled` have a bit for each parameter. */
static bool bind(const swi_context *context, const swi_parameter *parameters,
                 const swi_arguments *given, swi_argument *bound, swi_argument_refusal *refusal) {
    unsigned required = 0, filled = 0;
    for (int p = 0; parameters[p].name; p++) {
        bound[p].given = false;
        bound[p].initial = parameters[p].initial;
        if (!parameters[p].fallback)
            required |= 1U << p;
    }
    for (size_t i = 0; i < given->positional_count; i++) {
        const swi_parameter *parameter = refusal->parameter = &parameters[i];
        const swi_value *value = &given->values[i];
        if (!parameter->name || parameter->keyword_only)
            return refuse(refusal, SWI_TOO_MANY, value);
        filled |= 1U << i;
        size_t rest = given->positional_count - i;
        if (parameter->type == SWI_TAKES_SIZES && rest > 1) {
            bound[i].given = refusal->is_item = true;
            if (!convert_list(context->arena, value, rest, &bound[i].list, refusal))
                return false;
            break;
        }
        if (!convert(context, parameter, value, &bound[i], refusal))
            return false;
    }
    if (given->keyword_count && !bind_keywords(context, parameters, given, bound, &filled, refusal))
        return false;
    if (!(required & ~filled))
        return true;
    refusal->parameter = &parameters[__builtin_ctz(required & ~filled)];
    return refuse(refusal, SWI_MISSING, NULL);
}

static void run_bound(const swi_context *context, const swi_operation *operation,
                      const swi_argument *bound, swi_result *result) {
    result->type = operation->result_type;
    result->error = NULL;
    result->is_misuse = false;
    result->tensor = NULL;
    operation->run(context, bound, result);
    /* A lone tensor is also the first of `tuple`. If the first has failed, the call has. */
    if (result->type > SWI_GIVES_TUPLE || result->error || !sw_failed(result->tensor))
        return;
    result->error = sw_error_retain(sw_tensor_error(result->tensor));
    size_t count = result->type == SWI_GIVES_TENSOR ? 1 : swi_tuple_count(result);
    for (size_t i = 0; i < count; i++)
        sw_release(result->tuple[i]);
}

/* Scores how far a signature got before it refused the arguments, since the one that got furthest
 * is probably the one meant. The parameter that was reached counts most. At the same parameter, a
 * value of the wrong type scores least, and a sequence with a wrong item a little more. */
static ptrdiff_t progress(const swi_argument_refusal *refusal) {
    enum {
        WRONG_VALUE,
        WRONG_ITEM,
        OTHER_REFUSAL,
        GRADES
    };
    ptrdiff_t reached = refusal->parameter - refusal->operation->parameters;
    if (refusal->kind != SWI_WRONG_TYPE)
        return GRADES * reached + OTHER_REFUSAL;
    if (refusal->keyword)
        reached += SWI_MAX_PARAMETERS; /* This signature knows a keyword that others may not. */
    return GRADES * reached + (refusal->is_item ? WRONG_ITEM : WRONG_VALUE);
}

void swi_run_property(const swi_context *context, const swi_operation *property, sw_tensor *tensor,
                      swi_result *result) {
    run_bound(context, property, &(swi_argument){.given = true, .tensor = tensor}, result);
}

void swi_run(const swi_context *context, const swi_operation *operation, unsigned access,
             const swi_arguments *arguments, swi_result *result) {
    swi_argument bound[SWI_MAX_PARAMETERS];
    swi_argument_refusal closest = {0}, refusal = {0};
    for (const swi_operation *candidate = operation;
         candidate == operation || candidate->is_overload; candidate++) {
        if (!(candidate->access & access))
            continue;
        refusal.operation = candidate;
        refusal.keyword = NULL;
        if (bind(context, candidate->parameters, arguments, bound, &refusal)) {
            run_bound(context, candidate, bound, result);
            return;
        }
        if (!closest.operation || !swi_is_misuse(&refusal) ||
            progress(&refusal) > progress(&closest))
            closest = refusal;
        if (!swi_is_misuse(&refusal))
            break;
    }
    result->error = swi_explain_arguments(context, operation, access, &closest);
    result->is_misuse = swi_is_misuse(&closest);
}
