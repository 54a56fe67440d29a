#include "faults/hooks.h"

#include "support/testing.h"
#include "tensor/hooks.h"

enum {
    MOST_EVENTS = 1024
};

/* The log holds a count on each step and storage, so that no later one can have the same address.
 */
static struct {
    bool is_listening;
    swi_step *completed[MOST_EVENTS];
    sw_storage *written[MOST_EVENTS];
    size_t completions, commits;
} heard;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(swi_complete) __real_swi_complete, __wrap_swi_complete;
__typeof__(swi_commit_write) __real_swi_commit_write, __wrap_swi_commit_write;

sw_tensor *__wrap_swi_complete(const swi_attempt *attempt, sw_tensor *result) {
    if (heard.is_listening && result) {
        assert_true(heard.completions < MOST_EVENTS);
        /* Only what comes from outside the library has no descriptor, and that has no operands. */
        assert_true(attempt->call->op ? !attempt->input || attempt->operands.count
                                      : !attempt->input);
        heard.completed[heard.completions++] = swi_step_retain(result->step);
    }
    return __real_swi_complete(attempt, result);
}

void __wrap_swi_commit_write(const swi_attempt *attempt, const sw_tensor *target) {
    if (heard.is_listening) {
        assert_true(heard.commits < MOST_EVENTS);
        assert_non_null(attempt->call->op);
        heard.written[heard.commits++] = sw_storage_retain(target->storage);
    }
    __real_swi_commit_write(attempt, target);
}
/* NOLINTEND(bugprone-reserved-identifier) */

void start_listening(void) {
    heard.is_listening = true;
}

void stop_listening(void) {
    heard.is_listening = false;
    while (heard.completions)
        swi_step_release(heard.completed[--heard.completions]);
    while (heard.commits)
        sw_storage_release(heard.written[--heard.commits]);
}

bool was_completed(const sw_tensor *tensor) {
    for (size_t i = 0; i < heard.completions; i++)
        if (heard.completed[i] == tensor->step)
            return true;
    return false;
}

int64_t commits_to(const sw_storage *storage) {
    int64_t count = 0;
    for (size_t i = 0; i < heard.commits; i++)
        count += heard.written[i] == storage ? 1 : 0;
    return count;
}
