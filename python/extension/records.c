#include "records.h"

PyObject *py_member(PyObject *dict, const char *key) {
    PyObject *value = PyDict_GetItemString(dict, key);
    return value ? value : PyErr_Format(PyExc_KeyError, "a report lacks the key \"%s\"", key);
}

bool py_read_text(PyObject *dict, const char *key, const char **text) {
    PyObject *value = py_member(dict, key);
    return value && PyArg_Parse(value, "s", text);
}

bool py_read_integer(PyObject *dict, const char *key, int64_t *integer) {
    PyObject *value = py_member(dict, key);
    *integer = value ? PyLong_AsLongLong(value) : 0;
    return !PyErr_Occurred();
}

bool py_is_set(PyObject *dict, const char *key) {
    return PyDict_GetItemString(dict, key) == Py_True;
}

bool py_read_dims(py_call *call, PyObject *dict, const char *key, sw_dims *dims) {
    PyObject *value = py_member(dict, key);
    return value && py_to_dims(call, value, dims);
}

bool py_read_place(PyObject *owner, const char *key, sw_place *place) {
    PyObject *dict = py_member(owner, key);
    return dict && py_read_text(dict, "op", &place->op) &&
           py_read_text(dict, "code", &place->code) && py_read_text(dict, "file", &place->file) &&
           py_read_integer(dict, "line", &place->line) &&
           py_read_text(dict, "module", &place->module) &&
           py_read_text(dict, "source", &place->source);
}
