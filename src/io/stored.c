#include "io/stored.h"

#include "tensor/access.h"

static void swap_bytes(void *data, int64_t nbytes, int width) {
    swi_loop loop = swi_loop_begin(nbytes / width);
    for (int64_t i = 0; width == 2 && i < nbytes / 2; i++)
        ((uint16_t *)data)[i] = __builtin_bswap16(((uint16_t *)data)[i]);
    for (int64_t i = 0; width == 4 && i < nbytes / 4; i++)
        ((uint32_t *)data)[i] = __builtin_bswap32(((uint32_t *)data)[i]);
    for (int64_t i = 0; width == 8 && i < nbytes / 8; i++)
        ((uint64_t *)data)[i] = __builtin_bswap64(((uint64_t *)data)[i]);
    swi_loop_end(loop);
}

static sw_error *check_length(const swi_file *file, const swi_input *input,
                              const swi_stored *stored) {
    if (input->size >= stored->start + stored->nbytes)
        return NULL;
    return swi_file_content_error(
        file,
        "the file is truncated: its header promises {0 byte} of data, and it holds {1}\n"
        "download or save it again",
        SWI_FACTS(stored->nbytes, swi_max(0, input->size - stored->start)));
}

/* Without `data` it reads only the last byte, which is how the length of a pipe is checked. */
static sw_error *read_elements(const swi_file *file, swi_input *input, const swi_stored *stored,
                               void *data) {
    if (stored->nbytes == 0)
        return NULL;
    int number = data ? swi_input_read(input, stored->start, data, stored->nbytes)
                      : swi_input_read(input, stored->start + stored->nbytes - 1, &(char){0}, 1);
    sw_error *error =
        number ? swi_file_system_error(file, number) : check_length(file, input, stored);
    if (!error && data && stored->is_swapped)
        swap_bytes(data, stored->nbytes, swi_dtype_alignment(stored->dtype));
    return error;
}

sw_tensor *swi_load_stored(const swi_file *file, swi_input *input, const swi_stored *stored,
                           sw_load_mode mode) {
    sw_error *error = check_length(file, input, stored);
    if (error)
        return swi_tensor_failing(error);
    bool is_usable = !stored->is_swapped && stored->start % swi_dtype_alignment(stored->dtype) == 0;
    swi_loan loan;
    if (mode == SW_LOAD_MAP && is_usable &&
        swi_input_map(input, stored->start, stored->nbytes, &loan)) {
        sw_tensor *mapped =
            swi_tensor_borrow(&file->attempt, &loan, &stored->layout, stored->dtype);
        if (swi_failed(mapped))
            loan.deleter(loan.context);
        return mapped;
    }
    swi_request request = {&stored->layout, stored->dtype, mode == SW_LOAD_META ? SW_META : SW_CPU};
    sw_tensor *tensor = swi_tensor_allocate(&file->attempt, request);
    error = swi_failed(tensor) ? NULL : read_elements(file, input, stored, tensor->storage->data);
    if (!error)
        return tensor;
    sw_release(tensor);
    return swi_tensor_failing(error);
}
