#include "history/use.h"

#include <string.h>

#include "history/axes.h"
#include "history/provenance.h"

static const swi_used_dim nowhere = {.operand = -1, .dim = -1};

static bool read_term(swi_use *use, int operand, const char **cursor) {
    const swi_step *step = use->steps[operand];
    if (step)
        return swi_read_term(cursor, step->rank, use->labels[operand]);
    *cursor += strcspn(*cursor, ",-|");
    return true;
}

/* Operands past the last term get no labels, and neither does a result that its term misfits. */
static bool read_alternative(swi_use *use, const char *cursor) {
    memset(use->labels, 0, sizeof use->labels);
    const char *result = swi_result_term(cursor);
    for (int k = 0; k < use->count; k++, cursor++) {
        if (!read_term(use, k, &cursor))
            return false;
        if (*cursor != ',')
            break;
    }
    if (result)
        read_term(use, SWI_RESULT, &result);
    return true;
}

static void label_from_right(swi_use *use, int operand, uint64_t dims) {
    const swi_step *step = use->steps[operand];
    for (int d = 0; step && d < step->rank; d++)
        if (dims & swi_bit(d))
            use->labels[operand][d] =
                (swi_label){.name = "...", .length = strlen("..."), .from_right = step->rank - d};
}

/* The operands of a join agree in each dim that the result keeps. */
static void label_join(swi_use *use) {
    const swi_step *result = use->steps[SWI_RESULT];
    uint64_t kept = 0;
    for (int d = 0; d < result->rank; d++) {
        swi_axis_origin origin = swi_step_axis(result, d);
        kept |= origin.change == SWI_AXIS_KEPT ? swi_bit(origin.first) : 0;
    }
    for (int k = 0; k < use->count; k++)
        label_from_right(use, k, kept);
}

void swi_use_label(swi_use *use, const char *pattern) {
    use->has_pattern = false;
    for (int k = 0; k <= SWI_RESULT; k++)
        if (use->steps[k] && use->steps[k]->rank > SWI_USED_RANK)
            return;
    for (; pattern && !use->has_pattern; pattern = swi_next_alternative(pattern))
        use->has_pattern = read_alternative(use, pattern);
    if (use->has_pattern || !swi_call_has(use->call, SWI_BROADCASTS | SWI_JOINS))
        return;
    memset(use->labels, 0, sizeof use->labels);
    use->has_pattern = true;
    if (swi_call_has(use->call, SWI_JOINS))
        label_join(use);
    else
        for (int k = 0; k <= SWI_RESULT; k++)
            label_from_right(use, k, UINT64_MAX);
}

swi_label swi_use_label_at(const swi_use *use, swi_used_dim at) {
    return use->has_pattern && at.dim >= 0 ? use->labels[at.operand][at.dim] : (swi_label){0};
}

const swi_axis *swi_use_axis(const swi_use *use, swi_used_dim at) {
    return at.operand < 0 || at.dim < 0 ? NULL : swi_axis_of(use->steps[at.operand], at.dim);
}

swi_used_dim swi_use_find(const swi_use *use, swi_label label) {
    swi_used_dim found = nowhere;
    for (int k = 0; k < use->count && use->has_pattern && label.length; k++)
        for (int d = 0; use->steps[k] && d < use->steps[k]->rank; d++) {
            if (!swi_same_label(use->labels[k][d], label))
                continue;
            if (swi_step_size(use->steps[k], d) != 1)
                return (swi_used_dim){k, d};
            if (found.operand < 0)
                found = (swi_used_dim){k, d};
        }
    return found;
}

int swi_use_dim_called(const swi_use *use, int operand, const char *word) {
    const swi_step *step = use->has_pattern ? use->steps[operand] : NULL;
    for (int d = 0; step && d < step->rank; d++)
        if (swi_label_is(use->labels[operand][d], word))
            return d;
    return -1;
}

uint64_t swi_use_carry(const swi_use *use, int operand, uint64_t dims) {
    const swi_step *result = use->steps[SWI_RESULT], *step = use->steps[operand];
    if (step == result)
        return dims;
    bool is_parent = swi_is_parent(step, result);
    uint64_t carried = 0;
    for (int d = 0; d < result->rank && dims; d++) {
        swi_label label = swi_use_label_at(use, (swi_used_dim){SWI_RESULT, d});
        uint64_t from = 0;
        for (int own = 0; own < step->rank && label.length; own++)
            from |= swi_same_label(use->labels[operand][own], label) ? swi_bit(own) : 0;
        swi_axis_origin origin = swi_step_axis(result, d);
        if (!label.length && is_parent && origin.first >= 0 && origin.change != SWI_AXIS_REDUCED)
            from = swi_first_bits(origin.last + 1) & ~swi_first_bits(origin.first);
        carried |= from & dims ? swi_bit(d) : 0;
    }
    return carried;
}

/* Two merged axes whose parts have the same sizes are paired part by part too. */
static void unite(const swi_axis *a, const swi_axis *b) {
    bool are_alike = a->making == SWI_MADE_PRODUCT && b->making == SWI_MADE_PRODUCT &&
                     a->source_count == b->source_count;
    for (int i = 0; are_alike && i < a->source_count; i++)
        are_alike = a->sources[i]->size == b->sources[i]->size &&
                    a->sources[i]->making != SWI_MADE_COPIES &&
                    b->sources[i]->making != SWI_MADE_COPIES;
    for (int i = 0; are_alike && i < a->source_count; i++)
        swi_axes_unite(a->sources[i], b->sources[i]);
    swi_axes_unite(a, b);
}

void swi_use_settle(const swi_use *use) {
    for (int k = 0; k <= SWI_RESULT && use->has_pattern; k++)
        for (int d = 0; use->steps[k] && d < use->steps[k]->rank; d++) {
            swi_label label = use->labels[k][d];
            const swi_axis *axis = swi_axis_of(use->steps[k], d),
                           *first = swi_use_axis(use, swi_use_find(use, label));
            /* An axis of size 1 may be there only to broadcast. */
            if (axis && first && axis->size == first->size && axis->size != 1)
                unite(axis, first);
            if (axis && (!first || axis->size == first->size))
                swi_axis_add_roles(axis, swi_role_called(label));
        }
}
