/* Computing element by element, on operands of any layouts and dtypes.
 *
 * Operands broadcast against each other and are promoted to a common dtype, as in PyTorch. A new
 * result takes the memory order of its operands, so x.T + 1 is not contiguous. Integers wrap, and
 * dividing one by 0 is an error. The result is a meta tensor if an operand is; the others must then
 * be meta tensors too, or have no dims. */
#ifndef STRIDEWISE_ELEMENTWISE_H
#define STRIDEWISE_ELEMENTWISE_H

#include <stridewise/tensor.h>

/* The operations. A line X(EXP, exp, ...) makes the constant SW_EXP, for PyTorch's exp.
 *
 * The dtypes that it computes in:      Its result:
 *   ALL       every one                  SAME     has the common dtype
 *   ORDERED   all but complex            FLOAT    likewise, but integers and bools become float32
 *   NUMBERS   all but bool               REAL     likewise, but complex becomes real
 *   REALS     integers and floats        TRUTH    is bool
 *   INEXACT   floats and complex         TEST     is bool, and Python has no in-place form
 *   FLOATS, INTEGERS, BOOLS              LOGICAL  is bool, as the operands first become
 *   BITS      integers and bool
 *
 * Programs are compiled with these numbers, so a list grows only at its end. */
/* clang-format off */
#define SW_UNARY_OPS(X)                                                                            \
    X(ABS, abs, NUMBERS, REAL, "The magnitude.")                                                   \
    X(NEG, neg, NUMBERS, SAME, "The negative.")                                                    \
    X(SIGN, sign, ORDERED, SAME, "-1, 0 or 1. NaN gives 0.")                                       \
    X(SQUARE, square, NUMBERS, SAME, "The square.")                                                \
    X(RECIPROCAL, reciprocal, INEXACT, FLOAT, "1 / x.")                                            \
    X(FLOOR, floor, REALS, SAME, "Rounds down.")                                                   \
    X(CEIL, ceil, REALS, SAME, "Rounds up.")                                                       \
    X(ROUND, round, REALS, SAME, "Rounds to the nearest integer, ties to even.")                   \
    X(TRUNC, trunc, REALS, SAME, "Rounds towards 0.")                                              \
    X(SQRT, sqrt, INEXACT, FLOAT, "The square root.")                                              \
    X(RSQRT, rsqrt, INEXACT, FLOAT, "1 / sqrt(x).")                                                \
    X(EXP, exp, INEXACT, FLOAT, "e to the power of x.")                                            \
    X(LOG, log, INEXACT, FLOAT, "The natural logarithm.")                                          \
    X(SIN, sin, INEXACT, FLOAT, "The sine.")                                                       \
    X(COS, cos, INEXACT, FLOAT, "The cosine.")                                                     \
    X(TANH, tanh, INEXACT, FLOAT, "The hyperbolic tangent.")                                       \
    X(SIGMOID, sigmoid, INEXACT, FLOAT, "1 / (1 + exp(-x)).")                                      \
    X(ERF, erf, FLOATS, FLOAT, "The error function.")                                              \
    X(RELU, relu, REALS, SAME, "0 where x is negative, and else x.")                               \
    X(ISNAN, isnan, ALL, TEST, "Where x is NaN.")                                                  \
    X(ISINF, isinf, ALL, TEST, "Where x is infinite.")                                             \
    X(ISFINITE, isfinite, ALL, TEST, "Where x is neither NaN nor infinite.")                       \
    X(CONJ_PHYSICAL, conj_physical, ALL, SAME, "The complex conjugate, in new memory.")            \
    X(LOGICAL_NOT, logical_not, BOOLS, LOGICAL, "Where x is 0.")                                   \
    X(BITWISE_NOT, bitwise_not, BITS, SAME, "Flips every bit.")

#define SW_BINARY_OPS(X)                                                                           \
    X(ADD, add, ALL, SAME, "x + other.")                                                           \
    X(SUB, sub, NUMBERS, SAME, "x - other.")                                                       \
    X(MUL, mul, ALL, SAME, "x * other.")                                                           \
    X(DIV, div, INEXACT, FLOAT, "x / other.")                                                      \
    X(FLOOR_DIVIDE, floor_divide, REALS, SAME, "x // other, which rounds down.")                   \
    X(TRUNC_DIVIDE, trunc_divide, REALS, SAME, "x / other, rounded towards 0.")                    \
    X(REMAINDER, remainder, REALS, SAME, "x % other, which has the sign of other.")                \
    X(FMOD, fmod, REALS, SAME, "The remainder that has the sign of x.")                            \
    X(POW, pow, NUMBERS, SAME, "x to the power of the exponent.")                                  \
    X(MAXIMUM, maximum, ORDERED, SAME, "The greater of the two, or NaN if either is.")             \
    X(MINIMUM, minimum, ORDERED, SAME, "The lesser of the two, or NaN if either is.")              \
    X(CLAMP_MIN, clamp_min, ORDERED, SAME, "Raises x to at least min.")                            \
    X(CLAMP_MAX, clamp_max, ORDERED, SAME, "Lowers x to at most max.")                             \
    X(EQ, eq, ALL, TRUTH, "x == other.")                                                           \
    X(NE, ne, ALL, TRUTH, "x != other.")                                                           \
    X(LT, lt, ORDERED, TRUTH, "x < other.")                                                        \
    X(LE, le, ORDERED, TRUTH, "x <= other.")                                                       \
    X(GT, gt, ORDERED, TRUTH, "x > other.")                                                        \
    X(GE, ge, ORDERED, TRUTH, "x >= other.")                                                       \
    X(LOGICAL_AND, logical_and, BOOLS, LOGICAL, "Where neither is 0.")                             \
    X(LOGICAL_OR, logical_or, BOOLS, LOGICAL, "Where either is not 0.")                            \
    X(LOGICAL_XOR, logical_xor, BOOLS, LOGICAL, "Where exactly one is 0.")                         \
    X(BITWISE_AND, bitwise_and, BITS, SAME, "The bits that both have.")                            \
    X(BITWISE_OR, bitwise_or, BITS, SAME, "The bits that either has.")                             \
    X(BITWISE_XOR, bitwise_xor, BITS, SAME, "The bits that exactly one has.")                      \
    X(BITWISE_LEFT_SHIFT, bitwise_left_shift, INTEGERS, SAME, "x << other.")                       \
    X(BITWISE_RIGHT_SHIFT, bitwise_right_shift, INTEGERS, SAME, "x >> other, keeping the sign.")

#define SW_OP_CONSTANT(NAME, ...) SW_##NAME,
typedef enum sw_op {
    SW_UNARY_OPS(SW_OP_CONSTANT)
    SW_LAST_UNARY_OP = 63,
    SW_BINARY_OPS(SW_OP_CONSTANT)
    SW_LAST_BINARY_OP = 127,
    SW_WHERE,       /* condition, x, other: x where the condition holds, and else other */
    SW_MASKED_FILL, /* x, mask, value: row-major, in x's dtype. The value has no dims. */
    SW_CLAMP,       /* x, min, max */
    SW_ADD_SCALED,  /* x, other, alpha: x + alpha * other. alpha is a number. */
    SW_SUB_SCALED   /* x, other, alpha: x - alpha * other */
} sw_op;
#undef SW_OP_CONSTANT
/* clang-format on */

/* A tensor or a number. A number never widens a tensor of its own kind: int8 + 1 is int8, and
 * float16 * 0.5 is float16. */
typedef struct sw_operand {
    bool is_number;
    const sw_tensor *tensor;
    sw_scalar number;
} sw_operand;

typedef struct sw_operands {
    const sw_operand *values;
    size_t count;
} sw_operands;

static inline sw_operand sw_tensor_operand(const sw_tensor *tensor) {
    sw_operand operand = {false, tensor, {SW_NUMBER_BOOL, {0}}};
    return operand;
}

static inline sw_operand sw_number_operand(sw_scalar number) {
    sw_operand operand = {true, NULL, number};
    return operand;
}

/* 1 - x is sw_apply(SW_SUB, SW_OPERANDS(SW_INT(1), SW_TENSOR(x))). */
#define SW_OPERANDS(...) SW_LIST_OF(sw_operands, sw_operand, __VA_ARGS__)
#define SW_TENSOR(tensor) sw_tensor_operand(tensor)
#define SW_INT(value) sw_number_operand(sw_scalar_int(value))
#define SW_FLOAT(value) sw_number_operand(sw_scalar_float(value))

/* ---- Any operation ---- */

/* Applies `op` to as many operands as it takes, and gives the result in a new tensor. */
SW_API sw_tensor *sw_apply_at(const sw_site *site, sw_op op, sw_operands operands);

/* Writes the result to `out`, which is resized if its shape differs. Its dtype must be of the
 * result's kind or a higher one. If it overlaps an operand, the result is as if that had been read
 * first. It fails if `out` is read-only or overlaps itself. */
SW_API SW_MUST_USE sw_error *sw_apply_out_at(const sw_site *site, sw_op op, sw_operands operands,
                                             sw_tensor *out);

/* sw_apply in place: the result replaces the values of the first operand, a tensor whose shape the
 * others must broadcast to. */
SW_API SW_MUST_USE sw_error *sw_apply__at(const sw_site *site, sw_op op, sw_operands operands);

/* sw_apply for one tensor. */
SW_API sw_tensor *sw_unary_at(const sw_site *site, sw_op op, const sw_tensor *tensor);

/* sw_apply for two tensors. */
SW_API sw_tensor *sw_binary_at(const sw_site *site, sw_op op, const sw_tensor *tensor,
                               const sw_tensor *other);

/* ---- Complex numbers ---- */

/* A view of the real parts. A real tensor is its own real part. */
SW_API sw_tensor *sw_real_at(const sw_site *site, const sw_tensor *tensor);

/* A view of the imaginary parts. It fails for a tensor that is not complex. */
SW_API sw_tensor *sw_imag_at(const sw_site *site, const sw_tensor *tensor);

/* Retains a real tensor, and computes the conjugate of a complex one. */
SW_API sw_tensor *sw_conj_at(const sw_site *site, const sw_tensor *tensor);

/* ---- Comparing ---- */

/* Whether the shapes and the values are the same. NaN equals nothing. */
SW_API SW_MUST_USE sw_error *sw_equal_at(const sw_site *site, const sw_tensor *tensor,
                                         const sw_tensor *other, bool *answer);

/* Where |tensor - other| <= atol + rtol * |other|, for tensors of one dtype. PyTorch's defaults are
 * 1e-5 and 1e-8. */
SW_API sw_tensor *sw_isclose_at(const sw_site *site, const sw_tensor *tensor,
                                const sw_tensor *other, double rtol, double atol, bool equal_nan);

/* Whether sw_isclose holds everywhere. */
SW_API SW_MUST_USE sw_error *sw_allclose_at(const sw_site *site, const sw_tensor *tensor,
                                            const sw_tensor *other, double rtol, double atol,
                                            bool equal_nan, bool *answer);

/* ---- The rules alone ---- */

/* The common dtype of one or more operands. */
SW_API SW_MUST_USE sw_error *sw_result_type_at(const sw_site *site, sw_operands operands,
                                               sw_dtype *dtype);

/* Sets `out` to a row-major layout of the shape that `count` shapes broadcast to. */
SW_API SW_MUST_USE sw_error *sw_broadcast_shapes_at(const sw_site *site, const sw_dims *shapes,
                                                    size_t count, sw_layout *out);

/* Sets one of `views` for each tensor, expanded to their common shape; or none, if it fails. */
SW_API SW_MUST_USE sw_error *sw_broadcast_tensors_at(const sw_site *site, sw_tensors tensors,
                                                     sw_tensor **views);

#define sw_apply(...) sw_apply_at(SW_HERE, __VA_ARGS__)
#define sw_apply_out(...) sw_apply_out_at(SW_HERE, __VA_ARGS__)
#define sw_apply_(...) sw_apply__at(SW_HERE, __VA_ARGS__)
#define sw_unary(...) sw_unary_at(SW_HERE, __VA_ARGS__)
#define sw_binary(...) sw_binary_at(SW_HERE, __VA_ARGS__)
#define sw_real(...) sw_real_at(SW_HERE, __VA_ARGS__)
#define sw_imag(...) sw_imag_at(SW_HERE, __VA_ARGS__)
#define sw_conj(...) sw_conj_at(SW_HERE, __VA_ARGS__)
#define sw_equal(...) sw_equal_at(SW_HERE, __VA_ARGS__)
#define sw_isclose(...) sw_isclose_at(SW_HERE, __VA_ARGS__)
#define sw_allclose(...) sw_allclose_at(SW_HERE, __VA_ARGS__)
#define sw_result_type(...) sw_result_type_at(SW_HERE, __VA_ARGS__)
#define sw_broadcast_shapes(...) sw_broadcast_shapes_at(SW_HERE, __VA_ARGS__)
#define sw_broadcast_tensors(...) sw_broadcast_tensors_at(SW_HERE, __VA_ARGS__)

#endif
