/* Meta tensors that stand for other tensors. */
#include <stridewise/create.h>

#include "tensor/tensor.h"

sw_tensor *sw_meta_twin_at(const sw_site *site, const sw_tensor *tensor) {
    swi_attempt attempt = {.site = site, .call = &(swi_call){.form = "meta_twin()"}, .input = NULL};
    if (swi_failed(tensor))
        return swi_pass_on(&attempt, tensor);
    sw_storage *storage = swi_storage_new(tensor->storage->nbytes, SW_META, false);
    sw_tensor *twin = storage ? swi_handle_new(storage, tensor->step) : NULL;
    sw_storage_release(storage);
    if (!twin)
        return &swi_out_of_memory_tensor;
    storage->read_only = tensor->storage->read_only;
    storage->borrowed = tensor->storage->borrowed;
    storage->pins = tensor->storage->pins > 0 ? 1 : 0;
    return twin;
}

sw_tensor *sw_from_layout_at(const sw_site *site, sw_dims shape, sw_dims strides, int64_t offset,
                             int64_t storage_nbytes, sw_dtype dtype) {
    swi_call call = {.form = "from_layout(...)", .verb = "describe the tensor"};
    swi_attempt attempt = {.site = site, .call = &call, .input = NULL};
    sw_error *error = swi_check_type(&attempt, dtype, SW_META);
    if (error)
        return swi_tensor_failing(error);
    int64_t size = sw_dtype_size(dtype);
    int64_t room = storage_nbytes == SW_OMITTED ? INT64_MAX : swi_max(storage_nbytes, 0);
    sw_layout layout;
    sw_refusal why;
    if (!sw_layout_strided(shape, strides, offset, room / size, &layout, &why))
        return swi_tensor_failing(swi_explain_failure(&attempt, &why));
    int64_t nbytes = storage_nbytes == SW_OMITTED ? swi_layout_slots(&layout) * size : room;
    return swi_tensor_over(&attempt, swi_storage_new(nbytes, SW_META, false), &layout, dtype,
                           SWI_SHARED);
}
