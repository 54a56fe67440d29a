/* The two functions that take any number of shapes or tensors. */
#include "binding.h"

static PyObject *broadcast_shapes(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    size_t count = (size_t)Py_SIZE(args);
    sw_dims *shapes = swi_arena_take(&call.arena, count, sizeof *shapes);
    if (!shapes)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(args, (Py_ssize_t)i);
        PY_AUTO PyObject *shape = PyLong_Check(item) ? PyTuple_Pack(1, item) : Py_NewRef(item);
        if (!shape || !py_to_dims(&call, shape, &shapes[i]))
            return NULL;
    }
    sw_layout common;
    sw_error *error = sw_broadcast_shapes_at(&call.context.site, shapes, count, &common);
    return error ? py_raise(error) : py_size_of(sw_dims_of(common.shape, (size_t)common.rank));
}

static PyObject *broadcast_tensors(PyObject *Py_UNUSED(module), PyObject *args) {
    PY_CALL(call);
    Py_ssize_t count = Py_SIZE(args);
    const sw_tensor **tensors = swi_arena_take(&call.arena, (size_t)count, sizeof *tensors);
    sw_tensor **views = swi_arena_take(&call.arena, (size_t)count, sizeof *views);
    if (!tensors || !views)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!py_is_tensor(PyTuple_GetItem(args, i)))
            return py_fail(SW_TYPE_ERROR, "broadcast_tensors",
                           "broadcast_tensors() takes tensors, and argument %zd is not one", i);
        tensors[i] = py_handle(PyTuple_GetItem(args, i));
    }
    sw_error *error =
        sw_broadcast_tensors_at(&call.context.site, (sw_tensors){tensors, (size_t)count}, views);
    if (error)
        return py_raise(error);
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; i < count; i++)
        py_fill_tuple(&tuple, i, py_wrap_view(views[i], PyTuple_GetItem(args, i)));
    return tuple;
}

PyMethodDef py_broadcasting_functions[] = {
    {"broadcast_shapes", broadcast_shapes, METH_VARARGS,
     "broadcast_shapes(*shapes)\n    The shape that these broadcast to."},
    {"broadcast_tensors", broadcast_tensors, METH_VARARGS,
     "broadcast_tensors(*tensors)\n    Views of the tensors, expanded to their common shape."},
    {NULL}};
