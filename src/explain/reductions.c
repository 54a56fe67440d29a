#include "explain/reductions.h"

#include "base/dtype.h"
#include "explain/failures.h"
#include "explain/fix.h"

sw_error *swi_explain_unreducible(const swi_attempt *attempt, const char *reason) {
    sw_dtype dtype = attempt->input->dtype;
    sw_error draft;
    swi_draft_failure(&draft, attempt, &(sw_refusal){.reason = reason, .facts = {dtype}});
    /* Every reduction takes float32. The other rules cannot be tried without running them. */
    if (attempt->call->rule == SWI_RULE_REDUCE && swi_dtypes[dtype].kind != SW_NUMBER_COMPLEX) {
        swi_call convert = {
            .rule = SWI_RULE_TO, .form = "float()", .numbers = {SW_FLOAT32, SW_PRESERVE_FORMAT}};
        swi_proposal proposal = {
            .calls = {convert, *attempt->call}, .count = 2, .remark = "computes in float32"};
        swi_try_fix(&draft.finding, attempt->input, &proposal);
    }
    return swi_error_finish(&draft);
}
