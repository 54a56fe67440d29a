/* torch.Generator. */
#include "binding.h"

typedef struct {
    PyObject ob_base;
    sw_generator *handle;
} generator_object;

PyTypeObject *py_generator_type;

sw_generator *py_generator_handle(PyObject *generator) {
    return ((generator_object *)generator)->handle;
}

static PyObject *generator_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"device", NULL};
    PyObject *device;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:Generator", names, &device))
        return NULL;
    PY_AUTO PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !(((generator_object *)self)->handle = sw_generator_new(0)))
        return PyErr_NoMemory();
    return Py_XNewRef(self);
}

static void generator_dealloc(PyObject *self) {
    sw_generator_release(py_generator_handle(self));
    py_free_instance(self);
}

static PyObject *generator_manual_seed(PyObject *self, PyObject *seed) {
    PY_AUTO PyObject *integer = PyNumber_Long(seed);
    if (!integer)
        return NULL;
    int overflow;
    uint64_t bits = (uint64_t)PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow)
        bits = PyLong_AsUnsignedLongLong(integer);
    if (PyErr_Occurred())
        return py_fail(SW_VALUE_ERROR, "manual_seed", "the seed overflows 64 bits");
    sw_manual_seed(py_generator_handle(self), bits);
    return Py_NewRef(self);
}

static PyObject *generator_initial_seed(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromUnsignedLongLong(sw_initial_seed(py_generator_handle(self)));
}

bool py_init_generator(PyObject *module) {
    static PyMethodDef methods[] = {
        {"manual_seed", generator_manual_seed, METH_O,
         "Restarts the stream from a seed, and returns the generator."},
        {"initial_seed", generator_initial_seed, METH_NOARGS, "The seed that it started from."},
        {NULL}};
    PyType_Slot slots[] = {
        {Py_tp_doc, "Generator(device='cpu')\n--\n\nA stream of random numbers, with seed 0 until "
                    "it is given another. The numbers are not PyTorch's."},
        {Py_tp_new, generator_new},
        {Py_tp_dealloc, generator_dealloc},
        {Py_tp_methods, methods},
        {0}};
    py_generator_type =
        py_add_type(module, "stridewise.Generator", sizeof(generator_object), 0, slots);
    PY_AUTO PyObject *shared = py_generator_type ? PyType_GenericAlloc(py_generator_type, 0) : NULL;
    return shared && PyModule_AddObjectRef(module, "default_generator", shared) == 0;
}
