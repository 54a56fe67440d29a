/* Putting a fatal signal off until the doctor has reported, but never for long.
 *
 * The handler is unknown to Python, and wakes the main thread through Python's for another signal.
 * Python runs a handler only when its main thread comes back from compiled code, which may be
 * never. So the signal also sets an alarm, and the process goes through these stages:
 * 1. The main thread has a second in which to claim the signal.
 * 2. A new thread, which needs only the GIL, has two more.
 * 3. Another removes the workers' folder, and dies with no report.
 * A claim skips to the last stage, in which the next alarm is fatal.
 *
 * No thread is started beforehand, since a program can tell: fork warns of it. To start one in a
 * handler may deadlock, if that has interrupted malloc, but then the next alarm moves on. */
#include "signals.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAIN_THREAD_SECONDS = 1,
    NEW_THREAD_SECONDS = 2,
    REMOVAL_SECONDS = 1,
    REPORT_SECONDS = 20
};

enum {
    WAITING_FOR_MAIN_THREAD,
    WAITING_FOR_NEW_THREAD,
    LAST_STAGE
};

static _Atomic(int) received, stage, waking_signal;
static _Atomic(pid_t) owner; /* A forked child has our handler before it has a watch of its own. */
static PyObject *rescue;
static char folder[PATH_MAX];

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_NODEFER | SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static _Noreturn void die(int number) {
    const int shell_status_of_signals = 128;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    set_handler(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(shell_status_of_signals + number); /* A container's first process survives that. */
}

static void call_rescue(void *Py_UNUSED(unused)) {
    Py_XDECREF(PyObject_CallNoArgs(rescue));
}

static void *report_on_new_thread(void *Py_UNUSED(unused)) {
    py_with_gil(call_rescue, NULL);
    return NULL;
}

static void *remove_folder_and_die(void *Py_UNUSED(unused)) {
    DIR *listing = opendir(folder);
    if (listing) {
        for (const struct dirent *entry; (entry = readdir(listing));)
            unlinkat(dirfd(listing), entry->d_name, 0);
        closedir(listing);
        rmdir(folder);
    }
    die(received);
}

static void on_alarm(int Py_UNUSED(number)) {
    int ended = atomic_fetch_add(&stage, 1), saved = errno;
    if (ended >= LAST_STAGE)
        die(received);
    bool may_report = ended == WAITING_FOR_MAIN_THREAD;
    alarm(may_report ? NEW_THREAD_SECONDS : REMOVAL_SECONDS);
    pthread_t thread;
    pthread_create(&thread, NULL, may_report ? report_on_new_thread : remove_folder_and_die, NULL);
    errno = saved;
}

/* A second signal changes nothing. `timeout` sends one to the process and one to its group. */
static void on_signal(int number) {
    int none = 0, saved = errno;
    if (getpid() != owner)
        die(number);
    if (atomic_compare_exchange_strong(&received, &none, number)) {
        set_handler(SIGALRM, on_alarm);
        alarm(MAIN_THREAD_SECONDS);
        PyErr_SetInterruptEx(waking_signal);
    }
    errno = saved;
}

/* A signal that the program ignores or handles, even in compiled code, is left alone. */
static void swap_handler(int number, void (*from)(int), void (*to)(int)) {
    struct sigaction old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler == from)
        set_handler(number, to);
}

static PyObject *catch_signal(PyObject *Py_UNUSED(core), PyObject *args) {
    int number, waking;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "iiO", &number, &waking, &function))
        return NULL;
    if (function == Py_None) {
        swap_handler(number, on_signal, SIG_DFL);
        Py_RETURN_NONE;
    }
    PY_AUTO PyObject *previous = rescue;
    rescue = Py_NewRef(function);
    waking_signal = waking;
    if (owner != getpid()) {
        received = 0;
        stage = WAITING_FOR_MAIN_THREAD;
        folder[0] = '\0';
        owner = getpid();
    }
    swap_handler(number, SIG_DFL, on_signal);
    Py_RETURN_NONE;
}

static PyObject *claim_signal(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(unused)) {
    int number = owner == getpid() ? received : 0;
    if (number) {
        alarm(REPORT_SECONDS);
        stage = LAST_STAGE;
    }
    return PyLong_FromLong(number);
}

static PyObject *die_if_signalled(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(unused)) {
    if (received && owner == getpid())
        die(received);
    Py_RETURN_NONE;
}

static PyObject *remove_if_stuck(PyObject *Py_UNUSED(core), PyObject *name) {
    PY_AUTO PyObject *path = NULL;
    if (!PyUnicode_FSConverter(name, &path))
        return NULL;
    if (PyBytes_Size(path) < (Py_ssize_t)sizeof folder)
        snprintf(folder, sizeof folder, "%s", PyBytes_AsString(path));
    Py_RETURN_NONE;
}

PyMethodDef py_signal_functions[] = {
    {"_catch_signal", catch_signal, METH_VARARGS,
     "Answers a fatal signal with Python's handler for another, or else calls the function on a "
     "new thread. None brings the default back."},
    {"_claim_signal", claim_signal, METH_NOARGS,
     "Asks for time to report. Returns the signal that was caught, or 0."},
    {"_die_if_signalled", die_if_signalled, METH_NOARGS,
     "Lets a signal that was caught take its course."},
    {"_remove_if_stuck", remove_if_stuck, METH_O,
     "Names the folder of files to remove if a signal is never claimed."},
    {NULL}};
