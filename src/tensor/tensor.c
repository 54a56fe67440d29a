/* The life of a tensor: making one, failing, and releasing it. */
#include "tensor/tensor.h"

#include "base/memory.h"
#include "explain/copies.h"
#include "watch/rules.h"
#include "watch/watch.h"

static sw_tensor out_of_memory = {.error = &swi_out_of_memory_error};

sw_tensor *swi_tensor_failing(sw_error *error) {
    sw_tensor *tensor = swi_allocate(sizeof *tensor);
    if (!tensor) {
        sw_error_release(error);
        return &out_of_memory;
    }
    *tensor = (sw_tensor){.count = 1, .error = error};
    return tensor;
}

sw_tensor *sw_failed_tensor(const sw_error *error) {
    return error ? swi_tensor_failing(sw_error_retain(error)) : &out_of_memory;
}

sw_tensor *swi_pass_on(const swi_attempt *attempt, const sw_tensor *failed) {
    return failed ? sw_retain(failed) : swi_tensor_failing(swi_error_of(attempt, failed));
}

sw_error *swi_check_type(const swi_attempt *attempt, sw_dtype dtype, sw_device device) {
    if (!swi_is_dtype(dtype))
        return SWI_FAIL(attempt, .category = SW_TYPE_ERROR, .reason = "{0} is not a dtype",
                        .facts = {(int)dtype});
    if (device != SW_CPU && device != SW_META)
        return SWI_FAIL(attempt, .reason = "{0} is not a device", .facts = {(int)device});
    return NULL;
}

void swi_tensor_announce(sw_tensor *tensor) {
    tensor->noted = swi_note_handle(&tensor->storage->notes, tensor->step, tensor->storage->nbytes);
    swi_judge_view(tensor->step);
}

sw_tensor *swi_tensor_announce_copy(const swi_attempt *attempt, sw_tensor *copy,
                                    const sw_tensor *source) {
    const swi_step *step = copy->step;
    sw_error *error = swi_watch_copied(attempt, swi_step_nbytes(step), swi_copy_reason(step),
                                       swi_copy_is_hidden(step));
    if (error) {
        sw_release(copy);
        return swi_tensor_failing(error);
    }
    swi_note_copy(&copy->storage->notes, step, &source->storage->notes, source->storage->writes);
    return copy;
}

sw_tensor *swi_tensor_over(const swi_attempt *attempt, sw_storage *storage, const sw_layout *layout,
                           sw_dtype dtype, swi_memory_effect effect) {
    swi_record record = {.parent = attempt->input,
                         .site = attempt->site,
                         .call = attempt->call,
                         .layout = layout,
                         .dtype = dtype,
                         .effect = effect};
    swi_step *step = storage ? swi_step_new(&record) : NULL;
    if (!step) {
        sw_storage_release(storage);
        return &out_of_memory;
    }
    _Static_assert(sizeof(sw_tensor) <= sizeof step->lodging, "a handle must fit in a step");
    sw_tensor *tensor = (sw_tensor *)step->lodging;
    *tensor =
        (sw_tensor){.count = 1, .storage = storage, .step = step, .error = NULL, .home = step};
    if (swi_is_watched(tensor))
        swi_tensor_announce(tensor);
    return tensor;
}

sw_tensor *swi_tensor_allocate(const swi_attempt *attempt, swi_request request) {
    sw_error *error = swi_check_type(attempt, request.dtype, request.device);
    if (error)
        return swi_tensor_failing(error);
    int64_t nbytes;
    sw_storage *storage = NULL;
    if (swi_multiply(swi_layout_slots(request.layout), swi_dtypes[request.dtype].size, &nbytes))
        storage = swi_storage_new(nbytes, request.device, request.zeroed);
    if (!storage)
        return swi_tensor_failing(swi_explain_allocation(attempt, request.layout, request.dtype));
    return swi_tensor_over(attempt, storage, request.layout, request.dtype,
                           request.is_copy ? SWI_COPIED : SWI_ALLOCATED);
}

sw_tensor *swi_tensor_borrow(const swi_attempt *attempt, const swi_loan *loan,
                             const sw_layout *layout, sw_dtype dtype) {
    sw_storage *storage = swi_storage_borrow(loan->data, loan->nbytes, loan->read_only);
    sw_tensor *tensor = swi_tensor_over(attempt, storage, layout, dtype, SWI_SHARED);
    if (!swi_failed(tensor)) {
        tensor->storage->deleter = loan->deleter;
        tensor->storage->context = loan->context;
    }
    return tensor;
}

sw_tensor *sw_retain(const sw_tensor *tensor) {
    if (tensor && tensor != &out_of_memory)
        swi_count_up(&tensor->count);
    return (sw_tensor *)tensor;
}

void sw_release(sw_tensor *tensor) {
    if (!tensor || tensor == &out_of_memory || !swi_count_down(&tensor->count))
        return;
    swi_step *step = tensor->step, *home = tensor->home;
    if (tensor->noted)
        swi_note_release(&tensor->storage->notes, tensor->noted);
    if (tensor->error)
        sw_error_release(tensor->error);
    sw_storage_release(tensor->storage);
    if (!home)
        swi_free(tensor);
    else if (home != step)
        swi_step_release(home);
    swi_step_release(step);
}

bool sw_failed(const sw_tensor *tensor) {
    return swi_failed(tensor);
}

const sw_error *sw_tensor_error(const sw_tensor *tensor) {
    return tensor ? tensor->error : &swi_null_tensor_error;
}
