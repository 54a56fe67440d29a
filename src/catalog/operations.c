/* Expands the .def files into one function for each signature, and into the table of them all.
 *
 * An entry is
 *     OP(name, how it is reached, what it gives, expression, summary, parameters...)
 * OR(name, number, ...) is a further signature of the same name. NN(name, ...) lists a function of
 * nn.functional whose name another file has taken.
 *
 * In the expression, each parameter is a C variable of its own name and type. The expression's
 * value is the result. If that value is an sw_error *, the expression writes any result through
 * `result`. The header beside a .def file holds the adapters that its entries call. */
#include "catalog/arrangement.h"
#include "catalog/creation.h"
#include "catalog/elementwise.h"
#include "catalog/layers.h"
#include "catalog/queries.h"
#include "catalog/reductions.h"
#include "catalog/spatial.h"
#include "catalog/views.h"

#define OP(name, ...) ENTRY(#name, run_##name, false, __VA_ARGS__)
#define OR(name, number, ...) ENTRY(#name, run_##name##_##number, true, __VA_ARGS__)
#define NN(name, ...) ENTRY(#name, run_nn_##name, false, SWI_FUNCTIONAL, __VA_ARGS__)

#define METHOD SWI_METHOD
#define FUNCTION SWI_FUNCTION
#define PROPERTY SWI_PROPERTY
#define FUNCTIONAL SWI_FUNCTIONAL
#define BOTH (SWI_METHOD | SWI_FUNCTION)

/* ---- Parameters ---- */

/* Each is a PARAMETER(name, type, the default as Python code, how it is passed, the default). An
 * OPTIONAL or a KEYWORD that is left out, or is None, is zero, NULL or empty. */
#define EITHER_STYLE false
#define BY_KEYWORD true
#define REQUIRED(name, type) PARAMETER(name, type, NULL, EITHER_STYLE, 0)
#define OPTIONAL(name, type) PARAMETER(name, type, "None", EITHER_STYLE, 0)
#define KEYWORD(name, type) PARAMETER(name, type, "None", BY_KEYWORD, 0)
#define DEFAULT(name, type, value) PARAMETER(name, type, #value, EITHER_STYLE, AS_##type(value))
#define KEYWORD_DEFAULT(name, type, value)                                                         \
    PARAMETER(name, type, #value, BY_KEYWORD, AS_##type(value))

#define AS_INTEGER(value) .integer = (value)
#define AS_REAL(value) .real = (value)
#define AS_STRING(value) .string = (value)
#define AS_DIMS(value) .list = {(const int64_t[]){value}, 1}

#define TENSOR(name) REQUIRED(name, TENSOR)
#define TENSORS(name) REQUIRED(name, TENSORS)
#define INPUT TENSOR(input)
#define INTEGER(name) REQUIRED(name, INTEGER)
#define INTEGER_OR(name, value) DEFAULT(name, INTEGER, value)
#define OPTIONAL_INTEGER(name) PARAMETER(name, INTEGER, "None", EITHER_STYLE, SW_OMITTED)
#define INTEGERS(name) REQUIRED(name, INTEGERS)
#define SIZES(name) REQUIRED(name, SIZES)
#define DIMS(name) REQUIRED(name, DIMS)
#define DIMS_OR(name, value) DEFAULT(name, DIMS, value)
#define REAL(name) REQUIRED(name, REAL)
#define REAL_OR(name, value) DEFAULT(name, REAL, value)
#define STRING(name) REQUIRED(name, STRING)
#define STRING_OR(name, value) DEFAULT(name, STRING, value)
#define NUMBER(name) REQUIRED(name, NUMBER)
#define OPERAND(name) REQUIRED(name, OPERAND)
#define TENSOR_OPERAND(name) REQUIRED(name, TENSOR_OPERAND)
#define DTYPE(name) REQUIRED(name, DTYPE)
#define STORAGE(name) REQUIRED(name, STORAGE)
#define DATA(name) REQUIRED(name, DATA)
#define FLAG(name) PARAMETER(name, BOOL, "False", EITHER_STYLE, false)
#define KEYWORD_FLAG(name) PARAMETER(name, BOOL, "False", BY_KEYWORD, false)
#define TRUE_UNLESS(name) PARAMETER(name, BOOL, "True", EITHER_STYLE, true)
#define PRESERVING PARAMETER(memory_format, FORMAT, "None", BY_KEYWORD, SW_PRESERVE_FORMAT)
#define ROW_MAJOR PARAMETER(memory_format, FORMAT, "None", BY_KEYWORD, SW_CONTIGUOUS_FORMAT)
#define FACTORY                                                                                    \
    KEYWORD(dtype, DTYPE), KEYWORD(device, DEVICE), KEYWORD(layout, LAYOUT),                       \
        PARAMETER(requires_grad, GRAD, "False", BY_KEYWORD, false), KEYWORD_FLAG(pin_memory)

/* ---- Words for the expressions ---- */

/* Whether the caller gave an argument, a pointer to it or NULL, and its value or another. */
#define GIVEN(name) name##_is_given
#define MAYBE(name) (GIVEN(name) ? &(name) : NULL)
#define OR_ELSE(name, fallback) (GIVEN(name) ? (name) : (fallback))

#define DTYPE_OF(tensor) sw_tensor_dtype(tensor)
#define DEVICE_OF(tensor) sw_tensor_device(tensor)
#define DEFAULT_DEVICE swi_default_device(context)

/* The dtype and the device that a FACTORY asks for. */
#define MADE(usual_dtype) OR_ELSE(dtype, usual_dtype), OR_ELSE(device, DEFAULT_DEVICE)
#define LIKE(model) OR_ELSE(dtype, DTYPE_OF(model)), OR_ELSE(device, DEVICE_OF(model))

/* Calls sw_NAME on the input, or sw_NAME_as if a dtype is given. */
#define IN_DTYPE(name, ...)                                                                        \
    (GIVEN(dtype) ? sw_##name##_as_at(SITE, input, __VA_ARGS__, dtype)                             \
                  : sw_##name##_at(SITE, input, __VA_ARGS__))

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* The site, and the site of a call that runs as another but is reported under its own name. */
#define SITE (&context->site)
#define AS(spelling) respell(&(sw_site){0}, SITE, spelling)

static inline const sw_site *respell(sw_site *copy, const sw_site *site, const char *spelling) {
    *copy = *site;
    copy->spelling = spelling;
    return copy;
}

/* ---- The first reading: a function for each signature ---- */

#define READ_TENSOR(name) sw_tensor *name = argument->tensor
#define READ_TENSORS(name) sw_tensors name = argument->tensors
#define READ_INTEGER(name) int64_t name = argument->integer
#define READ_INTEGERS(name) sw_dims name = argument->list
#define READ_SIZES READ_INTEGERS
#define READ_DIMS READ_INTEGERS
#define READ_NUMBER(name) sw_scalar name = argument->number
#define READ_REAL(name) double name = argument->real
#define READ_REALS(name) swi_reals name = argument->reals
#define READ_OPERAND(name) sw_operand name = argument->operand
#define READ_TENSOR_OPERAND READ_OPERAND
#define READ_BOOL(name) bool name = argument->integer
#define READ_STRING(name) const char *name = argument->string
#define READ_DTYPE(name) sw_dtype name = (sw_dtype)argument->integer
#define READ_DEVICE(name) sw_device name = (sw_device)argument->integer
#define READ_FORMAT(name) sw_memory_format name = (sw_memory_format)argument->integer
#define READ_GENERATOR(name) sw_generator *name = argument->generator
#define READ_DATA(name) const swi_value *name = argument->value
#define READ_STORAGE READ_DATA
#define READ_GRAD READ_BOOL
#define READ_LAYOUT READ_STRING

/* Each stores an expression's value as the result of that type. */
static void give_error(swi_result *result, sw_error *error) {
    result->error = error;
}

static void give_TENSOR(swi_result *result, sw_tensor *tensor) {
    result->tensor = tensor;
}

static void give_INTEGER(swi_result *result, int64_t integer) {
    result->integer = integer;
}

static void give_BOOL(swi_result *result, bool truth) {
    result->truth = truth;
}

static void give_DTYPE(swi_result *result, sw_dtype dtype) {
    result->dtype = dtype;
}

static void give_SIZE(swi_result *result, sw_dims list) {
    result->list = list;
}

static void give_TUPLE(swi_result *result, sw_recurrent_result states) {
    result->tuple[0] = states.output;
    result->tuple[1] = states.hidden;
    result->tuple[2] = states.cell;
}

static void give_PAIR(swi_result *result, sw_pair pair) {
    result->tuple[0] = pair.values;
    result->tuple[1] = pair.indices;
    result->tuple[2] = NULL;
}

#define give_DEVICE give_INTEGER
#define give_INTEGERS give_SIZE
#define give_SELF give_error
#define give_PIECES give_error
#define give_NUMBER give_error

/* A parameter declares its variables, and steps to the next argument. It begins and ends with an
 * expression, so that the commas between an entry's parameters become comma operators. */
#define PARAMETER(name, type, ...)                                                                 \
    (void)0;                                                                                       \
    READ_##type(name);                                                                             \
    bool name##_is_given = argument->given;                                                        \
    (void)(name), (void)name##_is_given, (void)argument++
#define ENTRY(name, function, is_overload, access, gives, expression, summary, ...)                \
    static void function(const swi_context *context, const swi_argument *argument,                 \
                         swi_result *result) {                                                     \
        (void)context, __VA_ARGS__;                                                                \
        _Generic((expression), sw_error *                                                          \
                 : give_error, default                                                             \
                 : give_##gives)(result, expression);                                              \
    }
#include "catalog/all.def"
#undef ENTRY
#undef PARAMETER

/* NOLINTBEGIN(readability-duplicate-include) */

/* ---- The second reading: the parameters of each signature ---- */

#define PARAMETER(word, takes, code, is_keyword, ...)                                              \
    {                                                                                              \
        .name = #word, .type = SWI_TAKES_##takes, .fallback = code, .keyword_only = is_keyword,    \
        .initial = {                                                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define ENTRY(name, function, is_overload, access, gives, expression, summary, ...)                \
    static const swi_parameter function##_parameters[] = {__VA_ARGS__, {0}};                       \
    _Static_assert(SWI_COUNT(function##_parameters) <= SWI_MAX_PARAMETERS + 1,                     \
                   name " has more than SWI_MAX_PARAMETERS parameters");
#include "catalog/all.def"
#undef ENTRY

/* ---- The third reading: the table ---- */

#define ENTRY(word, function, overloads, ways, gives, expression, sentence, ...)                   \
    {.name = word,                                                                                 \
     .family = FAMILY,                                                                             \
     .is_overload = overloads,                                                                     \
     .access = ways,                                                                               \
     .result_type = SWI_GIVES_##gives,                                                             \
     .run = function,                                                                              \
     .summary = sentence,                                                                          \
     .parameters = function##_parameters},
const swi_operation swi_operations[] = {
#include "catalog/all.def"
    {0}};
#undef ENTRY

/* ---- The fourth reading: a count of the entry points, in which overloads count too ---- */

#define ONE_IF(access, way) ((access) & (way) ? 1 : 0)
#define ENTRY(name, function, is_overload, access, ...)                                            \
    ONE_IF(access, SWI_METHOD) + ONE_IF(access, SWI_FUNCTION) + ONE_IF(access, SWI_FUNCTIONAL) +
enum {
    ENTRY_POINTS =
#include "catalog/all.def"
        0
};
_Static_assert((int)ENTRY_POINTS <= (int)SWI_MAX_ENTRY_POINTS,
               "raise SWI_MAX_ENTRY_POINTS, and define as many in python/extension/dispatch.c");

/* NOLINTEND(readability-duplicate-include) */
