#include "tensor/access.h"

#include "layout/layout.h"

sw_overlap swi_layouts_overlap(const sw_layout *a, sw_dtype a_dtype, const sw_storage *a_storage,
                               const swi_step *b, const sw_storage *b_storage) {
    uintptr_t a_start = (uintptr_t)a_storage->data, b_start = (uintptr_t)b_storage->data;
    if (a_storage != b_storage &&
        (!a_start || !b_start || a_start + (uintptr_t)a_storage->nbytes <= b_start ||
         b_start + (uintptr_t)b_storage->nbytes <= a_start))
        return SW_OVERLAP_NO;
    sw_layout b_layout;
    swi_step_layout(b, &b_layout);
    return swi_overlap_at(a, swi_dtypes[a_dtype].size, &b_layout, swi_dtypes[b->dtype].size,
                          (int64_t)(b_start - a_start), SW_OVERLAP_BUDGET);
}

sw_error *swi_check_readable(const swi_attempt *attempt, const sw_tensor *tensor) {
    if (swi_failed(tensor))
        return swi_error_of(attempt, tensor);
    return swi_is_meta(tensor) ? swi_explain_no_values(attempt, SWI_NO_VALUES) : NULL;
}
