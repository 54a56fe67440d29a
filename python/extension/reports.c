/* The calls that explain() and why() are made of. */
#include "cells.h"

static PyObject *meta_twin(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    if (!PyArg_ParseTuple(args, "O!", py_tensor_type, &tensor))
        return NULL;
    return py_wrap(sw_meta_twin_at(NULL, py_handle(tensor)));
}

static PyObject *from_layout(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *sizes, *steps, *dtype;
    long long offset, nbytes;
    if (!PyArg_ParseTuple(args, "OOLLO!", &sizes, &steps, &offset, &nbytes, py_dtype_type, &dtype))
        return NULL;
    PY_CALL(call);
    sw_dims shape, strides;
    if (!py_to_dims(&call, sizes, &shape) || !py_to_dims(&call, steps, &strides))
        return NULL;
    return py_wrap(sw_from_layout_at(&(sw_site){.spelling = "(as given)"}, shape, strides, offset,
                                     nbytes, (sw_dtype)((py_constant *)dtype)->code));
}

static PyObject *show(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor;
    if (!PyArg_ParseTuple(args, "O!", py_tensor_type, &tensor))
        return NULL;
    SW_AUTO sw_tensor *twin = sw_meta_twin_at(NULL, py_handle(tensor));
    return Py_BuildValue("NN", py_text(sw_explain(twin, SW_PLAIN)), py_text(sw_picture_svg(twin)));
}

static PyObject *steps_between(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *before, *after;
    if (!PyArg_ParseTuple(args, "O!O!", py_tensor_type, &before, py_tensor_type, &after))
        return NULL;
    sw_report *report = sw_report_new();
    sw_report_add_history(report, py_handle(before), py_handle(after));
    PyObject *result = Py_BuildValue("NN", py_text(sw_report_text(report, SW_PLAIN)),
                                     py_text(sw_report_json(report)));
    sw_report_release(report);
    return result;
}

static PyObject *trace_size(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensor, *dim;
    sw_size_origin origin = {.struct_size = sizeof origin};
    if (!PyArg_ParseTuple(args, "O!O", py_tensor_type, &tensor, &dim))
        return NULL;
    if (!sw_trace_size(py_handle(tensor), dim == Py_None ? SW_OMITTED : PyLong_AsLongLong(dim),
                       &origin))
        return PyErr_Occurred() ? NULL : PyTuple_New(0);
    return Py_BuildValue("NNN", py_tuple_of(origin.before), py_tuple_of(origin.after),
                         PyBool_FromLong(origin.is_shared));
}

static PyObject *position_text(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *file;
    long long line;
    return PyArg_ParseTuple(args, "sL", &file, &line) ? py_text(sw_position_text(file, line))
                                                      : NULL;
}

static PyObject *is_cell(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *file;
    return PyArg_ParseTuple(args, "s", &file) ? PyBool_FromLong(py_find_cell(file) >= 0) : NULL;
}

PyMethodDef py_report_functions[] = {
    {"_position_text", position_text, METH_VARARGS, "A file and a line, as reports write them."},
    {"_is_cell", is_cell, METH_VARARGS, "Whether a file's name is that of a cell of IPython's."},
    {"_trace_size", trace_size, METH_VARARGS,
     "The fields of _diagnosis.sizes.Origin, or () if the history is lost."},
    {"_meta_twin", meta_twin, METH_VARARGS, "A meta tensor with the same layout and history."},
    {"_from_layout", from_layout, METH_VARARGS,
     "A meta tensor from (shape, strides, offset, storage bytes, dtype)."},
    {"_show", show, METH_VARARGS, "A tensor's explanation, and its picture as SVG."},
    {"_steps_between", steps_between, METH_VARARGS,
     "The steps from one tensor to another, as text and as JSON."},
    {NULL}};
