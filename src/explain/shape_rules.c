#include "explain/shape_rules.h"

#include <string.h>

#include "base/escape.h"
#include "base/workspace.h"
#include "explain/claims.h"
#include "explain/failures.h"
#include "explain/fix.h"
#include "history/pattern.h"

enum {
    NONE = -1,
    MOST_PARTS = 4
};

/* The operands' shapes, which a fix may have changed, and the labels of those read so far. */
typedef struct fitting {
    const swi_shape_rules *rules;
    sw_dims shapes[SW_MAX_SHAPE_RULES];
    const char *forms[SW_MAX_SHAPE_RULES]; /* This is NULL until one fits the operand's rank. */
    swi_label labels[SW_MAX_SHAPE_RULES][SW_MAX_DIMS];
    int operand, dim;      /* This is being checked. The dim is NONE while its rank is. */
    struct fitting *trial; /* This is room to check the rules on other shapes. */
} fitting;

/* An axis's size, and the dim that set it. Each is NONE if there is none. */
typedef struct expectation {
    int64_t size;
    int operand, dim;
} expectation;

static const expectation unknown = {NONE, NONE, NONE};

/* ---- Checking ---- */

static expectation expect_word(const fitting *fit, swi_label label) {
    for (size_t i = 0; i < fit->rules->size_count; i++) {
        sw_axis_size given = fit->rules->sizes[i];
        if (swi_same_label(label, (swi_label){.name = given.name, .length = strlen(given.name)}))
            return (expectation){given.size, NONE, NONE};
    }
    for (int k = 0; k <= fit->operand; k++) {
        int end = !fit->forms[k] ? 0 : k < fit->operand ? (int)fit->shapes[k].count : fit->dim;
        for (int d = 0; d < end; d++) {
            int64_t size = fit->shapes[k].values[d];
            if (swi_same_label(label, fit->labels[k][d]) &&
                (size != 1 || !fit->rules->operands[k].broadcasts))
                return (expectation){size, k, d};
        }
    }
    return unknown;
}

/* Gives what the settings and the dims before the one being checked ask of an axis. */
static expectation expect(const fitting *fit, swi_label label) {
    swi_label parts[MOST_PARTS];
    int count = swi_label_parts(label, parts, MOST_PARTS);
    expectation whole = expect_word(fit, count ? parts[0] : label);
    for (int i = 1; i < count && whole.size >= 0; i++) {
        int64_t factor = expect_word(fit, parts[i]).size;
        whole.size = factor < 0 ? NONE : swi_multiply_saturating(whole.size, factor);
    }
    return whole;
}

static bool has_ellipsis(const char *form) {
    return form[strcspn(form, ".|")] == '.';
}

static int ellipsis_length(const swi_label *labels, size_t rank) {
    for (size_t d = 0; d < rank; d++)
        if (labels[d].length && labels[d].from_right)
            return labels[d].from_right;
    return 0;
}

/* Returns the earlier operand that says how many dims the ellipsis of `form` has, or NONE. */
static int ellipsis_model(const fitting *fit, const char *form) {
    for (int k = 0; k < fit->operand && has_ellipsis(form); k++)
        if (fit->forms[k] && has_ellipsis(fit->forms[k]) && !fit->rules->operands[k].broadcasts)
            return k;
    return NONE;
}

static bool fits_rank(fitting *fit, const char *form) {
    int k = fit->operand, model = ellipsis_model(fit, form);
    if (!swi_read_term(&form, (int)fit->shapes[k].count, fit->labels[k]))
        return false;
    if (model == NONE)
        return true;
    int own = ellipsis_length(fit->labels[k], fit->shapes[k].count);
    int wanted = ellipsis_length(fit->labels[model], fit->shapes[model].count);
    return own == wanted || (own < wanted && fit->rules->operands[k].broadcasts);
}

static bool fits_operand(fitting *fit) {
    int k = fit->operand;
    const swi_shape_rule *rule = &fit->rules->operands[k];
    const char *form = rule->axes;
    while (form && !fits_rank(fit, form))
        form = swi_next_alternative(form);
    fit->dim = NONE;
    if (!(fit->forms[k] = form))
        return false;
    for (fit->dim = 0; fit->dim < (int)fit->shapes[k].count; fit->dim++) {
        int64_t size = fit->shapes[k].values[fit->dim];
        int64_t wanted = expect(fit, fit->labels[k][fit->dim]).size;
        if (wanted >= 0 && size != wanted && (size != 1 || !rule->broadcasts))
            return false;
    }
    return true;
}

/* Checks the operands in order, with `shape` in place of that of number `changed`. If it returns
 * false, `fit` is left at the dim that does not fit. */
static bool fits(fitting *fit, const swi_shape_rules *rules, int changed, sw_dims shape) {
    fit->rules = rules;
    for (int k = 0; k < SW_MAX_SHAPE_RULES && rules->operands[k].name; k++) {
        const swi_step *step = rules->operands[k].step;
        fit->operand = k;
        fit->forms[k] = NULL;
        fit->shapes[k] = k == changed || !step ? shape : swi_step_shape(step);
        if (step && !fits_operand(fit))
            return false;
    }
    return true;
}

/* ---- Wording ---- */

void swi_write_refuser(swi_text *text, const swi_attempt *attempt) {
    const sw_site *site = attempt->site;
    if (site && site->module && *site->module && (site->is_indirect || !site->spelling))
        swi_text_plain(text, site->module);
    else
        swi_call_write_name(text, attempt->site, attempt->call);
}

/* Digits at the end of a name only keep it apart from others. */
static void write_label(swi_text *text, swi_label label) {
    swi_label parts[MOST_PARTS] = {label};
    int count = (int)swi_max(swi_label_parts(label, parts, MOST_PARTS), 1);
    for (int i = 0; i < count; i++) {
        size_t length = parts[i].length;
        while (length && parts[i].name[length - 1] >= '0' && parts[i].name[length - 1] <= '9')
            length--;
        swi_text_add(text, i ? " x " : "");
        swi_text_add_bytes(text, parts[i].name, length);
        swi_text_add(text, length ? "" : "any");
    }
}

/* Gives the size that something other than that dim itself asks of dim `dim`, or NONE. */
static int64_t size_asked(const fitting *fit, const swi_label *labels, int dim) {
    expectation asked = expect(fit, labels[dim]);
    return asked.operand == fit->operand && asked.dim == dim ? NONE : asked.size;
}

static void write_axes(swi_text *text, const fitting *fit, const swi_label *labels, int rank,
                       bool has_sizes) {
    swi_text_add(text, "(");
    for (int d = 0; d < rank; d++) {
        int64_t size = has_sizes ? size_asked(fit, labels, d) : NONE;
        if (!has_sizes && labels[d].from_right && d > 0 && labels[d - 1].from_right)
            continue;
        swi_text_add(text, d ? ", " : "");
        if (size >= 0)
            swi_text_int(text, size);
        else if (labels[d].from_right)
            swi_text_add(text, has_sizes ? "any" : "...");
        else
            write_label(text, labels[d]);
    }
    swi_text_add(text, rank == 1 ? ",)" : ")");
}

/* Labels the dims that a form asks for, and returns their count. */
static int read_form(const fitting *fit, const char *form, swi_label *labels) {
    int rank = 0, model = ellipsis_model(fit, form);
    while (rank < SW_MAX_DIMS && !swi_read_term(&(const char *){form}, rank, labels))
        rank++;
    if (model != NONE)
        rank += ellipsis_length(fit->labels[model], fit->shapes[model].count);
    else if (form == fit->forms[fit->operand])
        rank = (int)fit->shapes[fit->operand].count;
    return rank <= SW_MAX_DIMS && swi_read_term(&form, rank, labels) ? rank : 0;
}

/* Writes "(batch x head, query, key) = (12, 7, 7)", less a side that would say nothing. */
static void write_form(swi_text *text, const fitting *fit, const char *form) {
    swi_label labels[SW_MAX_DIMS];
    int rank = read_form(fit, form, labels);
    bool has_names = false;
    int known = 0;
    for (int d = 0; d < rank; d++) {
        has_names |= !labels[d].from_right;
        if (size_asked(fit, labels, d) >= 0)
            known++;
    }
    bool has_sizes = known == rank || fit->dim != NONE;
    if (has_names || !has_sizes)
        write_axes(text, fit, labels, rank, false);
    swi_text_add(text, has_names && has_sizes ? " = " : "");
    if (has_sizes)
        write_axes(text, fit, labels, rank, true);
}

static void write_message(swi_text *text, const swi_attempt *attempt, const fitting *fit) {
    const swi_shape_rule *rule = &fit->rules->operands[fit->operand];
    const char *chosen = fit->forms[fit->operand];
    swi_write_refuser(text, attempt);
    swi_text_add(text, " expects ");
    swi_text_plain(text, rule->name);
    swi_text_add(text,
                 rule->kind == SW_BROADCAST_MISMATCH ? " to broadcast to " : " to have shape ");
    for (const char *form = chosen ? chosen : rule->axes; form;) {
        write_form(text, fit, form);
        form = chosen ? NULL : swi_next_alternative(form);
        swi_text_add(text, form ? " or " : "");
    }
    swi_text_tuples(text, ", and gets {}", &fit->shapes[fit->operand]);
}

/* Says whether everything would fit, were the operand without one of its long dims. */
static bool has_surplus_dim(const fitting *fit, int operand) {
    sw_dims shape = swi_step_shape(fit->rules->operands[operand].step);
    int64_t rest[SW_MAX_DIMS];
    for (size_t surplus = 0; surplus < shape.count; surplus++) {
        for (size_t d = 0; d + 1 < shape.count; d++)
            rest[d] = shape.values[d < surplus ? d : d + 1];
        if (shape.values[surplus] != 1 &&
            fits(fit->trial, fit->rules, operand, sw_dims_of(rest, shape.count - 1)))
            return true;
    }
    return false;
}

static swi_claim claim_on(const swi_shape_rules *rules, int operand, int dim) {
    const swi_shape_rule *rule = &rules->operands[operand];
    return (swi_claim){.name = rule->name,
                       .property = {.step = rule->step,
                                    .fault = dim == NONE ? SW_FAULT_RANK : SW_FAULT_SIZE,
                                    .dims = {dim == NONE ? 0 : dim}}};
}

/* Where ranks differ by a long dim, the shape matters more than the rank: the prediction (8, 2)
 * owes its last dim to the last layer, and its rank to some earlier mean. */
static void blame_rank(sw_finding *finding, const fitting *fit) {
    const char *form = fit->rules->operands[fit->operand].axes;
    int model = ellipsis_model(fit, form);
    swi_claim claims[2] = {claim_on(fit->rules, fit->operand, NONE)};
    claims[0].wanted = read_form(fit, form, (swi_label[SW_MAX_DIMS]){{0}});
    if (model != NONE)
        claims[1] = claim_on(fit->rules, model, NONE);
    bool is_own = model != NONE && has_surplus_dim(fit, fit->operand);
    if (is_own || (model != NONE && has_surplus_dim(fit, model))) {
        claims[0].property.fault = claims[1].property.fault = SW_FAULT_SHAPE;
        claims[is_own ? 1 : 0].standing = SWI_MODEL;
    }
    swi_word_claims(finding, claims, model == NONE ? 1 : 2, false);
}

/* A dim that has only the batch of (batch head) has the right size, and the wrong form. */
static bool lacks_repeats(const fitting *fit, int64_t *repeats) {
    swi_label parts[MOST_PARTS];
    if (fit->dim == NONE ||
        swi_label_parts(fit->labels[fit->operand][fit->dim], parts, MOST_PARTS) != 2)
        return false;
    expectation outer = expect(fit, parts[0]);
    *repeats = expect(fit, parts[1]).size;
    return outer.operand != NONE && outer.size == fit->shapes[fit->operand].values[fit->dim];
}

static void blame_size(sw_finding *finding, const fitting *fit) {
    swi_claim claims[2] = {claim_on(fit->rules, fit->operand, fit->dim)};
    expectation model = expect(fit, fit->labels[fit->operand][fit->dim]);
    claims[0].wanted = model.size;
    if (lacks_repeats(fit, &(int64_t){0})) {
        claims[0].property.fault = SW_FAULT_SHAPE;
        model = unknown;
    } else if (model.operand != NONE) {
        claims[1] = claim_on(fit->rules, model.operand, model.dim);
        claims[1].standing = SWI_MODEL;
    }
    swi_word_claims(finding, claims, model.operand == NONE ? 1 : 2, false);
}

/* ---- Fixes ---- */

static bool retry(const swi_search *search, const sw_layout *changed, sw_dtype dtype,
                  sw_layout *result) {
    (void)dtype;
    const fitting *fit = search->context;
    swi_layout_copy(result, changed);
    return fits(fit->trial, fit->rules, (int)search->number, swi_shape(changed));
}

static swi_search search_on(sw_finding *finding, const fitting *fit, int operand) {
    const swi_shape_rules *rules = fit->rules;
    const char *name = rules->operands[operand].name, *space = strrchr(name, ' ');
    swi_search search =
        swi_search_on(finding, rules->operands[operand].step, space ? space + 1 : name);
    search.retry = retry;
    search.context = fit;
    search.number = (size_t)operand;
    return search;
}

static bool lay_out_repeats(swi_viewing *view) {
    sw_layout grown;
    swi_layout_copy(&grown, view->in);
    int64_t *size = &grown.shape[view->call->numbers[1]];
    view->copies = true;
    return swi_multiply(*size, view->call->numbers[0], size) &&
           sw_layout_dense(swi_shape(&grown), SW_CONTIGUOUS_FORMAT, view->out, view->why);
}

static bool try_repeating(swi_search search, const fitting *fit) {
    static const swi_op repeat = {
        .form = "repeat_interleave(%i, %a)", .traits = SWI_INTERLEAVES, .layout = lay_out_repeats};
    swi_call call = {.op = &repeat, .numbers = {0, fit->dim}};
    return lacks_repeats(fit, &call.numbers[0]) && swi_try_call(search, call, NULL);
}

/* Swapping two of many dims would disturb the order of those between them. */
static void try_reordering(swi_search search, const fitting *fit) {
    const int most_dims_swapped = 3;
    assert(search.operand);
    int64_t wanted = expect(fit, fit->labels[fit->operand][fit->dim]).size;
    if (!swi_try_moves(search, fit->dim, wanted) && search.operand->rank <= most_dims_swapped)
        swi_try_transposes(search);
}

static void guess(sw_finding *finding, const fitting *fit) {
    const swi_shape_rules *rules = fit->rules;
    swi_search own = search_on(finding, fit, fit->operand);
    if (fit->dim != NONE) {
        if (rules->operands[fit->operand].kind == SW_BROADCAST_MISMATCH)
            swi_try_realignments(own, NULL);
        else if (!try_repeating(own, fit))
            try_reordering(own, fit);
        return;
    }
    int model = ellipsis_model(fit, rules->operands[fit->operand].axes);
    if (model != NONE)
        swi_try_squeezes(search_on(finding, fit, model), NULL);
    if (!swi_try_squeezes(own, NULL))
        swi_try_unsqueezes(own);
}

/* If an operand would fit with the batch of one that a squeeze() took, that is the whole story. */
static bool blame_squeeze(sw_finding *finding, const fitting *fit) {
    for (int k = 0; k <= fit->operand; k++) {
        swi_claim claim = claim_on(fit->rules, k, NONE);
        if (claim.property.step && swi_try_keeping_batch(search_on(finding, fit, k))) {
            swi_word_claims(finding, &claim, 1, true);
            return true;
        }
    }
    return false;
}

static sw_error *explain(const swi_attempt *attempt, const fitting *fit) {
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, fit->rules->operands[fit->operand].kind);
    write_message(&draft.finding.message, attempt, fit);
    if (!blame_squeeze(&draft.finding, fit)) {
        guess(&draft.finding, fit);
        (fit->dim == NONE ? blame_rank : blame_size)(&draft.finding, fit);
    }
    return swi_error_finish(&draft);
}

sw_error *swi_explain_misfit(const swi_attempt *attempt, const swi_shape_rules *rules) {
    fitting *fit = swi_workspace_take(2 * sizeof *fit);
    if (!fit)
        return &swi_out_of_memory_error;
    fit->trial = fit + 1;
    sw_error *error = fits(fit, rules, NONE, SW_NO_DIMS) ? NULL : explain(attempt, fit);
    swi_workspace_release(fit);
    return error;
}
