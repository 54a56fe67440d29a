#include "explain/sizes.h"

#include <string.h>

#include "base/escape.h"
#include "explain/fix.h"
#include "explain/render.h"
#include "history/axes.h"

static int64_t value_of(swi_size size) {
    return size.dim < 0 ? size.step->rank : swi_step_size(size.step, size.dim);
}

static swi_blame property_of(swi_size size) {
    return (swi_blame){.step = size.step,
                       .fault = size.dim < 0 ? SW_FAULT_RANK : SW_FAULT_SIZE,
                       .dims = {size.dim}};
}

static void write_size(swi_text *text, swi_size size) {
    swi_text_plain(text, size.name);
    swi_text_add(text, ", of shape ");
    swi_text_tuple(text, swi_step_shape(size.step));
    swi_text_fill(text, size.dim < 0 ? ", has {0 dim}" : ", has size {0} in dim {1}",
                  SWI_FACTS(value_of(size), size.dim));
}

/* The side that is not blamed gets its origin told too, since either may be the wrong one. */
static void write_origin(swi_text *text, swi_size size) {
    sw_finding aside = {0};
    swi_finding_blame(&aside, property_of(size));
    if (aside.since.length) {
        swi_text_add(text, ", since\n");
        swi_render_position(text, &aside.cause.view);
        swi_text_add(text, *aside.cause.view.file ? "  " : "");
        swi_text_plain(text, aside.cause.view.code);
        swi_text_add(text, *aside.cause.view.module ? " in " : "");
        swi_text_plain(text, aside.cause.view.module);
        swi_text_add(text, " ");
        swi_text_add_text(text, &aside.since);
    }
    text->failed |= aside.since.failed || swi_place_failed(&aside.cause);
    swi_text_free(&aside.since);
    swi_text_free(&aside.history);
    swi_place_free(&aside.cause);
}

/* Writes the rest of a finding. The other size is left out if it has no step. */
static void blame_first(sw_finding *finding, swi_size blamed, swi_size other) {
    write_size(&finding->because, blamed);
    if (other.step) {
        swi_text_add(&finding->because, ", but\n");
        write_size(&finding->because, other);
        write_origin(&finding->because, other);
    }
    swi_finding_blame(finding, property_of(blamed));
}

sw_error *swi_explain_sizes(const swi_attempt *attempt, sw_kind kind, const char *message,
                            swi_size blamed, swi_size other) {
    if (value_of(blamed) == value_of(other))
        return NULL;
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, kind);
    sw_finding *finding = &draft.finding;
    swi_text_add(&finding->message, message);
    blame_first(finding, blamed, other);
    swi_try_moves(swi_search_on(finding, blamed.step, NULL), blamed.dim, value_of(other));
    return swi_error_finish(&draft);
}

static const char *module_of(const sw_site *site) {
    return site && site->module ? site->module : "";
}

/* The step that made a size, which is NULL if the history is lost, and what it made it from. */
typedef struct size_origin {
    const swi_step *step;
    swi_axis_origin axis;
} size_origin;

static size_origin origin_of(swi_size size) {
    swi_blame blame = swi_blame_origin(property_of(size));
    size_origin origin = {.step = blame.step};
    if (blame.step && size.dim >= 0)
        origin.axis = swi_step_axis(blame.step, blame.dims[0]);
    return origin;
}

static bool was_changed(swi_size size) {
    const swi_step *step = origin_of(size).step;
    return step && step->parent;
}

static bool is_from_layer(swi_size size) {
    return was_changed(size) && origin_of(size).axis.change == SWI_AXIS_CREATED;
}

/* Another dim with the expected size, or -1. The batch has it only by chance, and so has an image's
 * height when a layer chose the channels. */
static int dim_meant(swi_size input, int64_t expected) {
    for (swi_size other = {.step = input.step, .dim = 1}; other.dim < input.step->rank; other.dim++)
        if (expected > 1 && value_of(other) == expected &&
            (!is_from_layer(input) || is_from_layer(other)))
            return other.dim;
    return -1;
}

/* Whether the size would be right, had a view not merged the batch into it. */
static bool holds_batch(swi_size input, int64_t expected) {
    size_origin origin = origin_of(input);
    return origin.axis.change == SWI_AXIS_MERGED && origin.axis.first == 0 &&
           value_of(input) ==
               swi_multiply_saturating(swi_step_size(origin.step->parent, 0), expected);
}

static bool may_blame_weight(const swi_mismatch *mismatch) {
    return mismatch->is_against_weight && *module_of(mismatch->attempt->site);
}

bool swi_may_rearrange(const swi_mismatch *mismatch) {
    swi_size input = mismatch->given;
    int64_t expected = mismatch->why->facts[0];
    if (!may_blame_weight(mismatch) || dim_meant(input, expected) >= 0)
        return true;
    bool equals_batch =
        input.dim == input.step->rank - 1 && swi_step_size(input.step, 0) == expected;
    return !is_from_layer(input) && !equals_batch;
}

/* Inside a module the weight is blamed, and so the line that built the layer, unless something
 * points to the input. In a loss, a size that some step changed is blamed before a given one. */
static bool blames_model(const sw_finding *finding, const swi_mismatch *mismatch) {
    int64_t expected = mismatch->why->facts[0];
    if (may_blame_weight(mismatch))
        return !finding->fix_count && dim_meant(mismatch->given, expected) < 0 &&
               !holds_batch(mismatch->given, expected);
    return mismatch->model.step && swi_call_has(mismatch->attempt->call, SWI_LOSS) &&
           !was_changed(mismatch->given) && was_changed(mismatch->model);
}

/* Writes " = 32 x 28 x 28" for a size that is several merged. Inside a module it otherwise writes
 * the layer or the operation that made the size, as in ", from conv1". */
static void write_provenance(swi_text *text, swi_size size, const char *own_module) {
    size_origin origin = origin_of(size);
    if (origin.axis.change == SWI_AXIS_MERGED) {
        for (int d = origin.axis.first; d <= origin.axis.last; d++)
            swi_text_fill(text, d == origin.axis.first ? " = {0}" : " x {0}",
                          SWI_FACTS(swi_step_size(origin.step->parent, d)));
    } else if (*own_module && was_changed(size)) {
        const char *module = module_of(&origin.step->site);
        swi_text_add(text, ", from ");
        if (is_from_layer(size) && *module && strcmp(module, own_module) != 0)
            swi_text_plain(text, module);
        else
            swi_call_write_name(text, &origin.step->site, &origin.step->call);
    }
}

void swi_word_mismatch(sw_finding *finding, const swi_mismatch *mismatch) {
    const swi_attempt *attempt = mismatch->attempt;
    const char *module = module_of(attempt->site);
    swi_size given = mismatch->given, model = mismatch->model;
    int64_t expected = mismatch->why->facts[0];
    if (*module)
        swi_text_plain(&finding->message, module);
    else
        swi_call_write_name(&finding->message, attempt->site, attempt->call);
    swi_text_add(&finding->message, " ");
    swi_text_fill(&finding->message, mismatch->why->reason, mismatch->why->facts);
    int meant = may_blame_weight(mismatch) ? dim_meant(given, expected) : -1;
    if (meant >= 0)
        swi_text_fill(&finding->message, ", though dim {0} has that size", SWI_FACTS(meant));
    else
        write_provenance(&finding->message, given, module);
    if (blames_model(finding, mismatch))
        blame_first(finding, model, given);
    else
        blame_first(finding, given, model);
    if (mismatch->is_against_weight)
        finding->mismatch = (swi_weight_mismatch){
            .is_known = true, .dim = given.dim, .weight_dim = model.dim, .expected = expected};
}

sw_error *swi_explain_layer_input(const swi_attempt *attempt, swi_size input, swi_size weight,
                                  int64_t groups) {
    int64_t expected = swi_multiply_saturating(value_of(weight), groups);
    if (value_of(input) == expected)
        return NULL;
    sw_refusal why = {.facts = {expected, value_of(input)},
                      .reason = input.dim == input.step->rank - 1
                                    ? "expects {0 feature} and gets {1}"
                                    : "expects {0 channel} and gets {1}"};
    swi_mismatch mismatch = {.attempt = attempt,
                             .why = &why,
                             .given = input,
                             .model = weight,
                             .is_against_weight = true};
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, SW_SIZE_MISMATCH);
    if (dim_meant(input, expected) >= 0)
        swi_try_moves(swi_search_on(&draft.finding, input.step, "input"), input.dim, expected);
    swi_word_mismatch(&draft.finding, &mismatch);
    return swi_error_finish(&draft);
}
