/* The switch that chooses between a block's tapped copy and its plain one, as `0 in switch`.
 *
 * A block that meets no array falls asleep and runs plain. It wakes for one run whenever other code
 * has met an array since its last, and now and then besides. `1 in switch` asks without counting as
 * a run. */
#include "taps.h"

enum {
    PATIENCE = 32, /* the runs without an array after which a block sleeps */
    NAP = 512,     /* the runs after which it looks again */
    GRACE = 20000  /* the runs of all blocks for which none sleeps after a write */
};

struct py_switch {
    PyObject ob_base;
    int patience, nap;
    uint64_t seen_activity;
};

PyTypeObject *py_switch_type;
static uint64_t activity;
static int grace;
static PyObject *one;

void py_keep_awake(py_switch *self) {
    self->patience = PATIENCE;
    activity++;
}

/* A block that has only been woken passes nothing on, or a recursion would never sleep. */
void py_wake_callees(const py_switch *self) {
    activity += self->patience > 0;
}

void py_await_read(void) {
    py_has_unread_write = true;
    grace = GRACE;
    activity++;
}

static int switch_contains(PyObject *object, PyObject *key) {
    py_switch *self = (py_switch *)object;
    if (self->patience > 0) {
        self->patience -= key != one;
        return true;
    }
    if (self->seen_activity == activity && --self->nap > 0)
        return false;
    if (key == one || (py_has_unread_write && --grace > 0))
        return true;
    py_read_all_arrays(); /* The plain copy will not report its reads. */
    self->seen_activity = activity;
    self->nap = NAP;
    return true;
}

static PyObject *switch_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                            PyObject *Py_UNUSED(keywords)) {
    py_switch *self = (py_switch *)PyType_GenericAlloc(type, 0);
    if (self)
        self->patience = PATIENCE;
    return (PyObject *)self;
}

static PyObject *reduce(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("O()", &PyBytes_Type);
}

PyMethodDef py_inert_methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {NULL}};

/* marshal writes any object that has a buffer as bytes. */
int py_get_empty_buffer(PyObject *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, self, "", 0, true, flags);
}

bool py_init_tap_switches(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_new, switch_new},
                                  {Py_sq_contains, switch_contains},
                                  {Py_tp_methods, py_inert_methods},
                                  {Py_bf_getbuffer, py_get_empty_buffer},
                                  {0}};
    py_switch_type = py_add_type(module, "stridewise._core._Switch", sizeof(py_switch), 0, slots);
    return py_switch_type && (one = PyLong_FromLong(1));
}
