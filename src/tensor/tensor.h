/* The inside of a tensor, and the pieces that every operation is made of. */
#ifndef SWI_TENSOR_TENSOR_H
#define SWI_TENSOR_TENSOR_H

#include <stridewise/tensor.h>

#include "base/dtype.h"
#include "explain/failures.h"
#include "tensor/storage.h"

/* The newest step holds the dtype and the layout. A failed tensor has only an error. */
struct sw_tensor {
    swi_count count;
    sw_storage *storage;
    swi_step *step;
    sw_error *error;
    swi_step *home; /* the step whose lodging this is, if any, with a count of its own once `step`
                       is another */
    int64_t noted;  /* 0, or what swi_note_handle returned */
};

static inline bool swi_failed(const sw_tensor *tensor) {
    return !tensor || tensor->error;
}

static inline bool swi_is_meta(const sw_tensor *tensor) {
    return tensor->storage->device == SW_META;
}

static inline bool swi_is_watched(const sw_tensor *tensor) {
    return swi_is_watching() &&
           (!swi_is_meta(tensor) || tensor->step->is_shadow || swi_is_watching_meta());
}

/* Tells the watches of a handle that has just got its step. */
void swi_tensor_announce(sw_tensor *tensor);

/* Tells them that the attempt is copying `source` into the new tensor `copy`. Takes that over, and
 * returns it, or a failed tensor if the copy is forbidden. */
sw_tensor *swi_tensor_announce_copy(const swi_attempt *attempt, sw_tensor *copy,
                                    const sw_tensor *source);

/* The attempt of `call` on `tensor`, which may have failed. */
static inline swi_attempt swi_attempt_on(const sw_site *site, const swi_call *call,
                                         const sw_tensor *tensor) {
    return (swi_attempt){.site = site, .call = call, .input = tensor ? tensor->step : NULL};
}

/* A failed tensor that takes over `error`. */
sw_tensor *swi_tensor_failing(sw_error *error);

/* What an operation returns when it is given a failed or NULL tensor. */
static inline sw_error *swi_error_of(const swi_attempt *attempt, const sw_tensor *failed) {
    return swi_certain(failed ? sw_error_retain(failed->error)
                              : swi_explain_null(attempt, "tensor"));
}

sw_tensor *swi_pass_on(const swi_attempt *attempt, const sw_tensor *failed);

/* Refuses a number that is not a dtype or a device; NULL if both are sound. */
sw_error *swi_check_type(const swi_attempt *attempt, sw_dtype dtype, sw_device device);

/* The attempt's result, over `storage`, whose count it takes over. A NULL storage is taken to mean
 * that memory ran out. */
sw_tensor *swi_tensor_over(const swi_attempt *attempt, sw_storage *storage, const sw_layout *layout,
                           sw_dtype dtype, swi_memory_effect effect);

/* What an operation needs in order to allocate its result. */
typedef struct swi_request {
    const sw_layout *layout;
    sw_dtype dtype;
    sw_device device;
    bool zeroed;
    bool is_copy;
} swi_request;

/* The attempt's result, in a new storage. It checks the dtype and the device. */
sw_tensor *swi_tensor_allocate(const swi_attempt *attempt, swi_request request);

/* The attempt's result, over someone else's bytes. If it fails, the deleter is not called. */
typedef struct swi_loan {
    void *data;
    int64_t nbytes;
    bool read_only;
    sw_deleter *deleter;
    void *context;
} swi_loan;

sw_tensor *swi_tensor_borrow(const swi_attempt *attempt, const swi_loan *loan,
                             const sw_layout *layout, sw_dtype dtype);

/* Runs a call whose rule gives a view or a copy, of the same dtype or of `dtype`. */
sw_tensor *swi_tensor_apply(const sw_site *site, const sw_tensor *tensor, const swi_call *call);
sw_tensor *swi_tensor_apply_as(const sw_site *site, const sw_tensor *tensor, const swi_call *call,
                               sw_dtype dtype);

/* The same, for a copy that an operation makes its result in, or keeps its workings in. To a watch
 * that is computing, and not a copy. */
sw_tensor *swi_tensor_apply_to_compute(const sw_site *site, const sw_tensor *tensor,
                                       const swi_call *call, sw_dtype dtype);

#endif
