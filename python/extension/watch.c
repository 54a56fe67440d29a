/* A watch, and reports merged from the JSON of several. */
#include "binding.h"

#include <string.h>

typedef struct {
    PyObject ob_base;
    sw_watch *handle;
} watch_object;

static PyObject *watch_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    int mode;
    (void)keywords;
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

static PyObject *watch_stop(PyObject *self, PyObject *unused) {
    (void)unused;
    sw_watch_stop(((watch_object *)self)->handle);
    Py_RETURN_NONE;
}

static PyObject *watch_json(PyObject *self, PyObject *unused) {
    (void)unused;
    sw_report *report = sw_report_new();
    sw_watch_report(((watch_object *)self)->handle, report);
    char *json = sw_report_json(report);
    sw_report_release(report);
    return py_text(json);
}

int py_to_kind(PyObject *name, void *kind) {
    sw_kind *found = kind;
    for (*found = 0; PyUnicode_Check(name) && sw_kind_name(*found); ++*found)
        if (PyUnicode_CompareWithASCIIString(name, sw_kind_name(*found)) == 0)
            return true;
    return py_fail(SW_VALUE_ERROR, "watch", "%R is not a kind of finding", name) != NULL;
}

/* The tuples that these read are made by _doctor/merging.py, and own the strings. */
static int to_place(PyObject *tuple, void *result) {
    sw_place *place = result;
    long long line = 0;
    int parsed = PyArg_ParseTuple(tuple, "sssLss", &place->op, &place->code, &place->file, &line,
                                  &place->module, &place->source);
    place->line = line;
    return parsed;
}

static bool read_fixes(py_call *call, PyObject *tuple, sw_finding_record *record) {
    record->fix_count = (size_t)PyTuple_Size(tuple);
    sw_fix *fixes = swi_arena_take(&call->arena, record->fix_count, sizeof *fixes);
    if (!(record->fixes = fixes))
        return PyErr_NoMemory();
    for (size_t i = 0; i < record->fix_count; i++) {
        long long nbytes;
        int same;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "ssLp", &fixes[i].code,
                              &fixes[i].effect, &nbytes, &same))
            return false;
        fixes[i].bytes_copied = nbytes;
        fixes[i].same_values = same;
    }
    return true;
}

static bool add_finding(py_call *call, sw_report *report, PyObject *tuple) {
    sw_finding_record record = {sizeof record};
    PyObject *fixes, *sizes, *steps;
    int severity;
    long long count, offset;
    sw_dims shape, strides;
    sw_layout layout;
    if (!PyArg_ParseTuple(tuple, "O&isssO&O&O!LsOOL", py_to_kind, &record.kind, &severity,
                          &record.message, &record.because, &record.since, to_place, &record.site,
                          to_place, &record.cause, &PyTuple_Type, &fixes, &count, &record.history,
                          &sizes, &steps, &offset) ||
        !read_fixes(call, fixes, &record) || !py_to_dims(call, sizes, &shape) ||
        !py_to_dims(call, steps, &strides))
        return false;
    record.severity = (sw_severity)severity;
    record.count = count;
    record.layout =
        sw_layout_strided(shape, strides, offset, INT64_MAX, &layout, NULL) ? &layout : NULL;
    sw_report_add_finding(report, &record);
    return true;
}

static bool add_copies(py_call *call, sw_report *report, PyObject *tuple) {
    sw_copy_record copies = {sizeof copies};
    long long calls, nbytes;
    int is_hidden;
    (void)call;
    if (!PyArg_ParseTuple(tuple, "O&LLsp", to_place, &copies.site, &calls, &nbytes, &copies.reason,
                          &is_hidden))
        return false;
    copies.calls = calls;
    copies.nbytes = nbytes;
    copies.is_hidden = is_hidden;
    sw_report_add_copies(report, &copies);
    return true;
}

static bool add_memory(py_call *call, sw_report *report, PyObject *tuple) {
    sw_memory_record use = {sizeof use};
    PyObject *samples;
    if (!PyArg_ParseTuple(tuple, "sdO", &use.process, &use.seconds_per_sample, &samples) ||
        !py_to_dims(call, samples, &use.samples))
        return false;
    sw_report_add_memory(report, &use);
    return true;
}

static bool add_ignored(py_call *call, sw_report *report, PyObject *name) {
    sw_kind kind;
    (void)call;
    if (!py_to_kind(name, &kind))
        return false;
    sw_report_ignore(report, kind);
    return true;
}

static bool add_each(sw_report *report, PyObject *items,
                     bool (*add)(py_call *, sw_report *, PyObject *)) {
    PY_AUTO PyObject *tuple = PySequence_Tuple(items);
    bool added = tuple != NULL;
    for (Py_ssize_t i = 0; added && i < PyTuple_Size(tuple); i++) {
        py_call call;
        py_call_open(&call);
        added = add(&call, report, PyTuple_GetItem(tuple, i));
        py_call_close(&call);
    }
    return added;
}

static char *write_out(const sw_report *report, const char *form) {
    if (strcmp(form, "json") == 0)
        return sw_report_json(report);
    if (strcmp(form, "html") == 0)
        return sw_report_html(report);
    if (strcmp(form, "error") == 0)
        return sw_finding_text(sw_report_finding(report, 0), SW_PLAIN);
    return sw_report_text(report, strcmp(form, "color") == 0 ? SW_COLOR : SW_PLAIN);
}

static PyObject *render(PyObject *module, PyObject *args) {
    PyObject *findings, *copies, *memory, *ignored, *result = NULL;
    const char *form;
    (void)module;
    if (!PyArg_ParseTuple(args, "OOOOs", &findings, &copies, &memory, &ignored, &form))
        return NULL;
    sw_report *report = sw_report_new();
    if (add_each(report, ignored, add_ignored) && add_each(report, findings, add_finding) &&
        add_each(report, copies, add_copies) && add_each(report, memory, add_memory))
        result = py_text(write_out(report, form));
    sw_report_release(report);
    return result;
}

static PyObject *kinds(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PY_AUTO PyObject *list = PyList_New(0);
    for (sw_kind kind = 0; list && sw_kind_name(kind); kind++) {
        PY_AUTO PyObject *name = PyUnicode_FromString(sw_kind_name(kind));
        if (!name || PyList_Append(list, name) < 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

bool py_init_watch(PyObject *module) {
    static PyMethodDef methods[] = {
        {"stop", watch_stop, METH_NOARGS, "Judges what is left, and stops."},
        {"json", watch_json, METH_NOARGS, "A report of what it has seen."},
        {NULL}};
    static PyMethodDef functions[] = {
        {"_render", render, METH_VARARGS,
         "A report as text, color, json or html; or its first error."},
        {"_kinds", kinds, METH_NOARGS, "The kinds of finding."},
        {NULL}};
    PyType_Slot slots[] = {
        {Py_tp_new, watch_new}, {Py_tp_dealloc, watch_dealloc}, {Py_tp_methods, methods}, {0}};
    PyType_Spec spec = {"stridewise._core._Watch", sizeof(watch_object), 0, Py_TPFLAGS_DEFAULT,
                        slots};
    return py_add_type(module, &spec, NULL) && PyModule_AddFunctions(module, functions) == 0;
}
