/* Working on a tensor's elements.
 *
 * An access pins the storage and takes a copy of the layout, so it stays good whatever happens to
 * the tensor, as it must once a binding's other threads can run. */
#ifndef SWI_TENSOR_ACCESS_H
#define SWI_TENSOR_ACCESS_H

#include "base/blocking.h"
#include "loop/copy/copy.h"
#include "tensor/tensor.h"

typedef struct swi_access {
    sw_storage *storage;
    sw_dtype dtype;
    sw_layout layout; /* may be replaced by any view of itself */
} swi_access;

static inline void swi_access_open(swi_access *access, const sw_tensor *tensor) {
    access->storage = sw_storage_pin(tensor->storage);
    access->dtype = tensor->step->dtype;
    swi_step_layout(tensor->step, &access->layout);
}

static inline void swi_access_close(swi_access *access) {
    sw_storage_unpin(access->storage);
}

/* The access must have data and at least one element. */
static inline swi_operand swi_access_operand(const swi_access *access) {
    char *data = access->storage->data + access->layout.offset * swi_dtypes[access->dtype].size;
    return (swi_operand){data, access->dtype, access->layout.strides};
}

/* For an operation of several loops: `held` stands for the tensor as it is now, whatever other
 * threads do to its handle meanwhile. It may be passed as a tensor, but not kept. For a failed
 * tensor it is empty, and may only be let go. */
static inline void swi_hold(sw_tensor *held, const sw_tensor *tensor) {
    bool is_sound = !swi_failed(tensor);
    *held = (sw_tensor){.count = 1,
                        .storage = is_sound ? sw_storage_pin(tensor->storage) : NULL,
                        .step = is_sound ? swi_step_retain(tensor->step) : NULL};
}

static inline void swi_let_go(sw_tensor *held) {
    swi_step_release(held->step);
    sw_storage_unpin(held->storage);
}

/* Whether the two touch a common byte, even through different storages. */
sw_overlap swi_access_overlap(const swi_access *a, const swi_access *b);

/* Around a loop over `count` elements: lets a binding's other threads run if it is long. */
typedef struct swi_loop {
    bool is_long;
    void *token;
} swi_loop;

static inline swi_loop swi_loop_begin(int64_t count) {
    bool is_long = count >= 32768;
    return (swi_loop){is_long, is_long ? swi_blocking_begin() : NULL};
}

static inline void swi_loop_end(swi_loop loop) {
    if (loop.is_long)
        swi_blocking_end(loop.token);
}

/* swi_copy as such a loop. Afterwards the steps of other people's tensors may be gone. */
void swi_run_copy(sw_dims shape, swi_operand to, swi_operand from);

/* Refuses to read a meta tensor, or passes on a failed one; NULL if there are values to read. */
sw_error *swi_check_readable(const swi_attempt *attempt, const sw_tensor *tensor);

#endif
