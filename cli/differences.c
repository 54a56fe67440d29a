#include "differences.h"

#include <string.h>

#include "catalog/adapters.h"

static bool has_keyword(const swi_arguments *arguments, const char *keyword) {
    for (size_t i = 0; i < arguments->keyword_count; i++)
        if (strcmp(arguments->keywords[i], keyword) == 0)
            return true;
    return false;
}

static bool has_negative_stride(const sw_tensor *tensor) {
    for (int d = 0; d < sw_dim(tensor); d++)
        if (sw_strides(tensor).values[d] < 0)
            return true;
    return false;
}

static bool is_expanded(const sw_tensor *tensor) {
    for (int d = 0; d < sw_dim(tensor); d++)
        if (sw_strides(tensor).values[d] == 0 && sw_shape(tensor).values[d] > 1)
            return sw_numel(tensor) > 0;
    return false;
}

/* The first argument after the destination that is not the flag non_blocking. */
static const swi_value *source_of(const swi_arguments *arguments) {
    bool is_flag =
        arguments->positional_count == 1 && strcmp(arguments->keywords[0], "non_blocking") == 0;
    return &arguments->values[is_flag ? 2 : 1];
}

/* PyTorch assigns a tensor with no dims by reading it first, as Stridewise does. */
static const char *difference_in_write(const swi_arguments *arguments, bool is_assignment) {
    const sw_tensor *destination = arguments->values[0].tensor;
    const swi_value *source = source_of(arguments);
    if (source->type != SWI_VALUE_TENSOR)
        return is_expanded(destination)
                   ? "PyTorch refuses this write to elements that share memory; there, use fill_()"
                   : NULL;
    if (sw_shares_memory(destination, source->tensor) == SW_OVERLAP_NO ||
        swi_is_set_to(destination, source->tensor) ||
        (is_assignment && sw_dim(source->tensor) == 0))
        return NULL;
    return "the source overlaps the destination, which PyTorch refuses or may get wrong; there, "
           "clone() the source";
}

/* Whether the step is an elementwise operation in place, such as add_, with a tensor after it. */
static bool is_update_by_tensor(const swi_evaluated_call *step) {
    const swi_operation *operation = swi_find_operation(step->op, SWI_METHOD);
    if (!operation || operation->result_type != SWI_GIVES_SELF)
        return false;
    swi_parameter_type first = operation->parameters[0].type;
    return (first == SWI_TAKES_OPERAND || first == SWI_TAKES_TENSOR_OPERAND) &&
           step->arguments->positional_count > 1 &&
           step->arguments->values[1].type == SWI_VALUE_TENSOR;
}

const char *swi_difference_from_pytorch(const swi_evaluated_call *step) {
    bool is_assignment = strcmp(step->op, "setitem") == 0;
    if (is_assignment || strcmp(step->op, "copy_") == 0 || is_update_by_tensor(step))
        return difference_in_write(step->arguments, is_assignment);
    if (strcmp(step->op, "reshape") == 0 && has_keyword(step->arguments, "copy"))
        return "PyTorch's reshape() refuses copy=; there, use view() not to copy, or clone() to "
               "copy";
    if (!step->is_main && swi_is_tensor(step->result) &&
        has_negative_stride(step->result->value.tensor))
        return "PyTorch refuses the negative step or stride in the argument; there, use flip()";
    return NULL;
}
