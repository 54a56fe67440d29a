/* Which operation of the catalog each of Python's operators is, for tensors. */
#include <string.h>

#include "base/checked.h"
#include "evaluator.h"

static const struct {
    const char *symbol;
    const char *binary, *in_place, *unary;
    const char *mirrored; /* for a comparison whose tensor is on the right */
} operators[] = {
    {"+", "add", "add_", "positive"},
    {"-", "sub", "sub_", "neg"},
    {"~", .unary = "bitwise_not"},
    {"*", "mul", "mul_"},
    {"/", "div", "div_"},
    {"//", "floor_divide", "floor_divide_"},
    {"%", "remainder", "remainder_"},
    {"**", "pow", "pow_"},
    {"@", "matmul"},
    {"&", "bitwise_and", "bitwise_and_"},
    {"|", "bitwise_or", "bitwise_or_"},
    {"^", "bitwise_xor", "bitwise_xor_"},
    {"<<", "bitwise_left_shift", "bitwise_left_shift_"},
    {">>", "bitwise_right_shift", "bitwise_right_shift_"},
    {"==", "eq", .mirrored = "eq"},
    {"!=", "ne", .mirrored = "ne"},
    {"<", "lt", .mirrored = "gt"},
    {"<=", "le", .mirrored = "ge"},
    {">", "gt", .mirrored = "lt"},
    {">=", "ge", .mirrored = "le"},
};

const swi_operation *swi_tensor_operator(const swi_node *node, swi_value *operands) {
    for (size_t i = 0; i < SWI_COUNT(operators); i++) {
        if (strcmp(operators[i].symbol, node->name) != 0)
            continue;
        const char *name = node->child_count == 1 ? operators[i].unary : operators[i].binary;
        swi_value left = operands[0];
        if (left.type != SWI_VALUE_TENSOR && operators[i].mirrored) {
            operands[0] = operands[1];
            operands[1] = left;
            name = operators[i].mirrored;
        }
        if (left.type == SWI_VALUE_TENSOR && node->kind == SWI_NODE_UPDATE && operators[i].in_place)
            name = operators[i].in_place;
        return swi_find_operation(name, SWI_METHOD | SWI_FUNCTION);
    }
    return NULL;
}
