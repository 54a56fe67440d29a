#include "catalog/value.h"

const char *swi_value_type_name(const swi_value *value) {
    static const char *const numbers[] = {[SW_NUMBER_BOOL] = "bool",
                                          [SW_NUMBER_INT] = "int",
                                          [SW_NUMBER_UINT] = "int",
                                          [SW_NUMBER_FLOAT] = "float",
                                          [SW_NUMBER_COMPLEX] = "complex"};
    static const char *const types[] = {
        [SWI_VALUE_NONE] = "None",
        [SWI_VALUE_HUGE_INTEGER] = "int",
        [SWI_VALUE_STRING] = "str",
        [SWI_VALUE_DTYPE] = "dtype",
        [SWI_VALUE_FORMAT] = "memory_format",
        [SWI_VALUE_TENSOR] = "Tensor",
        [SWI_VALUE_STORAGE] = "Storage",
        [SWI_VALUE_GENERATOR] = "Generator",
        [SWI_VALUE_LIST] = "list",
        [SWI_VALUE_TUPLE] = "tuple",
        [SWI_VALUE_SLICE] = "slice",
        [SWI_VALUE_ELLIPSIS] = "ellipsis",
    };
    if (value->type == SWI_VALUE_OTHER)
        return value->string;
    return value->type == SWI_VALUE_NUMBER ? numbers[value->number.kind] : types[value->type];
}

static bool read_item(const swi_value *value, sw_scalar *number) {
    if (value->type != SWI_VALUE_TENSOR || sw_numel(value->tensor) != 1 ||
        sw_tensor_device(value->tensor) == SW_META)
        return false;
    sw_error *error = sw_item_at(NULL, value->tensor, number);
    sw_error_release(error);
    return !error;
}

bool swi_value_integer(const swi_value *value, int64_t *integer) {
    sw_scalar number = value->number;
    if (value->type != SWI_VALUE_NUMBER && !read_item(value, &number))
        return false;
    *integer = number.integer;
    return number.kind == SW_NUMBER_INT || (number.kind == SW_NUMBER_UINT && number.integer >= 0);
}

bool swi_value_number(const swi_value *value, sw_scalar *number) {
    *number = value->number;
    return value->type == SWI_VALUE_NUMBER ||
           (read_item(value, number) && sw_dim(value->tensor) == 0);
}
