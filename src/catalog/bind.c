#include "catalog/bind.h"

#include <string.h>

const swi_operation *swi_find_operation(const char *name, unsigned access) {
    for (const swi_operation *operation = swi_operations; operation->name; operation++)
        if (operation->access & access && strcmp(operation->name, name) == 0)
            return operation;
    return NULL;
}

static bool reject(swi_mismatch *mismatch, swi_mismatch_kind kind, const swi_value *value) {
    mismatch->kind = kind;
    mismatch->value = value;
    return false;
}

static inline bool convert_integer(const swi_value *value, int64_t *integer,
                                   swi_mismatch *mismatch) {
    bool is_number = value->type == SWI_VALUE_NUMBER;
    if (is_number && value->number.kind == SW_NUMBER_INT) {
        *integer = value->number.integer;
        return true;
    }
    bool is_large = value->type == SWI_VALUE_HUGE_INTEGER ||
                    (is_number && value->number.kind == SW_NUMBER_UINT);
    return swi_value_integer(value, integer) ||
           reject(mismatch, is_large ? SWI_TOO_LARGE : SWI_WRONG_TYPE, value);
}

static inline bool convert_list(swi_arena *arena, const swi_value *items, size_t count,
                                sw_dims *list, swi_mismatch *mismatch) {
    int64_t *integers = swi_arena_take(arena, count, sizeof *integers);
    if (!integers)
        return reject(mismatch, SWI_NO_MEMORY, items);
    for (size_t i = 0; i < count; i++)
        if (!convert_integer(&items[i], &integers[i], mismatch))
            return false;
    *list = sw_dims_of(integers, count);
    return true;
}

static bool convert_real(const swi_value *value, double *real, swi_mismatch *mismatch) {
    sw_scalar number = value->number;
    if ((value->type != SWI_VALUE_HUGE_INTEGER && !swi_value_number(value, &number)) ||
        number.kind == SW_NUMBER_COMPLEX)
        return reject(mismatch, SWI_WRONG_TYPE, value);
    *real = number.kind == SW_NUMBER_FLOAT  ? number.parts[0]
            : number.kind == SW_NUMBER_UINT ? (double)number.natural
                                            : (double)number.integer;
    return true;
}

static bool convert_reals(swi_arena *arena, const swi_value *value, swi_reals *list,
                          swi_mismatch *mismatch) {
    mismatch->is_item = swi_is_sequence(value);
    size_t count = mismatch->is_item ? value->count : 1;
    const swi_value *items = mismatch->is_item ? value->items : value;
    double *reals = swi_arena_take(arena, count, sizeof *reals);
    if (!reals)
        return reject(mismatch, SWI_NO_MEMORY, value);
    for (size_t i = 0; i < count; i++)
        if (!convert_real(&items[i], &reals[i], mismatch))
            return false;
    *list = (swi_reals){reals, count};
    return true;
}

static bool convert_tensors(swi_arena *arena, const swi_value *list, sw_tensors *tensors,
                            swi_mismatch *mismatch) {
    if (!(mismatch->is_item = swi_is_sequence(list)))
        return reject(mismatch, SWI_WRONG_TYPE, list);
    const sw_tensor **items = swi_arena_take(arena, list->count, sizeof *items);
    if (!items)
        return reject(mismatch, SWI_NO_MEMORY, list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].type != SWI_VALUE_TENSOR)
            return reject(mismatch, SWI_WRONG_TYPE, &list->items[i]);
        items[i] = list->items[i].tensor;
    }
    *tensors = (sw_tensors){items, list->count};
    return true;
}

static bool convert_device(const swi_context *context, const swi_value *value, int64_t *device,
                           swi_mismatch *mismatch) {
    bool is_ordinal = value->type == SWI_VALUE_NUMBER && value->number.kind == SW_NUMBER_INT;
    if (value->type != SWI_VALUE_STRING)
        return reject(mismatch, is_ordinal ? SWI_UNSUPPORTED : SWI_WRONG_TYPE, value);
    bool is_meta = strcmp(value->string, "meta") == 0;
    *device = is_meta || context->layouts_only ? SW_META : SW_CPU;
    return is_meta || strcmp(value->string, "cpu") == 0 || strcmp(value->string, "cpu:0") == 0 ||
           reject(mismatch, SWI_UNSUPPORTED, value);
}

static bool convert_operand(swi_parameter_type type, const swi_value *value, sw_operand *operand,
                            swi_mismatch *mismatch) {
    if (type == SWI_TAKES_TENSOR_OPERAND && value->type != SWI_VALUE_TENSOR)
        return reject(mismatch, SWI_WRONG_TYPE, value);
    return swi_value_operand(value, operand) ||
           reject(mismatch, value->type == SWI_VALUE_HUGE_INTEGER ? SWI_TOO_LARGE : SWI_WRONG_TYPE,
                  value);
}

static bool is_bool(const swi_value *value) {
    return value->type == SWI_VALUE_NUMBER && value->number.kind == SW_NUMBER_BOOL;
}

/* For the parameters that take a value of one type as it is. */
static bool convert_plain(swi_parameter_type type, const swi_value *value, swi_argument *argument) {
    argument->value = value;
    switch (type) {
    case SWI_TAKES_BOOL:
    case SWI_TAKES_GRAD:
        argument->integer = value->number.integer;
        return is_bool(value);
    case SWI_TAKES_DTYPE:
        argument->integer = value->dtype;
        return value->type == SWI_VALUE_DTYPE;
    case SWI_TAKES_FORMAT:
        argument->integer = value->format;
        return value->type == SWI_VALUE_FORMAT;
    case SWI_TAKES_STRING:
    case SWI_TAKES_LAYOUT:
        return value->type == SWI_VALUE_STRING;
    case SWI_TAKES_STORAGE:
        return value->type == SWI_VALUE_STORAGE;
    case SWI_TAKES_GENERATOR:
        return value->type == SWI_VALUE_GENERATOR;
    default:
        return true;
    }
}

__attribute__((always_inline)) static inline bool
convert(const swi_context *context, const swi_parameter *parameter, const swi_value *value,
        swi_argument *argument, swi_mismatch *mismatch) {
    mismatch->parameter = parameter;
    mismatch->is_item = false;
    if (value->type == SWI_VALUE_NONE && parameter->fallback &&
        strcmp(parameter->fallback, "None") == 0)
        return true;
    argument->given = true;
    swi_parameter_type type = parameter->type;
    switch (type) {
    case SWI_TAKES_TENSOR:
        argument->tensor = value->tensor;
        return value->type == SWI_VALUE_TENSOR || reject(mismatch, SWI_WRONG_TYPE, value);
    case SWI_TAKES_TENSORS:
        return convert_tensors(context->arena, value, &argument->tensors, mismatch);
    case SWI_TAKES_INTEGER:
        return convert_integer(value, &argument->integer, mismatch);
    case SWI_TAKES_INTEGERS:
    case SWI_TAKES_SIZES:
    case SWI_TAKES_DIMS:
        if ((mismatch->is_item = swi_is_sequence(value)))
            return convert_list(context->arena, value->items, value->count, &argument->list,
                                mismatch);
        return type == SWI_TAKES_INTEGERS
                   ? reject(mismatch, SWI_WRONG_TYPE, value)
                   : convert_list(context->arena, value, 1, &argument->list, mismatch);
    case SWI_TAKES_NUMBER:
        return swi_value_number(value, &argument->number) ||
               reject(mismatch,
                      value->type == SWI_VALUE_HUGE_INTEGER ? SWI_TOO_LARGE : SWI_WRONG_TYPE,
                      value);
    case SWI_TAKES_REAL:
        return convert_real(value, &argument->real, mismatch);
    case SWI_TAKES_REALS:
        return convert_reals(context->arena, value, &argument->reals, mismatch);
    case SWI_TAKES_OPERAND:
    case SWI_TAKES_TENSOR_OPERAND:
        return convert_operand(type, value, &argument->operand, mismatch);
    case SWI_TAKES_DEVICE:
        return convert_device(context, value, &argument->integer, mismatch);
    default:
        if (!convert_plain(type, value, argument))
            return reject(mismatch, SWI_WRONG_TYPE, value);
        return !((type == SWI_TAKES_GRAD && argument->integer) ||
                 (type == SWI_TAKES_LAYOUT && strcmp(value->string, "torch.strided") != 0)) ||
               reject(mismatch, SWI_UNSUPPORTED, value);
    }
}

bool swi_is_named(const swi_parameter *parameter, const char *keyword) {
    static const char *const synonyms[][2] = {
        {"dim", "axis"}, {"keepdim", "keepdims"}, {"input", "x"}, {"input", "a"}, {"low", "from"}};
    for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
        if (strcmp(keyword, synonyms[i][1]) == 0 && strcmp(parameter->name, synonyms[i][0]) == 0)
            return true;
    return strcmp(parameter->name, keyword) == 0;
}

static bool bind_keywords(const swi_context *context, const swi_parameter *parameters,
                          const swi_arguments *given, swi_argument *bound, unsigned *filled,
                          swi_mismatch *mismatch) {
    for (size_t k = 0; k < given->keyword_count; k++) {
        const swi_value *value = &given->values[given->positional_count + k];
        int p = 0;
        mismatch->keyword = given->keywords[k];
        while (parameters[p].name && !swi_is_named(&parameters[p], mismatch->keyword))
            p++;
        mismatch->parameter = &parameters[p];
        if (!parameters[p].name || *filled >> p & 1)
            return reject(mismatch, parameters[p].name ? SWI_GIVEN_TWICE : SWI_UNKNOWN_KEYWORD,
                          value);
        *filled |= 1U << p;
        if (!convert(context, &parameters[p], value, &bound[p], mismatch))
            return false;
    }
    return true;
}

static bool bind(const swi_context *context, const swi_parameter *parameters,
                 const swi_arguments *given, swi_argument *bound, swi_mismatch *mismatch) {
    unsigned required = 0, filled = 0;
    for (int p = 0; parameters[p].name; p++) {
        bound[p].given = false;
        bound[p].list = sw_dims_of(NULL, 0);
        bound[p].integer = parameters[p].initial.integer;
        required |= (unsigned)!parameters[p].fallback << p;
    }
    for (size_t i = 0; i < given->positional_count; i++) {
        const swi_parameter *parameter = mismatch->parameter = &parameters[i];
        swi_value rest = {SWI_VALUE_TUPLE, .items = (swi_value *)&given->values[i],
                          .count = given->positional_count - i};
        if (!parameter->name || parameter->keyword_only)
            return reject(mismatch, SWI_TOO_MANY, rest.items);
        filled |= 1U << i;
        bool takes_rest = parameter->type == SWI_TAKES_SIZES && rest.count > 1;
        if (!convert(context, parameter, takes_rest ? &rest : rest.items, &bound[i], mismatch))
            return false;
        if (takes_rest)
            break;
    }
    if (given->keyword_count &&
        !bind_keywords(context, parameters, given, bound, &filled, mismatch))
        return false;
    if (!(required & ~filled))
        return true;
    mismatch->parameter = &parameters[__builtin_ctz(required & ~filled)];
    return reject(mismatch, SWI_MISSING, NULL);
}

static void run_bound(const swi_context *context, const swi_operation *operation,
                      const swi_argument *bound, swi_result *result) {
    result->type = operation->result_type;
    result->error = NULL;
    result->is_misuse = result->is_detached = result->is_out = false;
    result->tensor = NULL;
    operation->run(context, bound, result);
    if (result->type == SWI_GIVES_TENSOR && !result->error && sw_failed(result->tensor)) {
        result->error = sw_error_retain(sw_tensor_error(result->tensor));
        sw_release(result->tensor);
    }
}

/* Of several signatures that do not suit, the one that got furthest is probably the one meant. */
static ptrdiff_t progress(const swi_mismatch *mismatch) {
    ptrdiff_t reached = mismatch->parameter - mismatch->operation->parameters;
    if (mismatch->kind == SWI_WRONG_TYPE && mismatch->keyword)
        reached += SWI_MAX_PARAMETERS; /* it knows a keyword that the others may not */
    return 4 * reached + (mismatch->kind == SWI_WRONG_TYPE ? mismatch->is_item : 2) +
           (mismatch->kind > SWI_WRONG_TYPE ? 12 * SWI_MAX_PARAMETERS : 0);
}

void swi_run_property(const swi_context *context, const swi_operation *property, sw_tensor *tensor,
                      swi_result *result) {
    run_bound(context, property, &(swi_argument){true, .tensor = tensor}, result);
}

void swi_run(const swi_context *context, const swi_operation *operation, unsigned access,
             const swi_arguments *arguments, swi_result *result) {
    swi_argument bound[SWI_MAX_PARAMETERS];
    swi_mismatch closest = {.kind = SWI_TOO_MANY}, mismatch = {0};
    for (const swi_operation *candidate = operation;
         closest.kind <= SWI_WRONG_TYPE && (candidate == operation || candidate->is_overload);
         candidate++) {
        if (!(candidate->access & access))
            continue;
        mismatch.operation = candidate;
        mismatch.keyword = NULL;
        if (bind(context, candidate->parameters, arguments, bound, &mismatch)) {
            run_bound(context, candidate, bound, result);
            return;
        }
        if (!closest.operation || progress(&mismatch) > progress(&closest))
            closest = mismatch;
    }
    result->error = swi_explain_mismatch(context, operation, access, &closest);
    result->is_misuse = closest.kind <= SWI_WRONG_TYPE;
}
