/* Which line of Python is calling.
 *
 * Python finds a line number by scanning the function's line table from the top, which takes
 * microseconds far down a function. So a site holds only the code object and the instruction's
 * offset, and the scan happens if the site is ever reported. */
#include "sites.h"

#include <stdio.h>
#include <string.h>

#include "loans.h"

enum {
    KNOWN_BITS = 8,
    MOST_DECODED = 4096,
    BYTES_PER_UNIT = 2,
    DIALECTS = SW_DIALECT_KERAS + 1
};

/* The package's own code is never blamed. This remembers the answer for recent code. */
static struct {
    PyObject *code;
    bool is_ours;
} known[1 << KNOWN_BITS];

static PyObject *own_folders, *lasti_descriptor;
static descrgetfunc read_descriptor;

static PyObject *adopt_package(PyObject *Py_UNUSED(core), PyObject *package) {
    PY_AUTO PyObject *file = PyObject_GetAttrString(package, "__file__");
    PY_AUTO PyObject *folder =
        file ? PyObject_CallMethod(file, "removesuffix", "s", "__init__.py") : NULL;
    return folder && PyList_Append(own_folders, folder) == 0 ? Py_NewRef(Py_None) : NULL;
}

/* An instruction's place in the source, as co_positions gives it, with 0 for None. */
typedef struct {
    int32_t line, end_line, column, end_column;
} span;

static bool read_span(PyObject *position, span *result) {
    int32_t *fields[] = {&result->line, &result->end_line, &result->column, &result->end_column};
    for (size_t i = 0; i < SWI_COUNT(fields); i++) {
        PyObject *number = PyTuple_GetItem(position, (Py_ssize_t)i);
        *fields[i] = number && number != Py_None ? (int32_t)PyLong_AsLong(number) : 0;
    }
    return !PyErr_Occurred();
}

/* Returns bytes that hold the span of each unit of the code. */
static PyObject *decode_spans(PyObject *code) {
    PY_AUTO PyObject *units = PyObject_GetAttrString(code, "co_code");
    PY_AUTO PyObject *positions = units ? PyObject_CallMethod(code, "co_positions", NULL) : NULL;
    Py_ssize_t count = positions ? PyBytes_Size(units) / BYTES_PER_UNIT : 0;
    PY_AUTO PyObject *spans =
        positions ? PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(span)) : NULL;
    for (Py_ssize_t i = 0; spans && i < count; i++) {
        PY_AUTO PyObject *position = PyIter_Next(positions);
        span each = {0};
        if (position ? !read_span(position, &each) : PyErr_Occurred() != NULL)
            return NULL;
        memcpy(PyBytes_AsString(spans) + (size_t)i * sizeof each, &each, sizeof each);
    }
    return Py_XNewRef(spans);
}

/* The spans of recent code are kept, so that a function's sites together cost one scan. The code is
 * kept with them, so that its address stays its own. */
static PyObject *spans_of(PyObject *code) {
    static PyObject *decoded;
    PY_AUTO PyObject *key = PyLong_FromVoidPtr(code);
    if (!key || (!decoded && !(decoded = PyDict_New())))
        return NULL;
    PyObject *known_entry = PyDict_GetItem(decoded, key);
    if (known_entry)
        return Py_NewRef(PyTuple_GetItem(known_entry, 0));
    if (PyDict_Size(decoded) >= MOST_DECODED)
        PyDict_Clear(decoded);
    PY_AUTO PyObject *spans = decode_spans(code);
    PY_AUTO PyObject *entry = spans ? PyTuple_Pack(2, spans, code) : NULL;
    return entry && PyDict_SetItem(decoded, key, entry) == 0 ? Py_NewRef(spans) : NULL;
}

/* Gives zeros for an offset outside the code, and on failure, when an exception is set. */
static span find_span(PyObject *code, int64_t offset) {
    PY_AUTO PyObject *spans = spans_of(code);
    span found = {0};
    int64_t unit = offset / BYTES_PER_UNIT;
    if (spans && offset >= 0 && unit < PyBytes_Size(spans) / (Py_ssize_t)sizeof found)
        memcpy(&found, PyBytes_AsString(spans) + (size_t)unit * sizeof found, sizeof found);
    return found;
}

int64_t py_line_at(PyObject *code, int64_t offset) {
    return find_span(code, offset).line;
}

static PyObject *span_of(PyObject *Py_UNUSED(core), PyObject *args) {
    PyObject *code;
    long long offset;
    if (!PyArg_ParseTuple(args, "OL", &code, &offset))
        return NULL;
    span found = find_span(code, offset);
    return PyErr_Occurred()
               ? NULL
               : Py_BuildValue("iiii", found.line, found.end_line, found.column, found.end_column);
}

/* While it is set, the site of the package's own calls: the line that the recorder is recording. */
static _Thread_local sw_site recorded;

static PyObject *recorded_site(PyObject *Py_UNUSED(core), PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("OLsis", recorded.source ? recorded.source : Py_None,
                         (long long)recorded.line, recorded.module ? recorded.module : "",
                         recorded.is_indirect, recorded.spelling ? recorded.spelling : "");
}

/* The sites that this thread makes are in this dialect. */
static _Thread_local long dialect;

static PyObject *speak(PyObject *Py_UNUSED(core), PyObject *number) {
    long previous = dialect, next = PyLong_AsLong(number);
    if (next < 0 || next >= DIALECTS)
        return PyErr_Occurred() ? NULL
                                : py_fail(SW_VALUE_ERROR, "watch", "there is no such dialect");
    dialect = next;
    return PyLong_FromLong(previous);
}

PyMethodDef py_site_functions[] = {
    {"_speak", speak, METH_O, "Sets the sw_dialect of this thread's sites, and returns the last."},
    {"_recorded_site", recorded_site, METH_NOARGS, "The arguments of the latest _record_at."},
    {"_span_of", span_of, METH_VARARGS,
     "What co_positions gives for an offset in some code, with 0 for None."},
    {"_adopt_package", adopt_package, METH_O,
     "Blames the caller of this package, as of our own, and never its lines."},
    {NULL}};

bool py_init_sites(void) {
    PY_AUTO PyObject *package = PyImport_ImportModule("stridewise");
    own_folders = package ? PyList_New(0) : NULL;
    PY_AUTO PyObject *adopted = own_folders ? adopt_package(NULL, package) : NULL;
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    if (!adopted || !frame)
        return adopted != NULL;
    lasti_descriptor = PyObject_GetAttrString((PyObject *)Py_TYPE(frame), "f_lasti");
    if (lasti_descriptor)
        read_descriptor = (descrgetfunc)PyType_GetSlot(Py_TYPE(lasti_descriptor), Py_tp_descr_get);
    return lasti_descriptor != NULL;
}

_Thread_local bool py_names_library_lines;

/* A nested site, which _diagnosis/sites.py describes, has code that only stands in. That starts on
 * the user's line, and its first constant is the library's code, to which the offset belongs. */
static bool is_nested(PyObject *code) {
    PY_AUTO PyObject *name = PyObject_GetAttrString(code, "co_name");
    return name && PyUnicode_CompareWithASCIIString(name, "<nested>") == 0;
}

static int64_t first_line(PyObject *code) {
    PY_AUTO PyObject *line = PyObject_GetAttrString(code, "co_firstlineno");
    return line ? PyLong_AsLongLong(line) : 0;
}

static int64_t write_position(PyObject *code, int64_t offset, char *file, size_t capacity) {
    bool stands_in = is_nested(code);
    if (stands_in && py_names_library_lines) {
        PY_AUTO PyObject *constants = PyObject_GetAttrString(code, "co_consts");
        PyObject *library = constants ? PyTuple_GetItem(constants, 0) : NULL;
        code = library ? library : code;
        stands_in = !library;
    }
    PY_AUTO PyObject *name = PyObject_GetAttrString(code, "co_filename");
    PY_AUTO PyObject *bytes =
        name ? PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace") : NULL;
    snprintf(file, capacity, "%s", bytes ? PyBytes_AsString(bytes) : "");
    if (!bytes)
        return 0;
    return stands_in ? first_line(code) : py_line_at(code, offset);
}

/* The library is in mid-call, so the collector must not run finalizers that may change tensors. */
static int64_t resolve(void *code, int64_t offset, char *file, size_t capacity) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    int was_collecting = PyGC_Disable();
    int64_t line = write_position(code, offset, file, capacity);
    if (was_collecting)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
    return line;
}

/* An entry starts with the name of the function that the call entered, and is never removed. */
static const char *called(void *code, int64_t offset) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    int was_collecting = PyGC_Disable();
    PY_AUTO PyObject *key = Py_BuildValue("NL", PyLong_FromVoidPtr(code), (long long)offset);
    PyObject *entry = key ? PyDict_GetItem(py_loans.entries, key) : NULL;
    PyObject *name = entry ? PyTuple_GetItem(entry, 0) : NULL;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    if (was_collecting)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
    return text && *text ? text : NULL;
}

static void retain(void *code) {
    Py_INCREF((PyObject *)code);
}

static void release(void *code) {
    Py_DECREF((PyObject *)code);
}

#define CODE_TYPE(name)                                                                            \
    [name] = {.struct_size = sizeof(sw_source_type),                                               \
              .retain = retain,                                                                    \
              .release = release,                                                                  \
              .resolve = resolve,                                                                  \
              .called = called,                                                                    \
              .dialect = (name)}

static const sw_source_type code_types[DIALECTS] = {
    CODE_TYPE(SW_DIALECT_PYTORCH), CODE_TYPE(SW_DIALECT_NUMPY), CODE_TYPE(SW_DIALECT_JAX),
    CODE_TYPE(SW_DIALECT_TENSORFLOW), CODE_TYPE(SW_DIALECT_KERAS)};

/* Returns NULL on failure. An exception that was set before stays, and no other is left. */
static PyObject *read_attribute(PyObject *object, const char *name) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *attribute = PyObject_GetAttrString(object, name);
    PyErr_Restore(type, value, traceback);
    return attribute;
}

static bool is_ours(PyObject *code) {
    size_t slot = py_slot_of(code, KNOWN_BITS);
    if (known[slot].code == code)
        return known[slot].is_ours;
    PY_AUTO PyObject *evicted = known[slot].code;
    PY_AUTO PyObject *name = read_attribute(code, "co_filename");
    known[slot].code = Py_NewRef(code);
    known[slot].is_ours = false;
    for (Py_ssize_t i = 0; name && i < PyList_Size(own_folders); i++)
        known[slot].is_ours |=
            PyUnicode_Tailmatch(name, PyList_GetItem(own_folders, i), 0, PY_SSIZE_T_MAX, -1) == 1;
    return known[slot].is_ours;
}

static PyFrameObject *caller_of(PyFrameObject *frame) {
    PY_AUTO PyObject *back = read_attribute((PyObject *)frame, "f_back");
    return back == Py_None ? NULL : (PyFrameObject *)back; /* it is running, and so lives on */
}

sw_site py_site_at(PyObject *code, int64_t offset, const char *module, bool is_indirect) {
    return (sw_site){.line = offset,
                     .source = code,
                     .source_type = &code_types[dialect],
                     .module = module,
                     .is_indirect = is_indirect};
}

void py_record_at(PyObject *code, int64_t offset, const char *spelling, const char *module,
                  bool is_indirect) {
    PY_AUTO PyObject *previous = recorded.source;
    Py_XINCREF(code);
    recorded = (sw_site){.line = offset,
                         .spelling = spelling,
                         .source = code,
                         .source_type = code ? code_types : NULL,
                         .module = module,
                         .is_indirect = is_indirect};
}

_Thread_local int py_recorder_depth;

static sw_site recorded_as(const char *spelling) {
    sw_site site = recorded;
    site.source_type = &code_types[dialect];
    site.spelling = spelling ? spelling : site.spelling;
    return site;
}

sw_site py_site(const char *spelling) {
    if (recorded.source_type && py_recorder_depth)
        return recorded_as(spelling);
    bool is_on_behalf = false;
    for (PyFrameObject *frame = PyEval_GetFrame(); frame && read_descriptor;) {
        PY_AUTO PyObject *code = (PyObject *)PyFrame_GetCode(frame); /* the frame keeps it too */
        if (is_ours(code)) {
            if (recorded.source_type)
                return recorded_as(spelling);
            frame = caller_of(frame);
            is_on_behalf = true;
            continue;
        }
        PY_AUTO PyObject *offset = read_descriptor(lasti_descriptor, (PyObject *)frame, NULL);
        if (!offset)
            PyErr_Clear();
        const char *module = py_current_scope().module;
        sw_site site = py_site_at(code, offset ? PyLong_AsSsize_t(offset) : -1, module,
                                  module && is_on_behalf);
        site.spelling = spelling;
        return site;
    }
    return (sw_site){.spelling = spelling};
}
