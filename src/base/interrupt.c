#include "base/interrupt.h"

#include <assert.h>

#include <stridewise/runtime.h>

#include "base/clock.h"

static bool (*hook)(void);

static _Thread_local struct {
    int64_t next_question; /* The hook is left alone until then. */
    swi_abandonable *loop;
    bool is_worker;
} thread;

void sw_set_interrupt_hook(bool (*is_interrupted)(void)) {
    hook = is_interrupted;
}

static void postpone_question(void) {
    thread.next_question =
        swi_nanoseconds() + (int64_t)SWI_MILLISECONDS_PER_QUESTION * SWI_MILLISECOND;
}

bool swi_ask_interrupted(void) {
    if (!hook || thread.is_worker)
        return false;
    /* The hook may run operations of its own, which are no part of this loop. */
    swi_abandonable *loop = thread.loop;
    thread.loop = NULL;
    bool is_interrupted = hook();
    thread.loop = loop;
    if (is_interrupted)
        thread.next_question = 0;
    else
        postpone_question();
    return is_interrupted;
}

bool swi_is_interrupted(void) {
    return hook && !thread.is_worker && swi_nanoseconds() >= thread.next_question &&
           swi_ask_interrupted();
}

void swi_abandonable_begin(swi_abandonable *loop) {
    atomic_init(&loop->is_abandoned, false);
    loop->has_begun = false;
    assert(!thread.loop);
    thread.loop = hook ? loop : NULL;
}

bool swi_abandonable_end(swi_abandonable *loop) {
    thread.loop = NULL;
    return atomic_load(&loop->is_abandoned);
}

bool swi_is_abandoned(void) {
    swi_abandonable *loop = thread.loop;
    if (!loop)
        return false;
    if (atomic_load(&loop->is_abandoned))
        return true;
    if (thread.is_worker)
        return false;
    /* A short loop never asks, since a binding may have to wait for its lock to answer. */
    if (!loop->has_begun) {
        loop->has_begun = true;
        postpone_question();
        return false;
    }
    if (!swi_is_interrupted())
        return false;
    atomic_store(&loop->is_abandoned, true);
    return true;
}

swi_abandonable *swi_current_loop(void) {
    return thread.loop;
}

void swi_work_for(swi_abandonable *loop) {
    thread.is_worker = true;
    thread.loop = loop;
}
