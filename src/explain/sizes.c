#include "explain/sizes.h"

#include <string.h>

#include "base/escape.h"
#include "explain/failures.h"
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

sw_error *swi_explain_sizes(const swi_attempt *attempt, sw_kind kind, const char *message,
                            swi_size blamed, swi_size other) {
    if (value_of(blamed) == value_of(other))
        return NULL;
    sw_error draft;
    swi_error_begin(&draft, attempt, SW_RUNTIME_ERROR, kind);
    sw_finding *finding = &draft.finding;
    swi_text_add(&finding->message, message);
    write_size(&finding->because, blamed);
    swi_text_add(&finding->because, ", but\n");
    write_size(&finding->because, other);
    write_origin(&finding->because, other);
    swi_finding_blame(finding, property_of(blamed));
    swi_try_moves(swi_search_on(finding, blamed.step, NULL), blamed.dim, value_of(other));
    return swi_error_finish(&draft);
}

static const char *module_of(const sw_site *site) {
    return site && site->module ? site->module : "";
}

/* " = 32 x 28 x 28" for a size that is several merged, and else ", from conv1". */
static void write_provenance(swi_text *text, swi_size size, const char *own_module) {
    swi_blame origin = swi_blame_origin(property_of(size));
    if (!origin.step)
        return;
    swi_axis_origin axis =
        size.dim < 0 ? (swi_axis_origin){0} : swi_step_axis(origin.step, origin.dims[0]);
    const char *module = module_of(&origin.step->site);
    if (axis.change == SWI_AXIS_MERGED) {
        for (int d = axis.first; d <= axis.last; d++)
            swi_text_fill(text, d == axis.first ? " = {0}" : " x {0}",
                          SWI_FACTS(swi_step_size(origin.step->parent, d)));
    } else if (*module && strcmp(module, own_module) != 0) {
        swi_text_add(text, ", from ");
        swi_text_plain(text, module);
    }
}

void swi_word_mismatch(sw_finding *finding, const swi_attempt *attempt, const sw_refusal *why,
                       swi_size given, swi_size model) {
    const char *module = module_of(attempt->site);
    if (*module)
        swi_text_plain(&finding->message, module);
    else
        swi_call_write_name(&finding->message, attempt->site, attempt->call);
    swi_text_add(&finding->message, " ");
    swi_text_fill(&finding->message, why->reason, why->facts);
    write_provenance(&finding->message, given, module);
    write_size(&finding->because, given);
    if (model.step) {
        swi_text_add(&finding->because, ", but\n");
        write_size(&finding->because, model);
        write_origin(&finding->because, model);
    }
    swi_finding_blame(finding, property_of(given));
}
