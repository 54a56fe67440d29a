/* Trying a proposal, and wording it. */
#include "explain/fix.h"

#include <string.h>

static bool run(const swi_call *call, sw_layout *layout, sw_dtype *dtype, int64_t *copied) {
    sw_layout next;
    bool copies;
    if (!swi_call_apply(call, layout, &next, &copies, NULL))
        return false;
    *layout = next;
    if (call->rule == SWI_RULE_TO)
        *dtype = (sw_dtype)call->numbers[0];
    int64_t nbytes = swi_multiply_saturating(sw_layout_numel(layout), sw_dtype_size(*dtype));
    return !copies || swi_add(*copied, nbytes, copied);
}

static void write_code(swi_text *code, const swi_proposal *proposal) {
    swi_text_add(code, proposal->before ? proposal->before : "");
    for (int i = 0; i < proposal->count; i++) {
        bool follows = i > 0 || proposal->before;
        swi_text_add(code, follows && proposal->calls[i].rule != SWI_RULE_INDEX ? "." : "");
        swi_call_write(code, NULL, &proposal->calls[i]);
    }
    swi_text_add(code, proposal->after ? proposal->after : "");
}

static void write_effect(swi_fix *fix, const swi_proposal *proposal, const sw_layout *result) {
    swi_text_add(&fix->effect, "copies ");
    if (fix->view.bytes_copied)
        swi_text_size(&fix->effect, (double)fix->view.bytes_copied);
    swi_text_add(&fix->effect, fix->view.bytes_copied ? "; " : "nothing; ");
    if (proposal->remark) {
        swi_text_add(&fix->effect, proposal->remark);
    } else if (fix->view.bytes_copied && proposal->same_values) {
        swi_text_add(&fix->effect, "writes no longer reach the original");
    } else {
        swi_text_add(&fix->effect, "gives shape ");
        swi_text_tuple(&fix->effect, swi_shape(result));
    }
}

static bool is_offered(const sw_finding *finding, const swi_text *code) {
    for (size_t i = 0; i < finding->fix_count && !code->failed; i++)
        if (strcmp(swi_text_string(&finding->fixes[i].code), swi_text_string(code)) == 0)
            return true;
    return false;
}

bool swi_try_fix(sw_finding *finding, const swi_step *input, const swi_proposal *proposal) {
    swi_fix fix = {.view.same_values = proposal->same_values};
    sw_layout layout;
    sw_dtype dtype = input->dtype;
    swi_step_layout(input, &layout);
    for (int i = 0; i < proposal->count; i++)
        if (!run(&proposal->calls[i], &layout, &dtype, &fix.view.bytes_copied))
            return false;
    sw_layout tested = layout;
    if (proposal->test && !run(proposal->test, &tested, &dtype, &(int64_t){0}))
        return false;
    write_code(&fix.code, proposal);
    if (finding->fix_count == SWI_MAX_FIXES || is_offered(finding, &fix.code)) {
        swi_text_free(&fix.code);
        return true;
    }
    write_effect(&fix, proposal, &layout);
    finding->fixes[finding->fix_count++] = fix;
    return true;
}
