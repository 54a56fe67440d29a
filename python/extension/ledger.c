/* The copies and the memory of a watch. */
#include "records.h"

#include <string.h>

/* These two leave the number as it is if the key is absent. */
static bool read_optional_integer(PyObject *dict, const char *key, int64_t *integer) {
    return !PyDict_GetItemString(dict, key) || py_read_integer(dict, key, integer);
}

static bool read_optional_real(PyObject *dict, const char *key, double *real) {
    PyObject *value = PyDict_GetItemString(dict, key);
    return !value || PyArg_Parse(value, "d", real);
}

static bool read_cause(PyObject *dict, sw_copy_record *copies) {
    return !PyDict_GetItemString(dict, "cause") || (py_read_place(dict, "cause", &copies->cause) &&
                                                    py_read_text(dict, "since", &copies->since));
}

static bool read_fix(PyObject *dict, sw_copy_record *copies) {
    PyObject *fixes = PyDict_GetItemString(dict, "fixes");
    if (!fixes)
        return true;
    PyObject *fix = PyList_GetItem(fixes, 0);
    if (!fix)
        return false;
    copies->fix.same_values = py_is_set(fix, "same_values");
    return py_read_text(fix, "code", &copies->fix.code) &&
           py_read_text(fix, "effect", &copies->fix.effect) &&
           py_read_integer(fix, "bytes_copied", &copies->fix.bytes_copied) &&
           py_read_integer(dict, "avoidable_bytes", &copies->avoidable_bytes);
}

bool py_add_copies(py_call *Py_UNUSED(call), sw_report *report, PyObject *dict) {
    sw_copy_record copies = {.struct_size = sizeof copies,
                             .is_hidden = py_is_set(dict, "hidden"),
                             .has_other_modules = py_is_set(dict, "other_modules")};
    if (!py_read_place(dict, "site", &copies.site) ||
        !py_read_integer(dict, "calls", &copies.calls) ||
        !py_read_integer(dict, "bytes", &copies.nbytes) ||
        !py_read_text(dict, "reason", &copies.reason) ||
        !read_optional_real(dict, "seconds", &copies.seconds) ||
        !read_optional_integer(dict, "timed_calls", &copies.timed_calls) ||
        !read_optional_integer(dict, "equivalent_calls", &copies.equivalent_calls) ||
        !read_cause(dict, &copies) || !read_fix(dict, &copies))
        return false;
    sw_report_add_copies(report, &copies);
    return true;
}

static bool read_line(PyObject *dict, sw_memory_line *line) {
    const char *name;
    *line = (sw_memory_line){.kind = SW_MEMORY_OTHER};
    if (!py_read_place(dict, "site", &line->site) || !py_read_text(dict, "kind", &name) ||
        !py_read_text(dict, "device", &line->device) ||
        !py_read_integer(dict, "bytes", &line->nbytes) ||
        !py_read_integer(dict, "tensors", &line->tensors))
        return false;
    for (sw_memory_kind kind = 0; sw_memory_kind_name(kind); kind++)
        if (strcmp(name, sw_memory_kind_name(kind)) == 0)
            line->kind = kind;
    return true;
}

static bool read_lines(py_call *call, PyObject *dict, sw_memory_record *use) {
    PyObject *list = PyDict_GetItemString(dict, "by_line");
    if (!list || PyList_Size(list) < 0)
        return !list;
    use->line_count = (size_t)PyList_Size(list);
    sw_memory_line *lines = swi_arena_take(&call->arena, use->line_count, sizeof *lines);
    if (!(use->lines = lines))
        return PyErr_NoMemory();
    for (size_t i = 0; i < use->line_count; i++)
        if (!read_line(PyList_GetItem(list, (Py_ssize_t)i), &lines[i]))
            return false;
    return true;
}

bool py_add_memory(py_call *call, sw_report *report, PyObject *dict) {
    sw_memory_record use = {.struct_size = sizeof use,
                            .is_asynchronous = py_is_set(dict, "asynchronous")};
    if (!read_optional_real(dict, "seconds_per_sample", &use.seconds_per_sample) ||
        !read_optional_real(dict, "operation_seconds", &use.operation_seconds) ||
        !py_read_text(dict, "process", &use.process) ||
        !py_read_dims(call, dict, "samples", &use.samples) || !read_lines(call, dict, &use))
        return false;
    sw_report_add_memory(report, &use);
    return true;
}
