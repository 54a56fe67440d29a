/* Turning the library's errors into exceptions, whose classes are in errors.py. */
#include "cells.h"

static PyObject *make_exception;

bool py_init_errors(void) {
    sw_set_cell_finder(py_find_cell);
    make_exception = py_imported("stridewise.errors", "_make");
    return make_exception != NULL;
}

PyObject *py_raise(sw_error *error) {
    /* A signal's handler or a callback has raised, and that is why the call failed. */
    if (PyErr_Occurred()) {
        sw_error_release(error);
        return NULL;
    }
    PY_AUTO PyObject *json = py_text(sw_finding_json(sw_error_finding(error)));
    PY_AUTO PyObject *exception =
        json ? PyObject_CallFunction(make_exception, "iisO", (int)sw_error_category(error),
                                     sw_error_number(error), sw_error_message(error), json)
             : NULL;
    sw_error_release(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    return NULL;
}

PyObject *py_fail(sw_category category, const char *op, const char *format, ...) {
    if (PyErr_Occurred() &&
        (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)))
        return NULL;
    PyErr_Clear();
    va_list arguments;
    va_start(arguments, format);
    PY_AUTO PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    PY_AUTO PyObject *bytes =
        message ? PyUnicode_AsEncodedString(message, "utf-8", "replace") : NULL;
    if (!bytes)
        return NULL;
    sw_site site = py_site(NULL);
    return py_raise(sw_error_new_at(&site, category, op, PyBytes_AsString(bytes), NULL));
}
