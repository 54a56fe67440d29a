/* Giving up and taking the GIL, and answering signals meanwhile. */
#include "binding.h"

#include <pthread.h>

/* This is the thread's state while it has given up the GIL, and else NULL. */
static _Thread_local PyThreadState *saved_state;
static _Thread_local bool is_main_thread;

static void *leave(void) {
    if (saved_state)
        return NULL;
    return saved_state = PyEval_SaveThread();
}

static void rejoin(void *state) {
    if (state) {
        PyEval_RestoreThread(state);
        saved_state = NULL;
    }
}

/* A handler that raises leaves its exception, which py_raise then lets through. Other threads have
 * no handlers to run, and must not take the GIL amid a loop: at exit that would end them there. */
static bool is_interrupted(void) {
    if (!is_main_thread)
        return false;
    PyThreadState *state = saved_state;
    rejoin(state);
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    if (state)
        leave();
    return has_raised;
}

static void become_main_thread(void) {
    is_main_thread = true;
}

static int note_main_thread(void *Py_UNUSED(argument)) {
    become_main_thread();
    return 0;
}

/* Python runs a pending call on its main thread, and a thread that forks is the child's main one.
 */
void py_init_threads(void) {
    sw_set_blocking_hooks(leave, rejoin);
    sw_set_interrupt_hook(is_interrupted);
    Py_AddPendingCall(note_main_thread, NULL);
    pthread_atfork(NULL, NULL, become_main_thread);
}

void py_with_gil(void (*function)(void *), void *argument) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    function(argument);
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(state);
}

static void drop(void *object) {
    Py_DECREF((PyObject *)object);
}

void py_release(void *object) {
    py_with_gil(drop, object);
}
