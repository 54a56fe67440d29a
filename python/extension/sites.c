/* Which line of Python is calling.
 *
 * Python finds a line number by scanning the function's line table from the top, which takes
 * microseconds far down a function. So a site holds only the code object and the instruction's
 * offset, and the scan happens if the site is ever reported. */
#include "binding.h"

#include <stdio.h>

typedef struct {
    PyCodeObject *code; /* kept alive by the source */
    sw_source *source;
    bool is_ours; /* the package's own code is never blamed */
} known_code;

static known_code known[256];
static PyObject *package_folder, *lasti_descriptor;
static descrgetfunc read_descriptor;

bool py_init_sites(void) {
    PY_AUTO PyObject *package = PyImport_ImportModule("stridewise");
    PY_AUTO PyObject *file = package ? PyObject_GetAttrString(package, "__file__") : NULL;
    package_folder = file ? PyObject_CallMethod(file, "removesuffix", "s", "__init__.py") : NULL;
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    if (!package_folder || !frame)
        return package_folder != NULL;
    lasti_descriptor = PyObject_GetAttrString((PyObject *)Py_TYPE(frame), "f_lasti");
    if (lasti_descriptor)
        read_descriptor = (descrgetfunc)PyType_GetSlot(Py_TYPE(lasti_descriptor), Py_tp_descr_get);
    return lasti_descriptor != NULL;
}

typedef struct {
    PyObject *code;
    int64_t offset, line;
    char *file;
    size_t capacity;
} lookup;

static void look_up(void *argument) {
    lookup *query = argument;
    PY_AUTO PyObject *name = PyObject_GetAttrString(query->code, "co_filename");
    PY_AUTO PyObject *bytes = name ? PyUnicode_AsEncodedString(name, "utf-8", "replace") : NULL;
    PY_AUTO PyObject *ranges = bytes ? PyObject_CallMethod(query->code, "co_lines", NULL) : NULL;
    if (bytes)
        snprintf(query->file, query->capacity, "%s", PyBytes_AsString(bytes));
    for (bool found = false; ranges && !found;) {
        PY_AUTO PyObject *range = PyIter_Next(ranges);
        long long start, end;
        PyObject *line;
        if (!range || !PyArg_ParseTuple(range, "LLO", &start, &end, &line))
            break;
        found = start <= query->offset && query->offset < end;
        query->line = found && line != Py_None ? PyLong_AsLongLong(line) : 0;
    }
}

static int64_t resolve(void *code, int64_t offset, char *file, size_t capacity) {
    lookup query = {code, offset, 0, file, capacity};
    py_with_gil(look_up, &query);
    return query.line;
}

static known_code learn(known_code *slot, PyCodeObject *code) {
    PY_AUTO PyObject *name = PyObject_GetAttrString((PyObject *)code, "co_filename");
    bool is_ours = name && PyUnicode_Tailmatch(name, package_folder, 0, PY_SSIZE_T_MAX, -1) == 1;
    PyErr_Clear();
    known_code entry = {code, sw_source_new(resolve, py_release, code), is_ours};
    if (!entry.source)
        return entry;
    Py_INCREF((PyObject *)code);
    sw_source *evicted = slot->source;
    *slot = entry;
    sw_source_retain(entry.source);
    sw_source_release(evicted);
    return entry;
}

/* The result holds a count on its source. */
static known_code recall(PyFrameObject *frame) {
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_DECREF((PyObject *)code); /* the frame keeps it */
    known_code *slot = &known[(uintptr_t)code * 0x9e3779b97f4a7c15U >> 56];
    if (slot->code != code)
        return learn(slot, code);
    sw_source_retain(slot->source);
    return *slot;
}

static PyFrameObject *caller_of(PyFrameObject *frame) {
    PY_AUTO PyObject *back = PyObject_GetAttrString((PyObject *)frame, "f_back");
    PyErr_Clear();
    return back == Py_None ? NULL : (PyFrameObject *)back; /* it is running, and so lives on */
}

sw_site py_site(void) {
    for (PyFrameObject *frame = PyEval_GetFrame(); frame && read_descriptor;) {
        known_code entry = recall(frame);
        if (entry.is_ours) {
            sw_source_release(entry.source);
            frame = caller_of(frame);
            continue;
        }
        PY_AUTO PyObject *offset = read_descriptor(lasti_descriptor, (PyObject *)frame, NULL);
        if (!offset)
            PyErr_Clear();
        return (sw_site){NULL, offset ? PyLong_AsSsize_t(offset) : -1, entry.source, NULL};
    }
    return (sw_site){0};
}
