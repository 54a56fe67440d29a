/* real, imag and conj. */
#include <stridewise/elementwise.h>

#include "tensor/tensor.h"

static bool is_complex(const sw_tensor *tensor) {
    return swi_dtypes[tensor->step->dtype].kind == SW_NUMBER_COMPLEX;
}

static sw_tensor *part_of(const sw_site *site, const sw_tensor *tensor, bool is_imaginary) {
    swi_call call = {.form = is_imaginary ? "imag" : "real", .verb = "take a part of"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    if (!is_complex(tensor))
        return is_imaginary
                   ? swi_tensor_failing(SWI_FAIL(
                         &attempt, .reason = "only a complex tensor has an imaginary part"))
                   : sw_retain(tensor);
    sw_layout whole, pairs, part;
    sw_refusal why;
    swi_step_layout(tensor->step, &whole);
    if (!sw_layout_view_as_real(&whole, &pairs, &why) ||
        !sw_layout_select(&pairs, -1, is_imaginary, &part, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    return swi_tensor_over(&attempt, sw_storage_retain(tensor->storage), &part,
                           swi_real_dtype(tensor->step->dtype), SWI_SHARED);
}

sw_tensor *sw_real_at(const sw_site *site, const sw_tensor *tensor) {
    return part_of(site, tensor, false);
}

sw_tensor *sw_imag_at(const sw_site *site, const sw_tensor *tensor) {
    return part_of(site, tensor, true);
}

sw_tensor *sw_conj_at(const sw_site *site, const sw_tensor *tensor) {
    if (!swi_failed(tensor) && !is_complex(tensor))
        return sw_retain(tensor);
    return sw_unary_at(site, SW_CONJ_PHYSICAL, tensor);
}
