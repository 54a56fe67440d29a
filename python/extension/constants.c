/* dtypes, memory formats and torch.strided: objects of which there is one each. */
#include "binding.h"

#include "base/dtype.h"
#include "catalog/dtype_names.h"

PyTypeObject *py_dtype_type, *py_format_type, *py_layout_type;
PyObject *py_strided;

static PyObject *dtypes[SWI_DTYPE_COUNT];

PyObject *py_dtype(sw_dtype dtype) {
    return Py_NewRef(dtypes[dtype]);
}

static PyObject *constant_repr(PyObject *self) {
    return PyUnicode_FromFormat("torch.%s", ((py_constant *)self)->name);
}

/* A string tells pickle and copy that this is the global of that name. */
static PyObject *constant_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyUnicode_FromString(((py_constant *)self)->name);
}

static PyMethodDef constant_methods[] = {{"__reduce__", constant_reduce, METH_NOARGS}, {NULL}};

static sw_dtype dtype_of(PyObject *self) {
    return (sw_dtype)((py_constant *)self)->code;
}

static PyObject *dtype_itemsize(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(sw_dtype_size(dtype_of(self)));
}

/* `kinds` has a bit for each kind of number that the answer is True for. */
static PyObject *dtype_is_of(PyObject *self, void *kinds) {
    return PyBool_FromLong((long)((uintptr_t)kinds >> sw_dtype_kind(dtype_of(self)) & 1));
}

#define KIND(kind) ((uintptr_t)1 << SW_NUMBER_##kind)

static PyGetSetDef dtype_properties[] = {
    {"itemsize", dtype_itemsize, NULL, "The bytes in one element."},
    {"is_floating_point", dtype_is_of, NULL, "Whether it is a real float.", (void *)KIND(FLOAT)},
    {"is_complex", dtype_is_of, NULL, "Whether it is complex.", (void *)KIND(COMPLEX)},
    {"is_signed", dtype_is_of, NULL, "Whether it holds negative numbers.",
     (void *)(KIND(INT) | KIND(FLOAT) | KIND(COMPLEX))},
    {NULL}};

static PyTypeObject *add_constant_type(PyObject *module, const char *name, const char *doc,
                                       PyGetSetDef *properties) {
    PyType_Slot slots[] = {{Py_tp_repr, constant_repr},
                           {Py_tp_methods, constant_methods},
                           {Py_tp_doc, (void *)doc},
                           {properties ? Py_tp_getset : 0, properties},
                           {0}};
    return py_add_type(module, name, sizeof(py_constant), Py_TPFLAGS_DISALLOW_INSTANTIATION, slots);
}

/* Returns the constant for the process's life. */
static PyObject *add_constant(PyObject *module, PyTypeObject *type, int code, const char *name) {
    py_constant *constant = type ? PyObject_New(py_constant, type) : NULL;
    if (!constant)
        return NULL;
    constant->code = code;
    constant->name = name;
    return PyModule_AddObjectRef(module, name, &constant->ob_base) == 0 ? &constant->ob_base : NULL;
}

static PyObject *dtype_named(PyObject *Py_UNUSED(module), PyObject *object) {
    const char *name;
    sw_dtype dtype;
    if (!PyArg_Parse(object, "s", &name))
        return NULL;
    return swi_dtype_named(name, &dtype) ? py_dtype(dtype) : Py_NewRef(Py_None);
}

bool py_init_constants(PyObject *module) {
    static PyMethodDef functions[] = {
        {"_dtype_named", dtype_named, METH_O, "The dtype of a name such as bf16, or None."},
        {NULL}};
    py_dtype_type = add_constant_type(module, "stridewise.dtype",
                                      "The type of a tensor's elements.", dtype_properties);
    for (sw_dtype dtype = 0; sw_dtype_name(dtype); dtype++) {
        const char *alias = swi_dtypes[dtype].alias;
        dtypes[dtype] = add_constant(module, py_dtype_type, (int)dtype, sw_dtype_name(dtype));
        if (!dtypes[dtype] || (alias && PyModule_AddObjectRef(module, alias, dtypes[dtype]) < 0))
            return false;
    }
    py_format_type = add_constant_type(module, "stridewise.memory_format",
                                       "An order in which dims lie in memory.", NULL);
    for (sw_memory_format format = 0; sw_memory_format_name(format); format++)
        if (!add_constant(module, py_format_type, (int)format, sw_memory_format_name(format)))
            return false;
    py_layout_type =
        add_constant_type(module, "stridewise.layout", "The type of torch.strided.", NULL);
    py_strided = add_constant(module, py_layout_type, 0, "strided");
    return py_strided && PyModule_AddFunctions(module, functions) == 0;
}
