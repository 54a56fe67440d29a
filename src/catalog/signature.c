/* Signatures in words and in Python's notation. */
#include "catalog/bind.h"

void swi_write_signature(swi_text *text, const swi_operation *operation, unsigned access) {
    swi_text_add(text, operation->name);
    if (access == SWI_PROPERTY)
        return;
    swi_text_add(text, "(");
    const swi_parameter *first =
        access == SWI_METHOD ? operation->parameters + 1 : operation->parameters;
    bool starred = false;
    for (const swi_parameter *parameter = first; parameter->name; parameter++) {
        swi_text_add(text, parameter == first ? "" : ", ");
        if (parameter->type == SWI_TAKES_SIZES || (parameter->keyword_only && !starred)) {
            swi_text_add(text, parameter->keyword_only ? "*, " : "*");
            starred = true;
        }
        swi_text_add(text, parameter->name);
        if (parameter->fallback)
            swi_text_printf(text, "=%s", parameter->fallback);
    }
    swi_text_add(text, ")");
}

static const struct {
    const char *annotation, *expectation;
} parameter_types[] = {
    [SWI_TAKES_TENSOR] = {"Tensor", "a tensor"},
    [SWI_TAKES_TENSORS] = {"Sequence[Tensor]", "a list of tensors"},
    [SWI_TAKES_INTEGER] = {"_Int", "an integer"},
    [SWI_TAKES_INTEGERS] = {"_Ints", "a tuple of integers"},
    [SWI_TAKES_SIZES] = {"*_Int | _Ints", "integers or a tuple of integers"},
    [SWI_TAKES_DIMS] = {"_Int | _Ints", "an integer or a tuple of them"},
    [SWI_TAKES_NUMBER] = {"_Number | Tensor", "a number"},
    [SWI_TAKES_REAL] = {"_float | Tensor", "a real number"},
    [SWI_TAKES_REALS] = {"_float | Sequence[_float]", "a real number or a tuple of them"},
    [SWI_TAKES_OPERAND] = {"_Number | Tensor", "a tensor or a number"},
    [SWI_TAKES_TENSOR_OPERAND] = {"Tensor", "a tensor"},
    [SWI_TAKES_BOOL] = {"_bool", "True or False"},
    [SWI_TAKES_STRING] = {"_String", "a string"},
    [SWI_TAKES_DTYPE] = {"_DTypeLike", "a dtype (such as torch.float32)"},
    [SWI_TAKES_DEVICE] = {"_DeviceLike", "a device (such as \"cpu\")"},
    [SWI_TAKES_FORMAT] = {"_memory_format", "a memory format (such as torch.channels_last)"},
    [SWI_TAKES_STORAGE] = {"UntypedStorage | TypedStorage", "a storage"},
    [SWI_TAKES_GENERATOR] = {"Generator", "a Generator"},
    [SWI_TAKES_DATA] = {"object", "numbers"},
    [SWI_TAKES_GRAD] = {"_bool", "True or False"},
    [SWI_TAKES_LAYOUT] = {"_layout", "torch.strided"},
};

const char *swi_parameter_annotation(const swi_parameter *parameter) {
    return parameter_types[parameter->type].annotation;
}

const char *swi_parameter_expectation(const swi_parameter *parameter) {
    return parameter_types[parameter->type].expectation;
}

const char *swi_result_annotation(const swi_operation *operation) {
    static const char *const annotations[] = {
        [SWI_GIVES_TENSOR] = "Tensor",
        [SWI_GIVES_PAIR] = "_ValuesAndIndices",
        [SWI_GIVES_TUPLE] = "tuple[Tensor, ...]",
        [SWI_GIVES_SELF] = "Tensor",
        [SWI_GIVES_PIECES] = "tuple[Tensor, ...]",
        [SWI_GIVES_INTEGER] = "_int",
        [SWI_GIVES_BOOL] = "_bool",
        [SWI_GIVES_DTYPE] = "_dtype",
        [SWI_GIVES_DEVICE] = "_device",
        [SWI_GIVES_NUMBER] = "Any",
        [SWI_GIVES_SIZE] = "Size",
        [SWI_GIVES_INTEGERS] = "tuple[_int, ...]",
    };
    return annotations[operation->result_type];
}
