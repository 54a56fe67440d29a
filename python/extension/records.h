/* Reading the dicts of a JSON report by key. These fail with an exception set, and the dicts own
 * the strings that they give. */
#ifndef STRIDEWISE_PYTHON_RECORDS_H
#define STRIDEWISE_PYTHON_RECORDS_H

#include "binding.h"

PyObject *py_member(PyObject *dict, const char *key);
bool py_read_text(PyObject *dict, const char *key, const char **text);
bool py_read_integer(PyObject *dict, const char *key, int64_t *integer);
bool py_is_set(PyObject *dict, const char *key);
bool py_read_dims(py_call *call, PyObject *dict, const char *key, sw_dims *dims);
bool py_read_place(PyObject *owner, const char *key, sw_place *place);

/* Finds the kind of finding that a str names. */
bool py_to_kind(PyObject *name, sw_kind *kind);

/* These add an entry of "findings", of "copies" or of "memory" to a report. */
bool py_add_finding(py_call *call, sw_report *report, PyObject *dict);
bool py_add_copies(py_call *call, sw_report *report, PyObject *dict);
bool py_add_memory(py_call *call, sw_report *report, PyObject *dict);

#endif
