/* save(). load() is in the catalog, since expressions use it too. */
#include "binding.h"

static PyObject *save(PyObject *module, PyObject *args, PyObject *keywords) {
    static char *names[] = {"obj", "f", NULL};
    PyObject *object;
    PY_AUTO PyObject *path = NULL;
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO&:save", names, &object,
                                     PyUnicode_FSConverter, &path))
        return NULL;
    if (!py_is_tensor(object))
        return py_fail(SW_TYPE_ERROR, "save", "save() writes one tensor, not %R",
                       (PyObject *)Py_TYPE(object));
    sw_site site = py_site(NULL);
    sw_error *error = sw_save_at(&site, py_handle(object), PyBytes_AsString(path));
    return error ? py_raise(error) : Py_NewRef(Py_None);
}

PyMethodDef py_file_functions[] = {
    {"save", PY_FUNCTION(save), METH_VARARGS | METH_KEYWORDS,
     "save(obj, f)\n--\n\nWrites a tensor of any layout to a .npy file. A failure leaves any old "
     "file whole."},
    {NULL}};
