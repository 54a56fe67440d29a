#include "explain/copies.h"

#include <string.h>

const char *swi_copy_reason(const swi_step *step) {
    const swi_call *call = &step->call;
    if (call->rule == SWI_RULE_RESHAPE || call->rule == SWI_RULE_FLATTEN)
        return "the dims to merge are not adjacent in memory";
    if (call->rule == SWI_RULE_CONTIGUOUS && !call->form)
        return "the tensor is not contiguous";
    if (step->parent && step->parent->dtype != step->dtype)
        return "the dtype changes";
    if (call->rule == SWI_RULE_TO && call->numbers[1] != SW_PRESERVE_FORMAT)
        return "the memory format changes";
    bool is_inside_another = call->form && call->rule != SWI_RULE_TO;
    return is_inside_another ? "the operation cannot use the tensor as it lies" : SWI_ASKED_FOR;
}

bool swi_copy_is_hidden(const swi_step *step) {
    return strcmp(swi_copy_reason(step), SWI_ASKED_FOR) != 0;
}
