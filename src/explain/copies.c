#include "explain/copies.h"

#include "ops/view/descriptors.h"

/* Why the step copied, or NULL if that is what its call is for. A copy that another operation makes
 * on its way is written in that operation's form. */
static const char *hidden_reason(const swi_step *step) {
    const swi_call *call = &step->call;
    if (swi_call_has(call, SWI_REGROUPS))
        return "the dims to merge are not adjacent in memory";
    if (call->op == &swi_op_contiguous && !call->form)
        return "the tensor is not contiguous";
    if (step->parent && step->parent->dtype != step->dtype)
        return "the dtype changes";
    if (call->op == &swi_op_to)
        return call->keeps_order ? NULL : "the memory format changes";
    return call->form || swi_call_has(call, SWI_MOVES)
               ? "the operation cannot use the tensor as it lies"
               : NULL;
}

const char *swi_copy_reason(const swi_step *step) {
    return swi_copy_is_hidden(step) ? hidden_reason(step) : SWI_ASKED_FOR;
}

bool swi_copy_is_hidden(const swi_step *step) {
    return hidden_reason(step) != NULL;
}
