#include "explain/sizes.h"

#include "base/escape.h"
#include "explain/fix.h"
#include "explain/render.h"

static int64_t value_of(swi_size size) {
    return size.dim < 0 ? size.step->rank : swi_step_size(size.step, size.dim);
}

static swi_blame property_of(swi_size size) {
    return (swi_blame){size.step, size.dim < 0 ? SW_FAULT_RANK : SW_FAULT_SIZE, {size.dim}};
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
    swi_text_free(&aside.since);
    swi_text_free(&aside.history);
    swi_place_free(&aside.cause);
}

/* Another dim of the blamed tensor may have the size that is wanted. */
static void propose_move(sw_finding *finding, swi_size blamed, int64_t wanted) {
    for (int64_t d = blamed.step->rank - 1, place = blamed.dim; d >= 0 && place >= 0; d--) {
        swi_call move = {SWI_RULE_MOVEDIM, .lists = {sw_dims_of(&d, 1), sw_dims_of(&place, 1)}};
        if (wanted > 1 && swi_step_size(blamed.step, (int)d) == wanted)
            swi_try_fix(finding, blamed.step, &(swi_proposal){{move}, .count = 1});
    }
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
    propose_move(finding, blamed, value_of(other));
    return swi_error_finish(&draft);
}
