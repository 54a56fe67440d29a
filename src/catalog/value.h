/* Python's values as C data. The command line parses them, and the Python package converts them. */
#ifndef SWI_CATALOG_VALUE_H
#define SWI_CATALOG_VALUE_H

#include <stridewise.h>

#include "base/dtype.h"

typedef enum swi_value_type {
    SWI_VALUE_NONE,
    SWI_VALUE_NUMBER,
    SWI_VALUE_HUGE_INTEGER, /* past 64 bits; `number` is the nearest float */
    SWI_VALUE_STRING,       /* devices and torch.strided are strings too */
    SWI_VALUE_DTYPE,
    SWI_VALUE_FORMAT,
    SWI_VALUE_TENSOR,
    SWI_VALUE_STORAGE,
    SWI_VALUE_GENERATOR,
    SWI_VALUE_LIST,
    SWI_VALUE_TUPLE,
    SWI_VALUE_SLICE, /* `items` are its start, stop and step */
    SWI_VALUE_ELLIPSIS,
    SWI_VALUE_OTHER /* `string` names its type */
} swi_value_type;

/* Whatever a value points to is borrowed. An integer is SW_NUMBER_UINT only from 2^63 on. */
typedef struct swi_value {
    swi_value_type type;
    bool is_typed;     /* it came as a NumPy scalar or array, or as a TypedStorage */
    bool is_copy;      /* the tensor is a read-only copy of an array that it could not share */
    uint8_t own_dtype; /* the sw_dtype of a NumPy scalar or a TypedStorage */
    union {
        sw_scalar number;
        const char *string;
        sw_dtype dtype;
        sw_memory_format format;
        sw_tensor *tensor;
        const sw_storage *storage;
        sw_generator *generator;
        struct {
            struct swi_value *items;
            size_t count;
        };
    };
} swi_value;

static inline swi_value swi_number_value(sw_scalar number) {
    return (swi_value){.type = SWI_VALUE_NUMBER, .number = number};
}

static inline bool swi_is_sequence(const swi_value *value) {
    return value->type == SWI_VALUE_LIST || value->type == SWI_VALUE_TUPLE;
}

static inline bool swi_is_number_of(const swi_value *value, sw_number_kind kind) {
    return value->type == SWI_VALUE_NUMBER && value->number.kind == kind;
}

/* Whether the value is an integer that does not fit int64_t. */
static inline bool swi_is_large_integer(const swi_value *value) {
    return value->type == SWI_VALUE_HUGE_INTEGER || swi_is_number_of(value, SW_NUMBER_UINT);
}

/* What Python calls the value's type, such as "int". */
const char *swi_value_type_name(const swi_value *value);

/* Reads an integer, or an integer tensor of one element, that fits int64_t. A bool is refused. */
bool swi_value_integer(const swi_value *value, int64_t *integer);

/* Reads a tensor or a number. */
static inline bool swi_value_operand(const swi_value *value, sw_operand *operand) {
    operand->is_number = value->type == SWI_VALUE_NUMBER;
    if (operand->is_number)
        operand->number = value->number;
    else if (value->type == SWI_VALUE_TENSOR)
        operand->tensor = value->tensor;
    return operand->is_number || value->type == SWI_VALUE_TENSOR;
}

/* Reads a number, or a tensor with no dims. */
bool swi_value_number(const swi_value *value, sw_scalar *number);

#endif
