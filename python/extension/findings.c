/* Reading the findings of a JSON report. */
#include "records.h"

#include <string.h>

bool py_to_kind(PyObject *name, sw_kind *kind) {
    for (*kind = 0; PyUnicode_Check(name) && sw_kind_name(*kind); ++*kind)
        if (PyUnicode_CompareWithASCIIString(name, sw_kind_name(*kind)) == 0)
            return true;
    return py_fail(SW_VALUE_ERROR, "watch", "%R is not a kind of finding", name) != NULL;
}

/* Returns room for the items of a list, which may be NULL for none, and stores their count. */
static void *room_for(py_call *call, PyObject *list, size_t item_size, size_t *count) {
    if (list && !PyList_Check(list))
        return PyErr_Format(PyExc_TypeError, "a report has %R where a list belongs", list);
    *count = list ? (size_t)PyList_Size(list) : 0;
    void *items = swi_arena_take(&call->arena, *count, item_size);
    return items ? memset(items, 0, *count * item_size) : (void *)PyErr_NoMemory();
}

static PyObject *item_at(PyObject *list, size_t index) {
    return PyList_GetItem(list, (Py_ssize_t)index);
}

static bool has(PyObject *dict, const char *key) {
    return PyDict_GetItemString(dict, key) != NULL;
}

static bool read_optional_text(PyObject *dict, const char *key, const char **text) {
    return !has(dict, key) || py_read_text(dict, key, text);
}

static bool read_optional_texts(py_call *call, PyObject *dict, const char *key, sw_strings *texts) {
    PyObject *list = PyDict_GetItemString(dict, key);
    const char **values = room_for(call, list, sizeof *values, &texts->count);
    texts->values = values;
    for (size_t i = 0; values && i < texts->count; i++)
        if (!PyArg_Parse(item_at(list, i), "s", &values[i]))
            return false;
    return values != NULL;
}

static bool read_fixes(py_call *call, PyObject *dict, sw_finding_record *record) {
    PyObject *list = py_member(dict, "fixes");
    sw_fix *fixes = list ? room_for(call, list, sizeof *fixes, &record->fix_count) : NULL;
    record->fixes = fixes;
    for (size_t i = 0; fixes && i < record->fix_count; i++) {
        PyObject *fix = item_at(list, i);
        fixes[i].same_values = py_is_set(fix, "same_values");
        if (!py_read_text(fix, "code", &fixes[i].code) ||
            !py_read_text(fix, "effect", &fixes[i].effect) ||
            !py_read_integer(fix, "bytes_copied", &fixes[i].bytes_copied))
            return false;
    }
    return fixes != NULL;
}

static bool read_related(py_call *call, PyObject *dict, sw_finding_record *record) {
    PyObject *list = PyDict_GetItemString(dict, "related");
    sw_related *related = room_for(call, list, sizeof *related, &record->related_count);
    record->related = related;
    for (size_t i = 0; related && i < record->related_count; i++)
        if (!py_read_place(item_at(list, i), "place", &related[i].place) ||
            !py_read_text(item_at(list, i), "text", &related[i].text))
            return false;
    return related != NULL;
}

/* A layout that is not valid is left out. */
static bool read_layout(py_call *call, PyObject *dict, sw_layout *layout,
                        sw_finding_record *record) {
    static const int64_t no_strides[SW_MAX_DIMS];
    PyObject *shown = PyDict_GetItemString(dict, "layout");
    if (!shown)
        return true;
    sw_dims shape;
    if (!py_read_text(dict, "history", &record->history) ||
        !py_read_dims(call, shown, "shape", &shape))
        return false;
    sw_dims strides = sw_dims_of(no_strides, shape.count > SW_MAX_DIMS ? 0 : shape.count);
    int64_t offset = 0;
    record->hides_strides = !has(shown, "strides");
    if (!record->hides_strides && (!py_read_dims(call, shown, "strides", &strides) ||
                                   !py_read_integer(shown, "offset", &offset)))
        return false;
    if (sw_layout_strided(shape, strides, offset, INT64_MAX, layout, NULL))
        record->layout = layout;
    return true;
}

/* Turns a list of dims, which may be NULL for none, into a bit for each. */
static bool to_dim_set(py_call *call, PyObject *list, uint64_t *set) {
    sw_dims dims = {0};
    if (list && !py_to_dims(call, list, &dims))
        return false;
    for (size_t i = 0; i < dims.count; i++)
        if (dims.values[i] >= 0 && dims.values[i] < SW_MAX_DIMS)
            *set |= (uint64_t)1 << dims.values[i];
    return true;
}

static bool read_sources(py_call *call, PyObject *dict, sw_flow_step *step) {
    PyObject *list = PyDict_GetItemString(dict, "sources");
    size_t count;
    uint64_t *sources = room_for(call, list, sizeof *sources, &count);
    if (!sources)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!to_dim_set(call, item_at(list, i), &sources[i]))
            return false;
    step->sources = count == step->shape.count ? sources : NULL;
    return true;
}

static bool read_flow_step(py_call *call, PyObject *dict, sw_flow_step *step) {
    step->is_copy = py_is_set(dict, "copied");
    return py_read_place(dict, "place", &step->place) &&
           (!has(dict, "layer") || py_read_place(dict, "layer", &step->layer)) &&
           py_read_dims(call, dict, "shape", &step->shape) &&
           (!has(dict, "strides") || py_read_dims(call, dict, "strides", &step->strides)) &&
           read_sources(call, dict, step) &&
           to_dim_set(call, PyDict_GetItemString(dict, "marked"), &step->marked) &&
           py_read_text(dict, "dtype", &step->dtype) &&
           py_read_text(dict, "device", &step->device) &&
           (!has(dict, "omitted") || py_read_integer(dict, "omitted", &step->omitted));
}

/* A property that this release does not know counts as none. */
static bool read_flow(py_call *call, PyObject *dict, sw_flow *flow) {
    const char *property;
    PyObject *list = py_member(dict, "steps");
    sw_flow_step *steps = list ? room_for(call, list, sizeof *steps, &flow->step_count) : NULL;
    if (!steps || !py_read_text(dict, "name", &flow->name) ||
        !py_read_text(dict, "property", &property) ||
        (has(dict, "wanted") && !py_read_dims(call, dict, "wanted", &flow->wanted)) ||
        !to_dim_set(call, PyDict_GetItemString(dict, "wanted_marked"), &flow->wanted_marked))
        return false;
    for (sw_fault known = 0; sw_fault_name(known); known++)
        if (strcmp(property, sw_fault_name(known)) == 0)
            flow->property = known;
    flow->steps = steps;
    for (size_t i = 0; i < flow->step_count; i++)
        if (!read_flow_step(call, item_at(list, i), &steps[i]))
            return false;
    return true;
}

static bool read_flows(py_call *call, PyObject *dict, sw_finding_record *record) {
    PyObject *list = PyDict_GetItemString(dict, "flows");
    sw_flow *flows = room_for(call, list, sizeof *flows, &record->flow_count);
    record->flows = flows;
    for (size_t i = 0; flows && i < record->flow_count; i++)
        if (!read_flow(call, item_at(list, i), &flows[i]))
            return false;
    return flows != NULL;
}

bool py_add_finding(py_call *call, sw_report *report, PyObject *dict) {
    sw_finding_record record = {.struct_size = sizeof record};
    PyObject *kind = py_member(dict, "kind");
    const char *severity;
    if (!kind || !py_to_kind(kind, &record.kind) || !py_read_text(dict, "severity", &severity) ||
        !py_read_text(dict, "message", &record.message) ||
        !py_read_text(dict, "because", &record.because) ||
        !py_read_text(dict, "since", &record.since) || !py_read_place(dict, "site", &record.site) ||
        !py_read_place(dict, "cause", &record.cause) || !read_related(call, dict, &record) ||
        !read_fixes(call, dict, &record) || !py_read_integer(dict, "count", &record.count))
        return false;
    if (!read_optional_text(dict, "operands", &record.operands) ||
        !read_optional_text(dict, "test", &record.test) ||
        !read_optional_text(dict, "process", &record.process) ||
        !read_optional_texts(call, dict, "other_tests", &record.other_tests) ||
        !read_optional_texts(call, dict, "other_processes", &record.other_processes) ||
        !read_optional_text(dict, "fingerprint", &record.fingerprint))
        return false;
    while (record.severity < SW_SEVERITY_NOTE &&
           strcmp(severity, sw_severity_name(record.severity)) != 0)
        record.severity++;
    sw_layout layout;
    if (!read_layout(call, dict, &layout, &record) || !read_flows(call, dict, &record))
        return false;
    sw_report_add_finding(report, &record);
    return true;
}
