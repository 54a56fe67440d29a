#include "support/faults.h"

#include <stdio.h>
#include <string.h>

#include "explain/failures.h"
#include "support/allocator.h"
#include "support/stack.h"

static void arm_allocator(const fault *self, int64_t nth, bool lasts) {
    (void)self;
    start_failing_allocations(nth, lasts);
}

static bool is_exhaustion(const fault *self, const sw_error *error) {
    (void)self;
    return sw_error_category(error) == SW_MEMORY_ERROR;
}

const fault no_memory = {.name = "an allocation",
                         .arm = arm_allocator,
                         .disarm = stop_failing_allocations,
                         .is_reported_by = is_exhaustion};

typedef struct outcome {
    bool is_disturbed, is_reported;
    char error[2048]; /* "" if there was none */
    uint64_t digest;
    int64_t leaks;
} outcome;

/* With an `nth` of 0, nothing fails. */
static outcome run_once(const fault *kind, const experiment *trial, int64_t nth, bool lasts) {
    outcome result = {0};
    start_counting_allocations();
    trial->prepare(trial->context);
    kind->arm(kind, nth ? nth : INT64_MAX, lasts);
    mark_stack();
    sw_error *error = trial->attempt(trial->context);
    result.is_disturbed = kind->disarm();
    assert_stack_sufficed(trial->name);
    result.is_reported = error && kind->is_reported_by && kind->is_reported_by(kind, error);
    snprintf(result.error, sizeof result.error, "%s", sw_error_message(error));
    sw_error_release(error);
    result.digest = trial->conclude(trial->context);
    result.leaks = live_allocations();
    sw_set_allocator(NULL);
    return result;
}

static const char *flaw_of(const outcome *run, const outcome *reference, uint64_t untouched) {
    if (run->leaks)
        return "leaks";
    if (!run->is_reported && strcmp(run->error, reference->error) != 0)
        return "does not end with the right error";
    if (*run->error)
        return run->digest == untouched ? NULL : "fails, and changes something";
    return run->digest == reference->digest ? NULL : "succeeds with another result";
}

int64_t inject(const fault *kind, const experiment *trial) {
    start_counting_allocations();
    trial->prepare(trial->context);
    uint64_t untouched = trial->conclude(trial->context);
    stop_counting_allocations();
    outcome reference = run_once(kind, trial, 0, false);
    for (int64_t nth = 1;; nth++)
        for (int lasts = 0; lasts < 2 - kind->cannot_last; lasts++) {
            outcome run = run_once(kind, trial, nth, lasts);
            const char *flaw = flaw_of(&run, &reference, untouched);
            if (flaw)
                fail_msg("%s %s when %s fails: number %d%s\n%s", trial->name, flaw, kind->name,
                         (int)nth, lasts ? " and the rest" : "", run.error);
            if (!run.is_disturbed)
                return nth - 1;
        }
}

void digest_bytes(uint64_t *digest, const void *bytes, size_t count) {
    for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (count - done >= sizeof word)
            memcpy(&word, (const char *)bytes + done, sizeof word);
        else
            memcpy(&word, (const char *)bytes + done, count - done);
        *digest = (*digest ^ *digest >> 29 ^ word) * 0x9e3779b97f4a7c15U + 1;
    }
}

void digest_tensor(uint64_t *digest, const sw_tensor *tensor) {
    assert_string_equal(sw_error_message(sw_tensor_error(tensor)), "");
    const sw_storage *storage = sw_tensor_storage(tensor);
    int64_t facts[] = {sw_tensor_dtype(tensor), sw_tensor_device(tensor), sw_storage_offset(tensor),
                       sw_storage_nbytes(storage), sw_storage_writes(storage)};
    digest_bytes(digest, facts, sizeof facts);
    digest_bytes(digest, sw_shape(tensor).values, sw_shape(tensor).count * sizeof(int64_t));
    digest_bytes(digest, sw_strides(tensor).values, sw_shape(tensor).count * sizeof(int64_t));
    if (sw_storage_data_ptr(storage))
        digest_bytes(digest, sw_storage_data_ptr(storage), (size_t)sw_storage_nbytes(storage));
}

sw_error *digest_text(uint64_t *digest, char *text) {
    if (!text)
        return &swi_out_of_memory_error;
    digest_bytes(digest, text, strlen(text));
    sw_free(text);
    return NULL;
}
