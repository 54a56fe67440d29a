/* Working on a tensor's elements. */
#ifndef SWI_TENSOR_ACCESS_H
#define SWI_TENSOR_ACCESS_H

#include "base/blocking.h"
#include "base/interrupt.h"
#include "loop/copy/copy.h"
#include "tensor/tensor.h"

/* Returns the elements that a step lays out in a storage, which must be pinned. */
static inline swi_operand swi_step_elements(const swi_step *step, const sw_storage *storage) {
    char *data = storage->data;
    if (data && step->numel)
        data += step->offset * swi_dtypes[step->dtype].size;
    return (swi_operand){data, step->dtype, swi_step_strides(step).values};
}

/* An access is for code outside the operations, such as printing and saving. It pins the storage,
 * counts as a read, and copies the layout, so it stays good whatever other threads do to the
 * tensor. */
typedef struct swi_access {
    sw_storage *storage;
    sw_dtype dtype;
    sw_layout layout; /* Any view of it may replace it. */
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

/* Says whether the two touch a common byte, even through different storages. */
sw_overlap swi_layouts_overlap(const sw_layout *a, sw_dtype a_dtype, const sw_storage *a_storage,
                               const swi_step *b, const sw_storage *b_storage);

static inline sw_overlap swi_step_overlap(const swi_step *a, const sw_storage *a_storage,
                                          const swi_step *b, const sw_storage *b_storage) {
    sw_layout layout;
    swi_step_layout(a, &layout);
    return swi_layouts_overlap(&layout, a->dtype, a_storage, b, b_storage);
}

enum {
    SWI_LONG_LOOP = 32768
};

/* These go around a loop over `count` elements. If it is long, they let a binding's other threads
 * run, after which the steps of tensors that were not held may be gone. */
typedef struct swi_loop {
    bool is_long;
    void *token;
} swi_loop;

static inline swi_loop swi_loop_begin(int64_t count) {
    bool is_long = count >= SWI_LONG_LOOP;
    return (swi_loop){is_long, is_long ? swi_blocking_begin() : NULL};
}

static inline void swi_loop_end(swi_loop loop) {
    if (loop.is_long)
        swi_blocking_end(loop.token);
}

/* The same for a loop whose results are thrown away if it is interrupted. The second returns NULL,
 * or the error to fail with. */
typedef struct swi_interruptible {
    swi_loop loop;
    swi_abandonable abandonable;
} swi_interruptible;

static inline void swi_interruptible_begin(swi_interruptible *self, int64_t count) {
    self->loop = swi_loop_begin(count);
    if (self->loop.is_long)
        swi_abandonable_begin(&self->abandonable);
}

static inline sw_error *swi_interruptible_end(swi_interruptible *self) {
    bool is_abandoned = self->loop.is_long && swi_abandonable_end(&self->abandonable);
    swi_loop_end(self->loop);
    return is_abandoned ? &swi_interrupted_error : NULL;
}

/* Refuses to read a meta tensor, or passes on a failed one. It returns NULL otherwise. */
sw_error *swi_check_readable(const swi_attempt *attempt, const sw_tensor *tensor);

#endif
