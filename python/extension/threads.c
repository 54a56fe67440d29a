/* Giving up and taking the GIL. */
#include "binding.h"

static _Thread_local bool has_left;

static void *leave(void) {
    if (has_left)
        return NULL;
    has_left = true;
    return PyEval_SaveThread();
}

static void rejoin(void *state) {
    if (state) {
        PyEval_RestoreThread(state);
        has_left = false;
    }
}

void py_init_threads(void) {
    sw_set_blocking_hooks(leave, rejoin);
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
