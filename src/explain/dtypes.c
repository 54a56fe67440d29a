/* Finding the operand whose dtype stood in a call's way.
 *
 * No operation needs a rule for this. The call is tried again with one operand converted, or all
 * those of one dtype, and each conversion that works is a cure. Where there are several, as when
 * either the input or the weights could change, the operand with the oddest dtype is blamed. */
#include "base/dtype.h"
#include "explain/fix.h"
#include "explain/operands.h"

typedef struct cure {
    sw_conversion conversion;
    sw_trial_result result;
} cure;

static bool is_float(sw_dtype dtype) {
    return sw_dtype_kind(dtype) == SW_NUMBER_FLOAT;
}

static bool is_integer(sw_dtype dtype) {
    return sw_dtype_kind(dtype) == SW_NUMBER_INT || sw_dtype_kind(dtype) == SW_NUMBER_UINT;
}

static bool has_dtype(const swi_arguments *arguments, size_t k, sw_dtype dtype) {
    return arguments->values[k].step && arguments->values[k].step->dtype == dtype;
}

/* ---- The search ---- */

typedef struct search {
    const swi_arguments *arguments;
    uint32_t tried; /* This has a bit for each dtype. */
    cure best;
} search;

/* Of the conversions that change values, any other says more than one to bool, which any number
 * survives. */
static void try_dtype(search *self, sw_dtype dtype) {
    if (self->best.result == SW_TRIAL_WORKS || self->tried >> dtype & 1)
        return;
    self->tried |= 1U << dtype;
    sw_conversion conversion = self->best.conversion;
    conversion.dtype = dtype;
    sw_trial_result result = self->arguments->trial(self->arguments->context, &conversion);
    if (result > self->best.result ||
        (result == self->best.result && self->best.conversion.dtype == SW_BOOL))
        self->best = (cure){.conversion = conversion, .result = result};
}

static void try_others(search *self, bool only_floats) {
    for (size_t k = 0; k < self->arguments->count; k++) {
        const swi_step *other = self->arguments->values[k].step;
        if (other && (!only_floats || is_float(other->dtype)))
            try_dtype(self, other->dtype);
    }
}

/* Integers that are all 0 or 1 are tried as a mask first: attention would take them as floats too,
 * but would add them to its scores. */
static cure find_cure(const swi_arguments *arguments, size_t k, bool includes_peers) {
    sw_dtype own = arguments->values[k].step->dtype;
    search self = {.arguments = arguments,
                   .tried = 1U << own,
                   .best.conversion = {.argument = k, .includes_peers = includes_peers}};
    if (is_integer(own))
        try_dtype(&self, SW_BOOL);
    try_others(&self, true);
    try_dtype(&self, SW_FLOAT32);
    try_dtype(&self, SW_BOOL);
    try_dtype(&self, SW_INT64);
    try_others(&self, false);
    return self.best;
}

/* ---- The choice ---- */

typedef enum oddness {
    SETTLED,     /* The program chose the dtype for its weights, or has run a layer in it. */
    DEFAULT,     /* The tensor got float32 without asking. */
    CONVERTED,   /* The program converted it, and no layer has taken it so yet. */
    UNASKED,     /* It came with another dtype, as from NumPy, or got one as under autocast. */
    ANOTHER_KIND /* It does not hold floats. */
} oddness;

static const swi_step *dtype_origin(const swi_step *step) {
    return swi_blame_culprit((swi_blame){.step = step, .fault = SW_FAULT_DTYPE}).step;
}

/* Returns the step whose dtype the origin changed, or NULL if the tensor was made with it. */
static const swi_step *before_origin(const swi_step *origin) {
    return origin && !swi_imports_array(origin) ? origin->parent : NULL;
}

static bool has_passed_a_layer(const swi_step *step) {
    for (sw_dtype dtype = step->dtype; step && step->dtype == dtype; step = step->parent)
        if (step->site.module && step->call.fresh && step->effect == SWI_ALLOCATED)
            return true;
    return false;
}

static oddness oddness_of(swi_argument argument) {
    sw_dtype dtype = argument.step->dtype;
    const swi_step *origin = dtype_origin(argument.step);
    if (!is_float(dtype))
        return ANOTHER_KIND;
    bool is_born_narrow = origin && !before_origin(origin) && dtype != swi_compute_dtype(dtype);
    if (is_born_narrow || (origin && origin->call.op == &swi_op_to))
        return argument.is_parameter || has_passed_a_layer(argument.step) ? SETTLED : CONVERTED;
    return dtype == SW_FLOAT32 ? DEFAULT : UNASKED;
}

/* A cure that converts several operands is as odd as the least odd of them. */
static oddness oddness_of_cure(const swi_arguments *arguments, sw_conversion conversion) {
    swi_argument first = arguments->values[conversion.argument];
    oddness least = oddness_of(first);
    for (size_t k = 0; conversion.includes_peers && k < arguments->count; k++)
        if (has_dtype(arguments, k, first.step->dtype) && oddness_of(arguments->values[k]) < least)
            least = oddness_of(arguments->values[k]);
    return least;
}

static void consider(const swi_arguments *arguments, cure found, cure *best) {
    if (found.result == SW_TRIAL_FAILS)
        return;
    int order = best->result == SW_TRIAL_FAILS
                    ? 1
                    : swi_compare(oddness_of_cure(arguments, found.conversion),
                                  oddness_of_cure(arguments, best->conversion));
    if (order > 0 || (order == 0 && found.result > best->result))
        *best = found;
}

static bool has_earlier_namesake(const swi_arguments *arguments, size_t k) {
    for (size_t earlier = 0; earlier < k; earlier++)
        if (has_dtype(arguments, earlier, arguments->values[k].step->dtype) &&
            strcmp(arguments->values[earlier].name, arguments->values[k].name) == 0)
            return true;
    return false;
}

/* Tries each operand that has the dtype of operand `first`, and failing that all of them at once.
 */
static void search_peers(const swi_arguments *arguments, size_t first, cure *best) {
    size_t peers = 0;
    bool is_cured = false;
    for (size_t k = first; k < arguments->count; k++) {
        if (!has_dtype(arguments, k, arguments->values[first].step->dtype) ||
            has_earlier_namesake(arguments, k))
            continue;
        peers++;
        cure found = find_cure(arguments, k, false);
        is_cured |= found.result != SW_TRIAL_FAILS;
        consider(arguments, found, best);
    }
    if (!is_cured && peers > 1)
        consider(arguments, find_cure(arguments, first, true), best);
}

/* ---- The words ---- */

static swi_call conversion_call(sw_dtype dtype) {
    static const char *const methods[] = {
        [SW_BOOL] = "bool()",     [SW_INT32] = "int()",         [SW_INT64] = "long()",
        [SW_FLOAT16] = "half()",  [SW_BFLOAT16] = "bfloat16()", [SW_FLOAT32] = "float()",
        [SW_FLOAT64] = "double()"};
    swi_call call = swi_to_call(dtype, SW_PRESERVE_FORMAT);
    call.form = (size_t)dtype < SWI_COUNT(methods) ? methods[dtype] : NULL;
    return call;
}

/* A conversion to another kind of number stays at the failed call, since the program may use the
 * tensor elsewhere as it is. So does one of floats that only this call cannot take, with no peer to
 * match. The positions that argmax gives are not made scores by converting. */
static void offer_conversion(sw_finding *finding, swi_argument argument, sw_conversion conversion,
                             bool has_peer) {
    const swi_step *step = argument.step, *origin = dtype_origin(step);
    const swi_step *before = before_origin(origin);
    swi_call call = conversion_call(conversion.dtype);
    if (before && swi_call_has(&origin->call, SWI_REDUCES) && is_float(before->dtype) &&
        is_integer(step->dtype) && is_float(conversion.dtype))
        return;
    bool is_meant = !has_peer && is_float(step->dtype) && is_float(conversion.dtype);
    bool may_go_back = origin && !is_meant && (!origin->site.is_indirect || argument.is_parameter);
    if (may_go_back && before && origin->call.op == &swi_op_to &&
        before->dtype == conversion.dtype && origin->numel == step->numel)
        swi_try_call(swi_search_earlier(finding, origin), call,
                     "in place of that earlier conversion");
    else if (may_go_back && !before &&
             sw_dtype_kind(step->dtype) == sw_dtype_kind(conversion.dtype))
        swi_try_call(swi_search_on(finding, origin, finding->cause.view.code), call,
                     "where it was made");
    else
        swi_try_call(swi_search_on(finding, step, swi_last_word(argument.name)), call,
                     conversion.includes_peers     ? "and likewise the other operands of its dtype"
                     : conversion.dtype == SW_BOOL ? "true where it holds 1"
                                                   : "the call then works");
}

/* Names the call at which the dtype spread from another tensor to this one. */
static void relate_promotion(sw_finding *finding, swi_blame dtype) {
    const swi_step *step = swi_blame_origin(dtype).step;
    if (!step || step == dtype_origin(dtype.step) || !is_float(step->parent->dtype))
        return;
    swi_text *text = swi_finding_add_related(finding, &step->site, &step->call);
    if (text)
        swi_text_fill(text, "promoted {0:dtype} to {1:dtype}",
                      SWI_FACTS(step->parent->dtype, step->dtype));
}

/* Names the line that gave the dtype to the array that the tensor was made of. */
static void relate_array(sw_finding *finding, const swi_step *step) {
    const swi_step *origin = dtype_origin(step);
    if (origin && swi_imports_array(origin) && origin->parent->dtype == origin->dtype)
        swi_finding_relate(finding, (swi_blame){.step = origin->parent, .fault = SW_FAULT_DTYPE});
}

static void word_cure(sw_finding *finding, const swi_arguments *arguments, cure found) {
    swi_argument blamed = arguments->values[found.conversion.argument];
    sw_dtype wanted = found.conversion.dtype;
    swi_text_add(&finding->message, " cannot take ");
    swi_text_plain(&finding->message, blamed.name);
    swi_text_fill(&finding->message, " as {0:dtype}, but can as {1:dtype}",
                  SWI_FACTS(blamed.step->dtype, wanted));
    swi_claim claims[2] = {swi_claim_on(blamed, SW_FAULT_DTYPE, 0)};
    size_t count = 1;
    for (size_t k = 0; k < arguments->count && count == 1; k++)
        if (has_dtype(arguments, k, wanted))
            claims[count++] = swi_claim_on(arguments->values[k], SW_FAULT_DTYPE, 0);
    swi_word_claims(finding, claims, count, true);
    relate_promotion(finding, claims->property);
    relate_array(finding, blamed.step);
    if (found.result == SW_TRIAL_WORKS)
        offer_conversion(finding, blamed, found.conversion, count > 1);
    else
        swi_text_fill(&finding->because,
                      "\nit holds values that {0:dtype} cannot, so converting it is no cure",
                      SWI_FACTS(wanted));
}

bool swi_word_dtypes(sw_finding *finding, const sw_site *site, const swi_arguments *arguments) {
    cure best = {.result = SW_TRIAL_FAILS};
    uint32_t seen = 0;
    for (size_t k = 0; arguments->trial && k < arguments->count; k++) {
        const swi_step *step = arguments->values[k].step;
        if (step && !(seen >> step->dtype & 1)) {
            seen |= 1U << step->dtype;
            search_peers(arguments, k, &best);
        }
    }
    if (best.result == SW_TRIAL_FAILS)
        return false;
    swi_write_subject(finding, site);
    word_cure(finding, arguments, best);
    return true;
}
