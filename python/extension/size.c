/* torch.Size: a tuple of integers that stays one when sliced, added to or repeated. */
#include "binding.h"

PyTypeObject *py_size_type;

#define TUPLE_SLOT(type, slot) ((type)PyType_GetSlot(&PyTuple_Type, slot))

PyObject *py_tuple_of(sw_dims list) {
    /* Making an object can run the collector, and so any code, which could change the list. */
    int64_t values[SW_MAX_DIMS];
    for (size_t i = 0; i < list.count; i++)
        values[i] = list.values[i];
    PyObject *tuple = PyTuple_New((Py_ssize_t)list.count);
    for (size_t i = 0; tuple && i < list.count; i++)
        py_fill_tuple(&tuple, (Py_ssize_t)i, PyLong_FromLongLong(values[i]));
    return tuple;
}

/* Takes over `items`, a sequence of integers, which may be NULL. */
static PyObject *size_from(PyObject *items) {
    PY_AUTO PyObject *owned = items;
    PY_AUTO PyObject *args = owned ? PyTuple_Pack(1, owned) : NULL;
    return args ? TUPLE_SLOT(newfunc, Py_tp_new)(py_size_type, args, NULL) : NULL;
}

PyObject *py_size_of(sw_dims list) {
    return size_from(py_tuple_of(list));
}

static PyObject *checked_size(PyObject *iterable) {
    PY_AUTO PyObject *items = PySequence_List(iterable);
    for (Py_ssize_t i = 0; items && i < PyList_Size(items); i++) {
        PyObject *item = PyList_GetItem(items, i), *integer = PyNumber_Index(item);
        if (!integer)
            return py_fail(SW_TYPE_ERROR, "Size", "a Size holds only integers, and item %zd is %R",
                           i, item);
        PyList_SetItem(items, i, integer);
    }
    return size_from(Py_XNewRef(items));
}

static PyObject *size_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    static char *names[] = {"", NULL};
    PyObject *iterable = args;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:Size", names, &iterable))
        return NULL;
    return checked_size(iterable);
}

static PyObject *size_repr(PyObject *self) {
    PY_AUTO PyObject *items = PySequence_List(self);
    return items ? PyUnicode_FromFormat("torch.Size(%R)", items) : NULL;
}

static PyObject *size_subscript(PyObject *self, PyObject *index) {
    PyObject *item = TUPLE_SLOT(binaryfunc, Py_mp_subscript)(self, index);
    return PySlice_Check(index) ? size_from(item) : item;
}

static PyObject *size_add(PyObject *left, PyObject *right) {
    if (!PyTuple_Check(left) || !PyTuple_Check(right))
        Py_RETURN_NOTIMPLEMENTED;
    PY_AUTO PyObject *joined = TUPLE_SLOT(binaryfunc, Py_sq_concat)(left, right);
    return joined ? checked_size(joined) : NULL;
}

static PyObject *size_repeat(PyObject *self, Py_ssize_t count) {
    return size_from(TUPLE_SLOT(ssizeargfunc, Py_sq_repeat)(self, count));
}

static PyObject *size_numel(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *product = PyLong_FromLong(1);
    for (Py_ssize_t i = 0; product && i < PyTuple_Size(self); i++) {
        PY_AUTO PyObject *so_far = product;
        product = PyNumber_Multiply(so_far, PyTuple_GetItem(self, i));
    }
    return product;
}

static PyObject *size_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("O(N)", py_size_type, PySequence_List(self));
}

bool py_init_size(PyObject *module) {
    static PyMethodDef methods[] = {
        {"numel", size_numel, METH_NOARGS, "numel($self)\n--\n\nThe product of the sizes."},
        {"__reduce__", size_reduce, METH_NOARGS},
        {NULL}};
    PyType_Slot slots[] = {{Py_tp_doc, "Size(iterable=(), /)\n--\n\nA tensor's shape, as a tuple."},
                           {Py_tp_base, &PyTuple_Type},
                           {Py_tp_new, size_new},
                           {Py_tp_repr, size_repr},
                           {Py_mp_subscript, size_subscript},
                           {Py_nb_add, size_add},
                           {Py_sq_repeat, size_repeat},
                           {Py_tp_methods, methods},
                           {0}};
    py_size_type = py_add_type(module, "stridewise.Size", 0, 0, slots);
    return py_size_type != NULL;
}
