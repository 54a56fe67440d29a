/* Expands the .def files, once into functions and once into the table.
 *
 * An entry is
 *     OP(name, how it is reached, what it gives, a statement that sets `out`, summary, parameters)
 * and OR(name, number, ...) is a further signature of the same name. NN(name, ...) lists a function
 * of nn.functional whose name another file has taken. */
#include "base/checked.h"
#include "catalog/adapters.h"
#include "catalog/arrangement.h"
#include "catalog/bind.h"
#include "catalog/data.h"
#include "catalog/elementwise.h"
#include "catalog/layers.h"
#include "catalog/reductions.h"
#include "catalog/spatial.h"

#define OP(name, ...) ENTRY(#name, run_##name, false, __VA_ARGS__)
#define OR(name, number, ...) ENTRY(#name, run_##name##_##number, true, __VA_ARGS__)
#define NN(name, ...) ENTRY(#name, run_nn_##name, false, SWI_FUNCTIONAL, __VA_ARGS__)

#define METHOD SWI_METHOD
#define FUNCTION SWI_FUNCTION
#define PROPERTY SWI_PROPERTY
#define FUNCTIONAL SWI_FUNCTIONAL
#define BOTH (SWI_METHOD | SWI_FUNCTION)

/* Parameters. */
#define PARAMETER(name, type, fallback, initial, keyword_only)                                     \
    { #name, SWI_TAKES_##type, fallback, {initial }, keyword_only }
#define REQUIRED(name, type) PARAMETER(name, type, NULL, 0, false)
#define OPTIONAL(name, type) PARAMETER(name, type, "None", 0, false)
#define KEYWORD(name, type) PARAMETER(name, type, "None", 0, true)
#define TENSOR(name) REQUIRED(name, TENSOR)
#define TENSORS(name) REQUIRED(name, TENSORS)
#define INPUT TENSOR(input)
#define INTEGER(name) REQUIRED(name, INTEGER)
#define INTEGER_OR(name, value) PARAMETER(name, INTEGER, #value, value, false)
#define OPTIONAL_INTEGER(name) PARAMETER(name, INTEGER, "None", SW_OMITTED, false)
#define INTEGERS(name) REQUIRED(name, INTEGERS)
#define SIZES(name) REQUIRED(name, SIZES)
#define DIMS(name) REQUIRED(name, DIMS)
#define DIMS_OR(name, value) PARAMETER(name, DIMS, #value, value, false) /* read with EACH */
#define REAL(name) REQUIRED(name, REAL)
#define REAL_OR(name, value) PARAMETER(name, REAL, #value, .real = (value), false)
#define STRING_OR(name, value)                                                                     \
    PARAMETER(name, STRING, #value, 0, false) /* read with swi_choose                              \
                                               */
#define NUMBER(name) REQUIRED(name, NUMBER)
#define OPERAND(name) REQUIRED(name, OPERAND)
#define TENSOR_OPERAND(name) REQUIRED(name, TENSOR_OPERAND)
#define OUT KEYWORD(out, TENSOR)
#define STRING(name) REQUIRED(name, STRING)
#define DTYPE(name) REQUIRED(name, DTYPE)
#define STORAGE(name) REQUIRED(name, STORAGE)
#define DATA(name) REQUIRED(name, DATA)
#define FLAG(name) PARAMETER(name, BOOL, "False", 0, false)
#define TRUE_UNLESS(name) PARAMETER(name, BOOL, "True", 1, false)
#define PRESERVING PARAMETER(memory_format, FORMAT, "None", SW_PRESERVE_FORMAT, true)
#define ROW_MAJOR PARAMETER(memory_format, FORMAT, "None", SW_CONTIGUOUS_FORMAT, true)
#define FACTORY                                                                                    \
    KEYWORD(dtype, DTYPE), KEYWORD(device, DEVICE), KEYWORD(layout, LAYOUT),                       \
        PARAMETER(requires_grad, GRAD, "False", 0, true),                                          \
        PARAMETER(pin_memory, BOOL, "False", 0, true)

/* Arguments, by their parameter's number. */
#define T(n) a[n].tensor
#define MAYBE(n) (a[n].given ? T(n) : NULL) /* an optional tensor */
#define I(n) a[n].integer
#define L(n) a[n].list
#define EACH(n) (a[n].given ? L(n) : sw_dims_of(&I(n), 1))
#define R(n) a[n].real
#define N(n) a[n].number
#define V(n) a[n].value
#define D(n) ((sw_dtype)I(n))
#define F(n) ((sw_memory_format)I(n))
#define G(n) (a[n].given ? V(n)->generator : NULL)
#define DTYPE_OF(n) sw_tensor_dtype(T(n))
#define DEVICE_OF(n) sw_tensor_device(T(n))
#define DTYPE_OR(n, fallback) (a[n].given ? D(n) : (fallback))
#define DEVICE_OR(n, fallback) (a[n].given ? (sw_device)I(n) : (fallback))
#define DEFAULT_DEVICE swi_default_device(context)
/* The dtype and the device of a FACTORY that starts at parameter n. */
#define MADE(n, dtype) DTYPE_OR(n, dtype), DEVICE_OR((n) + 1, DEFAULT_DEVICE)
#define LIKE(n) DTYPE_OR(n, DTYPE_OF(0)), DEVICE_OR((n) + 1, DEVICE_OF(0))

#define DETACHED(result) (out->is_detached = true, out->tensor = (result))

/* The site, and the site of a call that runs as another but is reported under its own name. */
#define SITE (&context->site)
#define AS(code)                                                                                   \
    (&(const sw_site){SITE->file, SITE->line, code, SITE->source, SITE->source_type, SITE->module, \
                      SITE->is_indirect})

#define ENTRY(name, function, is_overload, access, result, statement, ...)                         \
    static void function(const swi_context *context, const swi_argument *a, swi_result *out) {     \
        (void)context, (void)a;                                                                    \
        statement;                                                                                 \
    }
#include "catalog/all.def"
#undef ENTRY

#define ENTRY(name, function, is_overload, access, result, statement, summary, ...)                \
    {name,                                                                                         \
     is_overload,                                                                                  \
     access,                                                                                       \
     SWI_GIVES_##result,                                                                           \
     function,                                                                                     \
     summary,                                                                                      \
     (const swi_parameter[]){__VA_ARGS__, {0}}},
const swi_operation swi_operations[] = {
#include "catalog/all.def" /* NOLINT(readability-duplicate-include) */
    {0}};
