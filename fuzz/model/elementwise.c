/* Elementwise operations: into new memory, in place, and into another tensor. The common dtype is
 * the library's, which the differential tests compare with PyTorch's. */
#include "actions.h"

static const sw_op operations[] = {SW_ADD, SW_SUB,         SW_MUL,         SW_MAXIMUM,
                                   SW_EQ,  SW_LT,          SW_LOGICAL_XOR, SW_FLOOR_DIVIDE,
                                   SW_NEG, SW_BITWISE_XOR, SW_DIV};

static bool is_truth(sw_op op) {
    return op == SW_EQ || op == SW_LT || op == SW_LOGICAL_XOR;
}

static bool is_modelled(sw_op op, sw_dtype dtype) {
    if (op == SW_FLOOR_DIVIDE || op == SW_BITWISE_XOR)
        return !is_inexact(dtype) && dtype != SW_BOOL;
    if (op == SW_MAXIMUM || op == SW_LT || op == SW_DIV)
        return !is_complex(dtype) && (op != SW_DIV || is_inexact(dtype));
    return dtype != SW_BOOL || (op != SW_SUB && op != SW_NEG);
}

static wide on_integers(sw_op op, wide a, wide b) {
    switch (op) {
    case SW_ADD:
        return a + b;
    case SW_SUB:
        return a - b;
    case SW_MUL:
        return a * b;
    case SW_NEG:
        return -a;
    case SW_BITWISE_XOR:
        return a ^ b;
    default:
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    }
}

static number on_floats(sw_op op, number a, number b, sw_dtype dtype) {
    long double left = fabsl(a.real) + fabsl(a.imaginary),
                right = fabsl(b.real) + fabsl(b.imaginary);
    long double sign = op == SW_SUB ? -1 : 1;
    if (op == SW_NEG)
        return (number){.real = -a.real, .imaginary = -a.imaginary};
    if (op == SW_DIV)
        return (number){a.real / b.real, 0, spacing(left / right, dtype)};
    if (op == SW_MUL)
        return (number){a.real * b.real - a.imaginary * b.imaginary,
                        a.real * b.imaginary + a.imaginary * b.real,
                        2 * spacing(left * right, dtype)};
    return (number){a.real + sign * b.real, a.imaginary + sign * b.imaginary,
                    spacing(left + right, dtype)};
}

static number computed(sw_op op, number a, number b, sw_dtype dtype) {
    if (op == SW_EQ)
        return (number){.real = a.real == b.real && a.imaginary == b.imaginary};
    if (op == SW_LT)
        return (number){.real = a.real < b.real};
    if (op == SW_LOGICAL_XOR)
        return (number){.real = a.real != b.real};
    if (op == SW_MAXIMUM)
        return isnan(a.real) || a.real > b.real ? a : b;
    return is_inexact(dtype) ? converted(on_floats(op, a, b, dtype), dtype, dtype)
                             : wrapped(on_integers(op, (wide)a.real, (wide)b.real), dtype);
}

typedef struct problem {
    sw_op op;
    variable *x;
    sw_operand operands[2];
    bool is_refused;
    array expected;
} problem;

static void solve(problem *posed, array left, array right) {
    posed->expected = new_array(left.shape, is_truth(posed->op) ? SW_BOOL : left.dtype);
    for (int64_t i = 0, count = count_of(left.shape); i < count && !posed->is_refused; i++) {
        posed->is_refused = posed->op == SW_FLOOR_DIVIDE && right.values[i].real == 0;
        if (!posed->is_refused)
            posed->expected.values[i] =
                computed(posed->op, left.values[i], right.values[i], left.dtype);
    }
}

static sw_operands operands_of(const problem *posed) {
    return (sw_operands){posed->operands, posed->op == SW_NEG ? 1 : 2};
}

/* As in PyTorch, a lone number of a wider dtype need not be narrowed before it is used. */
static array operand_values(const variable *operand, shape to, sw_dtype dtype) {
    array own = values_at(operand, broadcast(operand->slots, to));
    array narrowed = converted_array(own, dtype);
    if (count_of(operand->slots.shape) == 1 && count_of(to) > 0 && dtype != SW_BOOL)
        skip_if(!agrees(own.values[0], narrowed.values[0]));
    return narrowed;
}

static problem pose(void) {
    problem posed = {.op = operations[draw(0, sizeof operations / sizeof *operations - 1)]};
    const variable *x = posed.x = draw_variable();
    const variable *y = posed.op == SW_NEG || one_in(4) ? NULL
                        : one_in(4)                     ? draw_variable()
                                                        : draw_source(x, x->slots.shape);
    int64_t value = draw_small();
    posed.operands[0] = SW_TENSOR(x->tensor);
    posed.operands[1] = y ? SW_TENSOR(y->tensor) : SW_INT(value);
    sw_dtype dtype;
    skip_if(!is_computable(x->dtype) || (y && !is_computable(y->dtype)) ||
            !succeeds(sw_result_type(operands_of(&posed), &dtype), false));
    dtype = posed.op == SW_LOGICAL_XOR ? SW_BOOL : dtype;
    skip_if(!is_modelled(posed.op, dtype) || !is_modelled(posed.op, x->dtype) ||
            (y && !is_modelled(posed.op, y->dtype)));
    shape to = x->slots.shape;
    posed.is_refused = y && !broadcast_shapes(to, y->slots.shape, &to);
    if (!posed.is_refused)
        solve(&posed, operand_values(x, to, dtype),
              y ? operand_values(y, to, dtype) : filled(to, value, dtype));
    return posed;
}

static void apply(void) {
    problem posed = pose();
    sw_tensor *result = sw_apply(posed.op, operands_of(&posed));
    if (posed.is_refused)
        expect_refusal(result);
    else
        expect_copy(result, posed.expected);
}

static int kind_of(sw_dtype dtype) {
    return (dtype != SW_BOOL) + is_inexact(dtype) + is_complex(dtype);
}

static bool refuses_target(const problem *posed, const variable *target) {
    return posed->is_refused || target->memory->is_read_only || has_repeats(target->slots) ||
           !is_same_shape(posed->expected.shape, target->slots.shape) ||
           kind_of(posed->expected.dtype) > kind_of(target->dtype);
}

static void apply_in_place(void) {
    problem posed = pose();
    variable *x = posed.x;
    if (succeeds(sw_apply_(posed.op, operands_of(&posed)), refuses_target(&posed, x)))
        expect_written(x, x->slots, converted_array(posed.expected, x->dtype));
}

static void apply_into(void) {
    problem posed = pose();
    const variable *out = draw_source(posed.x, posed.expected.shape);
    skip_if(!is_same_shape(out->slots.shape, posed.expected.shape) || !is_computable(out->dtype) ||
            (posed.op == SW_NEG && out->dtype != posed.expected.dtype));
    sw_error *error = sw_apply_out(posed.op, operands_of(&posed), out->tensor);
    if (succeeds(error, refuses_target(&posed, out)))
        expect_written(out, out->slots, converted_array(posed.expected, out->dtype));
}

static void choose(void) {
    variable *x = draw_variable();
    shape to = x->slots.shape;
    const variable *y = draw_source(x, to);
    skip_if(!is_computable(x->dtype) || x->dtype != y->dtype || !broadcasts_to(y->slots.shape, to));
    table mask = new_table(to);
    array expected = values_at(x, x->slots), other = values_at(y, broadcast(y->slots, to));
    for (int64_t i = 0, count = count_of(to); i < count; i++)
        if (!(mask.items[i] = (int64_t)(noise() % 2)))
            expected.values[i] = other.values[i];
    sw_operand condition = SW_TENSOR(tensor_of(mask, SW_BOOL));
    expect_copy(
        sw_apply(SW_WHERE, SW_OPERANDS(condition, SW_TENSOR(x->tensor), SW_TENSOR(y->tensor))),
        expected);
}

#define OP_CONSTANT(NAME, ...) SW_##NAME,

/* For every other operation, the model is the same call on plain copies of the operands. */
static void apply_to_any_layout(void) {
    static const sw_op all[] = {SW_UNARY_OPS(OP_CONSTANT) SW_BINARY_OPS(OP_CONSTANT)};
    sw_op op = all[draw(0, sizeof all / sizeof *all - 1)];
    const variable *x = draw_variable(), *y = draw_source(x, x->slots.shape);
    shape to = x->slots.shape;
    skip_if(!broadcasts_to(y->slots.shape, to));
    sw_operand plain[] = {SW_TENSOR(temporary(sw_clone(x->tensor, SW_CONTIGUOUS_FORMAT))),
                          SW_TENSOR(temporary(sw_clone(y->tensor, SW_CONTIGUOUS_FORMAT)))};
    sw_operand given[] = {SW_TENSOR(x->tensor), SW_TENSOR(y->tensor)};
    size_t arity = op <= SW_LAST_UNARY_OP ? 1 : 2;
    sw_tensor *answer = temporary(sw_apply(op, (sw_operands){plain, arity}));
    answer = temporary(sw_contiguous(answer, SW_CONTIGUOUS_FORMAT));
    skip_if(memory_ran_out());
    sw_tensor *result = sw_apply(op, (sw_operands){given, arity});
    if (sw_failed(answer)) {
        expect_refusal(result);
        return;
    }
    array expected = new_array(to, sw_tensor_dtype(answer));
    const uint8_t *bytes = sw_data_ptr(answer);
    for (int64_t i = 0, count = count_of(to); i < count; i++)
        expected.values[i] = decode(bytes + i * sw_dtype_size(expected.dtype), expected.dtype);
    expect_copy(result, expected);
}

const action elementwise_actions[] = {
    ACTION(apply),  ACTION(apply_in_place),      ACTION(apply_into),
    ACTION(choose), ACTION(apply_to_any_layout), {0}};
