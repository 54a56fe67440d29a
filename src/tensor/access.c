#include "tensor/access.h"

#include "layout/overlap.h"

sw_overlap swi_access_overlap(const swi_access *a, const swi_access *b) {
    uintptr_t a_start = (uintptr_t)a->storage->data, b_start = (uintptr_t)b->storage->data;
    if (a->storage != b->storage &&
        (!a_start || !b_start || a_start + (uintptr_t)a->storage->nbytes <= b_start ||
         b_start + (uintptr_t)b->storage->nbytes <= a_start))
        return SW_OVERLAP_NO;
    return swi_overlap_at(&a->layout, swi_dtypes[a->dtype].size, &b->layout,
                          swi_dtypes[b->dtype].size, (int64_t)(b_start - a_start),
                          SW_OVERLAP_BUDGET);
}

void swi_run_copy(sw_dims shape, swi_operand to, swi_operand from) {
    int64_t count;
    swi_count_elements(shape, &count);
    swi_loop loop = swi_loop_begin(count);
    swi_copy((int)shape.count, shape.values, to, from);
    swi_loop_end(loop);
}

sw_error *swi_check_readable(const swi_attempt *attempt, const sw_tensor *tensor) {
    if (swi_failed(tensor))
        return swi_error_of(attempt, tensor);
    if (swi_is_meta(tensor))
        return SWI_FAIL(attempt, .reason = "a meta tensor has a layout but no values to read");
    return NULL;
}
