/* Python's comparisons and truth, for values that are no tensors. */
#include <string.h>

#include "evaluator.h"

/* How two values stand. A comparison is true for some of these. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8 /* unequal, as NaN is to everything */
};

static unsigned outcomes_of(const char *symbol) {
    static const struct {
        const char *symbol;
        unsigned outcomes;
    } comparisons[] = {{"<", LESS},
                       {"<=", LESS | EQUAL},
                       {">", GREATER},
                       {">=", GREATER | EQUAL},
                       {"==", EQUAL},
                       {"!=", LESS | GREATER | UNORDERED},
                       {"is", EQUAL},
                       {"is not", LESS | GREATER | UNORDERED},
                       {0}};
    size_t i = 0;
    while (comparisons[i].symbol && strcmp(comparisons[i].symbol, symbol) != 0)
        i++;
    return comparisons[i].outcomes;
}

bool swi_is_comparison(const swi_node *node) {
    return outcomes_of(node->name) != 0;
}

static bool is_real(const swi_value *value) {
    return value->type == SWI_VALUE_NUMBER && value->number.kind != SW_NUMBER_COMPLEX;
}

static swi_wide wide_of(sw_scalar integer) {
    return integer.kind == SW_NUMBER_UINT ? (swi_wide)integer.natural : (swi_wide)integer.integer;
}

static unsigned order_of_reals(sw_scalar a, sw_scalar b) {
    if (a.kind != SW_NUMBER_FLOAT && b.kind != SW_NUMBER_FLOAT)
        return wide_of(a) < wide_of(b) ? LESS : wide_of(a) > wide_of(b) ? GREATER : EQUAL;
    double x = swi_scalar_real(a), y = swi_scalar_real(b);
    return x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED;
}

static bool can_be_equated(const swi_value *value) {
    for (size_t i = 0; swi_is_sequence(value) && i < value->count; i++)
        if (!can_be_equated(&value->items[i]))
            return false;
    return is_real(value) || swi_is_sequence(value) || value->type == SWI_VALUE_NONE ||
           value->type == SWI_VALUE_STRING || value->type == SWI_VALUE_DTYPE;
}

static bool are_equal(const swi_value *a, const swi_value *b) {
    if (a->type != b->type)
        return false;
    if (swi_is_sequence(a)) {
        size_t i = 0;
        while (i < a->count && i < b->count && are_equal(&a->items[i], &b->items[i]))
            i++;
        return i == a->count && i == b->count;
    }
    if (a->type == SWI_VALUE_STRING)
        return strcmp(a->string, b->string) == 0;
    if (a->type == SWI_VALUE_DTYPE)
        return a->dtype == b->dtype;
    return a->type == SWI_VALUE_NONE || order_of_reals(a->number, b->number) == EQUAL;
}

bool swi_compare_objects(swi_evaluator *e, const swi_node *node, const swi_object *operands,
                         swi_object *out) {
    const swi_value *a = &operands[0].value, *b = &operands[1].value;
    unsigned wanted = outcomes_of(node->name), outcome;
    bool is_identity = strncmp(node->name, "is", 2) == 0;
    bool is_equality = wanted == EQUAL || wanted & UNORDERED;
    if (is_equality && (a->type == SWI_VALUE_NONE || b->type == SWI_VALUE_NONE))
        outcome = a->type == b->type ? EQUAL : UNORDERED;
    else if (is_identity)
        return swi_misuse(e->failure, node->name_span, "\"is\" only compares with None here");
    else if (is_real(a) && is_real(b))
        outcome = order_of_reals(a->number, b->number);
    else if (is_equality && can_be_equated(a) && can_be_equated(b))
        outcome = are_equal(a, b) ? EQUAL : UNORDERED;
    else
        return swi_misuse(e->failure, node->name_span, "\"%s\" is not supported for %s and %s",
                          node->name, swi_value_type_name(a), swi_value_type_name(b));
    out->value = swi_number_value(sw_scalar_bool(wanted & outcome));
    return true;
}

static bool is_nonzero(sw_scalar number) {
    return swi_scalar_real(number) != 0 ||
           (number.kind == SW_NUMBER_COMPLEX && number.parts[1] != 0);
}

bool swi_truth_of(swi_evaluator *e, const swi_node *node, const swi_value *value, bool *truth) {
    if (value->type == SWI_VALUE_TENSOR) {
        sw_scalar number;
        swi_context context = swi_context_at(e, node);
        sw_error *error = sw_item_at(&context.site, value->tensor, &number);
        *truth = !error && is_nonzero(number);
        return !error || swi_fail_with(e->failure, node->span, error, false);
    }
    if (value->type == SWI_VALUE_NUMBER)
        *truth = is_nonzero(value->number);
    else if (value->type == SWI_VALUE_STRING)
        *truth = *value->string;
    else
        *truth = swi_is_sequence(value) ? value->count > 0 : value->type != SWI_VALUE_NONE;
    return true;
}
