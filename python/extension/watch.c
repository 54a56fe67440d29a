/* A watch, and reports merged from the JSON of several. */
#include "records.h"
#include "signals.h"
#include "sites.h"

#include <string.h>

typedef struct {
    PyObject ob_base;
    sw_watch *handle;
} watch_object;

static PyObject *watch_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    int mode;
    PY_AUTO PyObject *self =
        PyArg_ParseTuple(args, "i", &mode) ? PyType_GenericAlloc(type, 0) : NULL;
    if (self && !(((watch_object *)self)->handle = sw_watch_start((sw_watch_mode)mode)))
        return PyErr_NoMemory();
    return Py_XNewRef(self);
}

static void watch_dealloc(PyObject *self) {
    sw_watch_release(((watch_object *)self)->handle);
    py_free_instance(self);
}

static PyObject *watch_stop(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_watch_stop(((watch_object *)self)->handle);
    Py_RETURN_NONE;
}

static PyObject *watch_finding_sites(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromSize_t(sw_watch_finding_sites(((watch_object *)self)->handle));
}

static PyObject *watch_json(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_report *report = sw_report_new();
    py_names_library_lines =
        true; /* Findings have their places already, so this is for the ledger. */
    sw_watch_report(((watch_object *)self)->handle, report);
    py_names_library_lines = false;
    char *json = sw_report_json(report);
    sw_report_release(report);
    return py_text(json);
}

static bool add_ignored(py_call *Py_UNUSED(call), sw_report *report, PyObject *name) {
    sw_kind kind;
    if (!py_to_kind(name, &kind))
        return false;
    sw_report_ignore(report, kind);
    return true;
}

static bool add_failure(py_call *Py_UNUSED(call), sw_report *report, PyObject *dict) {
    const char *kind, *subject, *reason;
    if (!py_read_text(dict, "kind", &kind) || !py_read_text(dict, "subject", &subject) ||
        !py_read_text(dict, "reason", &reason))
        return false;
    for (sw_ending ending = 0; sw_ending_name(ending); ending++)
        if (strcmp(kind, sw_ending_name(ending)) == 0)
            sw_report_add_failure(report, ending, subject, reason);
    return true;
}

static bool add_unwatched(py_call *Py_UNUSED(call), sw_report *report, PyObject *name) {
    const char *what;
    if (!PyArg_Parse(name, "s", &what))
        return false;
    sw_report_add_unwatched(report, what);
    return true;
}

static bool add_each(sw_report *report, PyObject *items,
                     bool (*add)(py_call *, sw_report *, PyObject *)) {
    PY_AUTO PyObject *tuple = items ? PySequence_Tuple(items) : NULL;
    bool added = tuple != NULL;
    for (Py_ssize_t i = 0; added && i < PyTuple_Size(tuple); i++) {
        PY_CALL(call);
        added = add(&call, report, PyTuple_GetItem(tuple, i));
    }
    return added;
}

static char *write_out(const sw_report *report, const char *form) {
    if (strcmp(form, "json") == 0)
        return sw_report_json(report);
    if (strcmp(form, "html") == 0)
        return sw_report_html(report);
    if (strcmp(form, "sarif") == 0)
        return sw_report_sarif(report);
    if (strcmp(form, "error") == 0)
        return sw_finding_text(sw_report_finding(report, 0), SW_PLAIN);
    return sw_report_text(report, strcmp(form, "color") == 0 ? SW_COLOR : SW_PLAIN);
}

static PyObject *render(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *parts, *ignored, *result = NULL;
    const char *form;
    int64_t ignored_count, known_count = 0;
    if (!PyArg_ParseTuple(args, "O!Os", &PyDict_Type, &parts, &ignored, &form) ||
        !py_read_integer(parts, "ignored", &ignored_count) ||
        (PyDict_GetItemString(parts, "known") && !py_read_integer(parts, "known", &known_count)))
        return NULL;
    sw_report *report = sw_report_new();
    sw_report_add_ignored(report, ignored_count);
    sw_report_add_known(report, known_count);
    if (py_is_set(parts, "ran_eagerly"))
        sw_report_note_eager(report);
    if (add_each(report, ignored, add_ignored) &&
        add_each(report, py_member(parts, "findings"), py_add_finding) &&
        add_each(report, py_member(parts, "copies"), py_add_copies) &&
        add_each(report, py_member(parts, "memory"), py_add_memory) &&
        add_each(report, py_member(parts, "failures"), add_failure) &&
        add_each(report, py_member(parts, "unwatched"), add_unwatched))
        result = py_text(write_out(report, form));
    sw_report_release(report);
    return result;
}

static PyObject *inspect(PyObject *Py_UNUSED(module), PyObject *name) {
    PY_AUTO PyObject *path = NULL;
    if (!PyUnicode_FSConverter(name, &path))
        return NULL;
    sw_file *file;
    sw_error *error = sw_file_open_at(NULL, PyBytes_AsString(path), SW_LOAD_META, &file);
    if (error)
        return py_raise(error);
    char *json = sw_file_json(file);
    sw_file_release(file);
    return py_text(json);
}

static PyObject *kinds(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *list = PyList_New(0);
    for (sw_kind kind = 0; list && sw_kind_name(kind); kind++)
        py_append(&list, PyUnicode_FromString(sw_kind_name(kind)));
    return list;
}

bool py_init_watch(PyObject *module) {
    static PyMethodDef methods[] = {
        {"stop", watch_stop, METH_NOARGS, "Judges what is left, and stops."},
        {"finding_sites", watch_finding_sites, METH_NOARGS, "sw_watch_finding_sites."},
        {"json", watch_json, METH_NOARGS, "A report of what it has seen."},
        {NULL}};
    static PyMethodDef functions[] = {
        {"_render", render, METH_VARARGS,
         "A report as text, color, json, html or sarif; or its first error."},
        {"_inspect", inspect, METH_O, "What `stridewise inspect --json` reports of a file."},
        {"_kinds", kinds, METH_NOARGS, "The kinds of finding."},
        {NULL}};
    PyType_Slot slots[] = {
        {Py_tp_new, watch_new}, {Py_tp_dealloc, watch_dealloc}, {Py_tp_methods, methods}, {0}};
    return py_add_type(module, "stridewise._core._Watch", sizeof(watch_object), 0, slots) &&
           PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddFunctions(module, py_signal_functions) == 0;
}
