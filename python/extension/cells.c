/* Which cell of IPython's a file name stands for.
 *
 * The library asks in mid-call, when no Python code may run. So this reads the table from which
 * IPython names cells in its own tracebacks, and calls none of IPython's functions. */
#include "cells.h"

/* Returns InteractiveShell._instance.compile._filename_map, or NULL with or without an error. */
static PyObject *numbers_by_file(void) {
    static const char *const path[] = {"InteractiveShell", "_instance", "compile", "_filename_map"};
    PyObject *found =
        Py_XNewRef(PyDict_GetItemString(PyImport_GetModuleDict(), "IPython.core.interactiveshell"));
    for (size_t i = 0; found && i < SWI_COUNT(path); i++) {
        PY_AUTO PyObject *owner = found;
        found = PyObject_GetAttrString(owner, path[i]);
    }
    return found;
}

static int64_t look_up(const char *file) {
    PY_AUTO PyObject *numbers = numbers_by_file();
    PyObject *number = numbers ? PyDict_GetItemString(numbers, file) : NULL;
    return number && PyLong_Check(number) ? PyLong_AsLongLong(number) : -1;
}

/* The collector is off, since a finalizer may change tensors. */
int64_t py_find_cell(const char *file) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    int was_collecting = PyGC_Disable();
    int64_t number = look_up(file);
    if (was_collecting)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
    return number;
}
