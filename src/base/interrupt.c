#include "base/interrupt.h"

#include <assert.h>
#include <pthread.h>

#include <stridewise/runtime.h>

#include "base/clock.h"

static bool (*hook)(void);

/* Workers keep theirs under a key. In a library that was loaded at run time, glibc allocates
 * thread-local storage on its first use, and aborts if it cannot. */
static _Thread_local swi_questions of_caller;
static pthread_key_t of_worker;
static atomic_bool has_key;

void sw_set_interrupt_hook(bool (*is_interrupted)(void)) {
    hook = is_interrupted;
}

static void make_key(void) {
    has_key = pthread_key_create(&of_worker, NULL) == 0;
}

bool swi_become_worker(swi_questions *questions) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    *questions = (swi_questions){.is_worker = true};
    return has_key && pthread_setspecific(of_worker, questions) == 0;
}

static swi_questions *own_questions(void) {
    swi_questions *found = has_key ? pthread_getspecific(of_worker) : NULL;
    return found ? found : &of_caller;
}

static void postpone(swi_questions *self) {
    self->next = swi_nanoseconds() + (int64_t)SWI_MILLISECONDS_PER_QUESTION * SWI_MILLISECOND;
}

static bool ask(swi_questions *self) {
    /* The hook may run operations of its own, which are no part of this loop. */
    swi_abandonable *loop = self->loop;
    self->loop = NULL;
    bool is_interrupted = hook();
    self->loop = loop;
    if (is_interrupted)
        self->next = 0;
    else
        postpone(self);
    return is_interrupted;
}

static bool ask_if_due(swi_questions *self) {
    return !self->is_worker && swi_nanoseconds() >= self->next && ask(self);
}

bool swi_ask_interrupted(void) {
    return hook && !own_questions()->is_worker && ask(&of_caller);
}

bool swi_is_interrupted(void) {
    return hook && ask_if_due(own_questions());
}

void swi_abandonable_begin(swi_abandonable *loop) {
    assert(!of_caller.loop);
    atomic_init(&loop->is_abandoned, false);
    loop->has_begun = false;
    of_caller.loop = hook ? loop : NULL;
}

bool swi_abandonable_end(swi_abandonable *loop) {
    of_caller.loop = NULL;
    return atomic_load(&loop->is_abandoned);
}

swi_abandonable *swi_current_loop(void) {
    return hook ? own_questions()->loop : NULL;
}

bool swi_is_abandoned(void) {
    swi_questions *self = hook ? own_questions() : NULL;
    swi_abandonable *loop = self ? self->loop : NULL;
    if (!loop)
        return false;
    /* A short loop never asks, since a binding may have to wait for its lock to answer. */
    if (!self->is_worker && !loop->has_begun) {
        loop->has_begun = true;
        postpone(self);
    } else if (!loop->is_abandoned && ask_if_due(self)) {
        loop->is_abandoned = true;
    }
    return loop->is_abandoned;
}
