/* A tensor's values as Python's numbers. */
#include "binding.h"

PyObject *py_number(sw_scalar number) {
    switch (number.kind) {
    case SW_NUMBER_BOOL:
        return PyBool_FromLong(number.integer);
    case SW_NUMBER_INT:
        return PyLong_FromLongLong(number.integer);
    case SW_NUMBER_UINT:
        return PyLong_FromUnsignedLongLong(number.natural);
    case SW_NUMBER_FLOAT:
        return PyFloat_FromDouble(number.parts[0]);
    default:
        return PyComplex_FromDoubles(number.parts[0], number.parts[1]);
    }
}

enum {
    BATCH = 128
};

typedef struct {
    const sw_site *site;
    const sw_tensor *tensor;
    int64_t next;
    sw_scalar batch[BATCH];
} reader;

static PyObject *read_number(reader *source) {
    if (source->next % BATCH == 0) {
        int64_t left = sw_numel(source->tensor) - source->next;
        sw_error *error = sw_elements_at(source->site, source->tensor, source->next,
                                         left < BATCH ? left : BATCH, source->batch);
        if (error)
            return py_raise(error);
        if (PyErr_CheckSignals() < 0)
            return NULL;
    }
    return py_number(source->batch[source->next++ % BATCH]);
}

static PyObject *read_lists(reader *source, size_t dim) {
    sw_dims shape = sw_shape(source->tensor);
    if (dim == shape.count)
        return read_number(source);
    PY_AUTO PyObject *list = PyList_New(shape.values[dim]);
    for (int64_t i = 0; list && i < shape.values[dim]; i++) {
        PyObject *item = read_lists(source, dim + 1);
        if (!item)
            return NULL;
        PyList_SetItem(list, i, item);
    }
    return Py_XNewRef(list);
}

PyObject *py_tensor_tolist(PyObject *self, PyObject *Py_UNUSED(unused)) {
    sw_site site = py_site("tolist()");
    /* No signal handler or finalizer can resize this separate handle while it is being read. */
    PY_AUTO PyObject *own = py_wrap(sw_detach_at(&site, py_handle(self)));
    if (!own)
        return NULL;
    reader source = {.site = &site, .tensor = py_handle(own)};
    PyObject *lists = read_lists(&source, 0);
    return lists ? lists : py_recover(&(py_failed_call){.name = "tolist", .self = self});
}

static PyObject *only_number(PyObject *self, const char *op, sw_category category) {
    if (sw_numel(py_handle(self)) != 1)
        return py_fail(category, op, "%s() needs a tensor of one element, and this one has %lld",
                       op, (long long)sw_numel(py_handle(self)));
    sw_site site = py_site(NULL);
    sw_scalar number;
    sw_error *error = sw_item_at(&site, py_handle(self), &number);
    if (!error)
        return py_number(number);
    py_raise(error);
    return py_recover(&(py_failed_call){.name = "item", .self = self});
}

int py_tensor_bool(PyObject *self) {
    PY_AUTO PyObject *number = only_number(self, "bool", SW_RUNTIME_ERROR);
    return number ? PyObject_IsTrue(number) : -1;
}

PyObject *py_tensor_int(PyObject *self) {
    PY_AUTO PyObject *number = only_number(self, "int", SW_VALUE_ERROR);
    return number ? PyNumber_Long(number) : NULL;
}

PyObject *py_tensor_float(PyObject *self) {
    PY_AUTO PyObject *number = only_number(self, "float", SW_VALUE_ERROR);
    return number ? PyNumber_Float(number) : NULL;
}

PyObject *py_tensor_complex(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PY_AUTO PyObject *number = only_number(self, "complex", SW_VALUE_ERROR);
    return number ? PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, number, NULL) : NULL;
}

PyObject *py_tensor_index(PyObject *self) {
    const sw_tensor *tensor = py_handle(self);
    if (sw_numel(tensor) != 1 || sw_dtype_kind(sw_tensor_dtype(tensor)) >= SW_NUMBER_FLOAT)
        return py_fail(SW_TYPE_ERROR, "index",
                       "only an integer tensor of one element can stand for an index");
    return py_tensor_int(self);
}

PyObject *py_tensor_format(PyObject *self, PyObject *specification) {
    const sw_tensor *tensor = py_handle(self);
    if (sw_dim(tensor) == 0 && sw_tensor_device(tensor) == SW_CPU) {
        PY_AUTO PyObject *number = only_number(self, "format", SW_VALUE_ERROR);
        return number ? PyObject_Format(number, specification) : NULL;
    }
    if (PyUnicode_Check(specification) && PyUnicode_GetLength(specification) == 0)
        return PyObject_Str(self);
    return py_fail(SW_TYPE_ERROR, "format", "only a tensor with no dims takes the format %R",
                   specification);
}
