/* Python's operators, on numbers and sequences. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "evaluator.h"

static bool is_operator(const swi_node *node, const char *symbol) {
    return strcmp(node->name, symbol) == 0;
}

static bool is_number(const swi_value *value) {
    return value->type == SWI_VALUE_NUMBER || value->type == SWI_VALUE_HUGE_INTEGER;
}

static bool is_integer(const swi_value *value) {
    return value->type == SWI_VALUE_HUGE_INTEGER || value->number.kind <= SW_NUMBER_UINT;
}

static bool give(sw_scalar number, swi_object *out) {
    out->value = swi_number_value(number);
    return true;
}

static bool unsupported(swi_evaluator *e, const swi_node *node, const swi_object *operands) {
    bool is_binary = node->child_count == 2;
    return swi_misuse(e->failure, node->name_span, "\"%s\" is not supported for %s%s%s", node->name,
                      swi_object_type_name(&operands[0]), is_binary ? " and " : "",
                      is_binary ? swi_object_type_name(&operands[1]) : "");
}

static bool divides_by_zero(swi_evaluator *e, const swi_node *node) {
    return swi_misuse(e->failure, node->span, "division by zero");
}

/* ---- Floats and complex numbers ---- */

static double complex complex_of(const swi_value *value) {
    const sw_scalar *number = &value->number;
    if (number->kind <= SW_NUMBER_UINT)
        return swi_scalar_real(*number);
    double complex result;
    memcpy(&result, number->parts, sizeof result);
    return result;
}

static bool operate_on_complex(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                               swi_object *out) {
    double complex a = complex_of(&operands[0].value), b = complex_of(&operands[1].value);
    if (strlen(node->name) > 1 || !strchr("+-*/", node->name[0]))
        return unsupported(e, node, operands);
    if (is_operator(node, "/") && b == 0)
        return divides_by_zero(e, node);
    double complex result = is_operator(node, "+")   ? a + b
                            : is_operator(node, "-") ? a - b
                            : is_operator(node, "*") ? a * b
                                                     : a / b;
    return give(sw_scalar_complex(creal(result), cimag(result)), out);
}

static bool operate_on_floats(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                              swi_object *out) {
    double a = creal(complex_of(&operands[0].value)), b = creal(complex_of(&operands[1].value));
    if (!strchr("+-*/%", node->name[0]))
        return unsupported(e, node, operands);
    if (strchr("/%", node->name[0]) ? b == 0 : is_operator(node, "**") && a == 0 && b < 0)
        return divides_by_zero(e, node);
    if (is_operator(node, "**") && a < 0 && isfinite(b) && b != floor(b))
        return swi_misuse(e->failure, node->span, "this power is not a real number");
    double rest = fmod(a, b);
    rest = rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
    return give(sw_scalar_float(is_operator(node, "+")    ? a + b
                                : is_operator(node, "-")  ? a - b
                                : is_operator(node, "*")  ? a * b
                                : is_operator(node, "/")  ? a / b
                                : is_operator(node, "%")  ? rest
                                : is_operator(node, "//") ? round((a - rest) / b)
                                                          : pow(a, b)),
                out);
}

/* ---- Integers ---- */

enum {
    SIGN_BIT = 127
};

/* Results stay below this in size, so that sums, signs and quotients cannot overflow. */
static const swi_wide wide_limit = (swi_wide)1 << (SIGN_BIT - 1);

static bool read_wide(const swi_object *object, swi_wide *wide) {
    const sw_scalar *number = &object->value.number;
    bool is_huge = object->value.type == SWI_VALUE_HUGE_INTEGER;
    *wide = is_huge                          ? object->exact
            : number->kind == SW_NUMBER_UINT ? (swi_wide)number->natural
                                             : (swi_wide)number->integer;
    return !is_huge || object->exact != 0;
}

static bool give_wide(swi_wide wide, swi_object *out) {
    if (wide >= INT64_MIN && wide <= (swi_wide)UINT64_MAX)
        return give(
            wide > INT64_MAX ? sw_scalar_uint((uint64_t)wide) : sw_scalar_int((int64_t)wide), out);
    out->value =
        (swi_value){.type = SWI_VALUE_HUGE_INTEGER, .number = sw_scalar_float((double)wide)};
    out->exact = wide;
    return true;
}

/* factor * base ** exponent, by squaring. */
static bool multiply_by_power(swi_wide factor, swi_wide base, swi_wide exponent, swi_wide *result) {
    for (*result = factor; exponent > 0; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*result, base, result))
            return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return false;
    }
    return true;
}

static bool is_division(const swi_node *node) {
    return is_operator(node, "//") || is_operator(node, "%");
}

/* Division rounds down, and the remainder has the sign of the divisor. */
static bool compute(const swi_node *node, swi_wide a, swi_wide b, swi_wide *result) {
    if (is_operator(node, "*"))
        return !__builtin_mul_overflow(a, b, result);
    if (is_operator(node, "**") || is_operator(node, "<<"))
        return is_operator(node, "**") ? multiply_by_power(1, a, b, result)
                                       : multiply_by_power(a, 2, b, result);
    if (b != 0 && is_division(node)) {
        bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
        swi_wide quotient = was_rounded_up ? a / b - 1 : a / b;
        *result = is_operator(node, "//") ? quotient : a - quotient * b;
    } else {
        *result = is_operator(node, "+")   ? a + b
                  : is_operator(node, "-") ? a - b
                  : is_operator(node, "&") ? a & b
                  : is_operator(node, "|") ? a | b
                  : is_operator(node, "^") ? a ^ b
                                           : a >> (b < SIGN_BIT ? (int)b : SIGN_BIT);
    }
    return true;
}

static bool overflows(swi_evaluator *e, const swi_node *node) {
    return swi_misuse(e->failure, node->span, "this integer overflows: it is far past 64 bits");
}

static bool operate_on_integers(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                                swi_object *out) {
    swi_wide a, b, result;
    bool is_shift = is_operator(node, "<<") || is_operator(node, ">>");
    if (!is_shift && !strchr("+-*/%&|^", node->name[0]))
        return unsupported(e, node, operands);
    if (!read_wide(&operands[0], &a) || !read_wide(&operands[1], &b))
        return overflows(e, node);
    if (is_operator(node, "/") || (is_operator(node, "**") && b < 0))
        return operate_on_floats(e, node, operands, out);
    if (b == 0 && is_division(node))
        return divides_by_zero(e, node);
    if (b < 0 && is_shift)
        return swi_misuse(e->failure, node->span, "a shift cannot be negative");
    if (!compute(node, a, b, &result) || result >= wide_limit || result <= -wide_limit)
        return overflows(e, node);
    return give_wide(result, out);
}

/* ---- By type ---- */

static bool apply_sign(swi_evaluator *e, const swi_node *node, const swi_object *operand,
                       swi_object *out) {
    swi_wide wide;
    if (is_number(&operand->value) && is_integer(&operand->value) && read_wide(operand, &wide))
        return give_wide(is_operator(node, "+")   ? wide
                         : is_operator(node, "-") ? -wide
                                                  : ~wide,
                         out);
    if (!is_number(&operand->value) || is_operator(node, "~"))
        return unsupported(e, node, operand);
    *out = *operand;
    int parts = out->value.number.kind == SW_NUMBER_COMPLEX ? 2 : 1;
    for (int i = 0; is_operator(node, "-") && i < parts; i++)
        out->value.number.parts[i] = -out->value.number.parts[i];
    return true;
}

static bool operate_on_sequences(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                                 swi_object *out) {
    const swi_value both[] = {operands[0].value, operands[1].value};
    int which = swi_is_sequence(&both[0]) ? 0 : 1;
    int64_t times = 1;
    bool is_sum = is_operator(node, "+") && both[0].type == both[1].type;
    if (!is_sum && !(is_operator(node, "*") && swi_value_integer(&both[1 - which], &times)))
        return unsupported(e, node, operands);
    if (!swi_join(e, node->span, &both[which], is_sum ? 2 : 1, times, &out->value))
        return false;
    out->value.type = both[which].type;
    out->is_size = operands[0].is_size || operands[1].is_size;
    return true;
}

bool swi_operate(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                 swi_object *out) {
    const swi_value *a = &operands[0].value, *b = &operands[node->child_count - 1].value;
    if (node->child_count == 1)
        return apply_sign(e, node, operands, out);
    if (swi_is_comparison(node))
        return swi_compare_objects(e, node, operands, out);
    if (swi_is_sequence(a) || swi_is_sequence(b))
        return operate_on_sequences(e, node, operands, out);
    if (!is_number(a) || !is_number(b))
        return unsupported(e, node, operands);
    if (is_integer(a) && is_integer(b))
        return operate_on_integers(e, node, operands, out);
    if (a->number.kind == SW_NUMBER_COMPLEX || b->number.kind == SW_NUMBER_COMPLEX)
        return operate_on_complex(e, node, operands, out);
    return operate_on_floats(e, node, operands, out);
}
